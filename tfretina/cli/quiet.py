"""Keeping the libraries' logs away from users, unless the process crashes."""

import atexit
import faulthandler
import logging
import os
import subprocess
import sys
import warnings

# Another process holds the last lines, since a crash ends this one at once. A NUL says that all went well.
_KEEPER = """
import collections, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
last = collections.deque(sys.stdin.buffer, 200)
sys.stderr.buffer.writelines([] if b"\\0\\n" in last else last)
"""


def silence_libraries() -> None:
    """Call before importing TensorFlow or LiteRT. TFRETINA_VERBOSE=1 lets everything through.

    Their C++ code writes to descriptor 2 whatever the log level, so Python's stderr moves to a copy of it.
    """
    if os.environ.get("TFRETINA_VERBOSE"):
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    if sys.stderr is sys.__stderr__:
        sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
        command = [sys.executable, "-I", "-S", "-c", _KEEPER]
        keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)
        assert keeper.stdin
        os.dup2(keeper.stdin.fileno(), 2)
        keeper.stdin.close()
        faulthandler.enable(2)
        atexit.register(os.write, 2, b"\n\0\n")
