"""A `.tflite` network on LiteRT with XNNPACK."""

import math
import threading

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
    """Maps uint8 (H, W, C), with sides a multiple of 32, to the outputs on the file's card. Threads may share one."""

    def __init__(self, content: bytes, threads: int | None = None) -> None:
        self._content = content
        self._names = [output.name for output in ModelCard.from_json(stored_card(content)).outputs]
        self._threads = threads or cv2.getNumberOfCPUs()  # which heeds affinity and container limits
        self._local = threading.local()
        self._interpreter(content)  # which verifies the file, before any work relies on it

    def __call__(self, image: np.ndarray) -> Outputs:
        kept = vars(self._local).setdefault("interpreters", {})  # by shape, the last used last
        shape = image.shape[:2]
        if shape not in kept:
            content = reshaped(self._content, *shape)
            if content is None:
                return self._in_tiles(image)
            while kept and sum(map(math.prod, [shape, *kept])) > KEPT_PIXELS:
                del kept[next(iter(kept))]
            kept[shape] = self._interpreter(content, allocate=True)
        kept[shape] = interpreter = kept.pop(shape)
        interpreter.tensor(interpreter.get_input_details()[0]["index"])()[0] = image
        interpreter.invoke()
        outputs = zip(self._names, interpreter.get_output_details(), strict=True)
        return {name: interpreter.get_tensor(details["index"])[0] for name, details in outputs}

    def _in_tiles(self, image: np.ndarray) -> Outputs:
        """For a graph that runs only at the size that it was exported at."""
        (height, width), size = image.shape[:2], input_size(self._content)
        padded = np.pad(image, [(0, max(0, size - height)), (0, max(0, size - width)), (0, 0)])
        outputs = predict_tiled(self, padded, size, size * 7 // 8)
        return {name: values[:height, :width] if values.ndim == 3 else values for name, values in outputs.items()}

    def _interpreter(self, content: bytes, allocate: bool = False) -> Interpreter:
        try:
            interpreter = Interpreter(model_content=content, num_threads=self._threads)
            if allocate:
                interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise TfretinaError(f"LiteRT cannot run the model; export it again. ({error})") from error
        return interpreter
