"""A `.tflite` model on LiteRT with XNNPACK."""

import threading

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tfretina.errors import TfretinaError
from tfretina.inference.flatbuffer import reshaped


class Runtime:
    """Maps uint8 RGB (H, W, 3), with sides a multiple of 32, to float32 (H, W). Threads may share one."""

    def __init__(self, content: bytes, threads: int | None = None) -> None:
        self._content = content
        self._threads = threads or cv2.getNumberOfCPUs()  # which heeds affinity and container limits
        self._local = threading.local()

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        local = self._local
        # One interpreter at a time: a new one costs a few milliseconds, a kept one tens of megabytes.
        if getattr(local, "shape", None) != rgb.shape:
            local.shape = local.interpreter = None
            local.interpreter = self._interpreter(*rgb.shape[:2])
            local.input = local.interpreter.get_input_details()[0]["index"]
            local.output = local.interpreter.get_output_details()[0]["index"]
            local.shape = rgb.shape
        local.interpreter.tensor(local.input)()[0] = rgb
        local.interpreter.invoke()
        return local.interpreter.get_tensor(local.output)[0, :, :, 0]

    def _interpreter(self, height: int, width: int) -> Interpreter:
        try:
            interpreter = Interpreter(model_content=reshaped(self._content, height, width), num_threads=self._threads)
            interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise TfretinaError(f"LiteRT cannot run the model; export it again. ({error})") from error
        return interpreter
