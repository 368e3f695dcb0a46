"""Making batches ahead in other processes, since threads share one interpreter and cannot feed a fast GPU.

They are plain subprocesses: a fork is unsafe beside TensorFlow, and multiprocessing would run the user's script again.
"""

import itertools
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import cv2
import numpy as np

from tfretina.errors import TfretinaError
from tfretina.training.array_file import ArrayFile, Stored, mapped
from tfretina.training.sampling import Batch, Sampler

MAX_PROCESSES = 32
"""More would outrun the pipes through which the batches come back."""


def batches(sampler: Sampler, arrays: ArrayFile, first_step: int, worker: int, workers: int) -> Generator[Batch]:
    """Endless, in the order of the steps. Close it to end the processes."""
    count = max(1, min(MAX_PROCESSES, cv2.getNumberOfCPUs() - 1))
    job = arrays.add(np.frombuffer(pickle.dumps((sampler, count, worker, workers)), np.uint8))
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    with ThreadPoolExecutor(1) as reader, ExitStack() as stack:
        pipes = []
        for step in range(first_step, first_step + count):
            command = [sys.executable, "-P", "-m", __name__, *map(str, (job.offset, *job.shape, step))]
            # In a session of their own, so that Ctrl-C reaches only the training loop.
            process = subprocess.Popen(
                command, stdin=arrays.file, stdout=subprocess.PIPE, env=environment, start_new_session=True
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            assert process.stdout
            pipes.append(process.stdout)
        try:
            for batch, _ in itertools.pairwise(reader.submit(pickle.load, pipe) for pipe in itertools.cycle(pipes)):
                yield batch.result()
        except (EOFError, pickle.UnpicklingError) as error:
            raise TfretinaError(
                "A process that cuts training patches has stopped, perhaps for lack of memory. "
                "The same command resumes the run."
            ) from error


def _serve(offset: int, length: int, first_step: int) -> None:
    """Write batches to standard output until it is closed. A full pipe holds this process back."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler sends it to every process, but the loop decides
    cv2.setNumThreads(1)
    pages = mapped(sys.stdin.fileno())
    sampler, stride, worker, workers = pickle.loads(Stored(offset, (length,)).read(pages).data)
    try:
        for step in itertools.count(first_step, stride):
            pickle.dump(sampler.batch(pages, step, worker, workers), sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
            sys.stdout.buffer.flush()
    except BrokenPipeError:
        os._exit(0)  # the run was killed, and a normal exit would try to flush again


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
