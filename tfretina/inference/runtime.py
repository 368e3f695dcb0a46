"""A `.tflite` network on LiteRT with XNNPACK."""

import math
import threading
from contextlib import nullcontext

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tfretina.errors import TfretinaError
from tfretina.inference.card import ModelCard
from tfretina.inference.flatbuffer import input_size, reshaped, stored_card
from tfretina.inference.tiling import Outputs, predict_tiled

KEPT_PIXELS = 1280**2
"""Making an interpreter takes longer than running it, and keeping one takes about 250 bytes a pixel."""


class Runtime:
    """Maps uint8 (H, W, C), with sides a multiple of its stride, to its card's outputs. Threads may share one."""

    def __init__(self, content: bytes, threads: int | None = None, at_once: int | None = None) -> None:
        """`threads` work on each call, by default all cores. Calls beyond `at_once` wait, which saves memory."""
        self._content = content
        names = [output.name for output in ModelCard.from_json(stored_card(content)).outputs]
        self._threads = threads or cv2.getNumberOfCPUs()  # which heeds affinity and container limits
        self._idle: list[tuple[tuple[int, ...], Interpreter]] = []  # with their shapes, the last used last
        self._lock = threading.Lock()
        self._turn = threading.Semaphore(at_once) if at_once else nullcontext()
        interpreter = self._interpreter(content)  # which verifies the file, before any work relies on it
        self._input = interpreter.get_input_details()[0]["index"]
        self._outputs = {
            name: each["index"] for name, each in zip(names, interpreter.get_output_details(), strict=True)
        }

    def __call__(self, image: np.ndarray) -> Outputs:
        with self._turn:
            return self._run(image)

    def _run(self, image: np.ndarray) -> Outputs:
        shape = image.shape[:2]
        interpreter = self._take_idle(shape)
        if interpreter is None:
            content = reshaped(self._content, *shape)
            if content is None:
                return self._in_tiles(image)
            interpreter = self._interpreter(content, allocate=True)
        interpreter.tensor(self._input)()[0] = image
        interpreter.invoke()
        outputs = {name: interpreter.get_tensor(index)[0] for name, index in self._outputs.items()}
        with self._lock:
            self._idle.append((shape, interpreter))
        return outputs

    def _take_idle(self, shape: tuple[int, ...]) -> Interpreter | None:
        """One for this shape. If there is none, room is made for it."""
        with self._lock:
            for place in reversed(range(len(self._idle))):
                if self._idle[place][0] == shape:
                    return self._idle.pop(place)[1]
            while self._idle and math.prod(shape) + sum(math.prod(kept) for kept, _ in self._idle) > KEPT_PIXELS:
                del self._idle[0]
        return None

    def _in_tiles(self, image: np.ndarray) -> Outputs:
        """For a graph that runs only at the size that it was exported at."""
        (height, width), size = image.shape[:2], input_size(self._content)
        padded = np.pad(image, [(0, max(0, size - height)), (0, max(0, size - width)), (0, 0)])
        outputs = predict_tiled(self._run, padded, size, size * 7 // 8)
        return {name: values[:height, :width] if values.ndim == 3 else values for name, values in outputs.items()}

    def _interpreter(self, content: bytes, allocate: bool = False) -> Interpreter:
        try:
            interpreter = Interpreter(model_content=content, num_threads=self._threads)
            if allocate:
                interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise TfretinaError(f"LiteRT cannot run the model; export it again. ({error})") from error
        return interpreter
