"""Keeping the libraries' logs away from users."""

import logging
import os
import sys
import warnings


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
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
