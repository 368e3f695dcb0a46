"""A `.tflite` model on LiteRT with XNNPACK."""

import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tfretina.errors import TfretinaError
from tfretina.inference.flatbuffer import reshaped

_first_interpreter = threading.Lock()


@contextmanager
def _without_greeting() -> Iterator[None]:
    """XNNPACK announces itself on descriptor 2, once in a process, and LiteRT has no switch for that."""
    if not (sys.__stderr__ and _first_interpreter.acquire(blocking=False)):
        yield
        return
    with os.fdopen(os.dup(2)) as original, tempfile.TemporaryFile() as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)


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
            with _without_greeting():
                interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise TfretinaError(f"LiteRT cannot run the model; export it again. ({error})") from error
        return interpreter
