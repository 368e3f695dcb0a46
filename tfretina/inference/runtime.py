"""A `.tflite` model on LiteRT with XNNPACK."""

import math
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

KEPT_PIXELS = 1280**2
"""Making an interpreter takes longer than running it, and keeping one takes about 250 bytes a pixel."""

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
        kept = vars(self._local).setdefault("interpreters", {})  # by shape, the last used last
        shape = rgb.shape[:2]
        while shape not in kept and kept and sum(map(math.prod, [shape, *kept])) > KEPT_PIXELS:
            del kept[next(iter(kept))]
        kept[shape] = interpreter = kept.pop(shape, None) or self._interpreter(*shape)
        interpreter.tensor(interpreter.get_input_details()[0]["index"])()[0] = rgb
        interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0, :, :, 0]

    def _interpreter(self, height: int, width: int) -> Interpreter:
        try:
            interpreter = Interpreter(model_content=reshaped(self._content, height, width), num_threads=self._threads)
            with _without_greeting():
                interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise TfretinaError(f"LiteRT cannot run the model; export it again. ({error})") from error
        return interpreter
