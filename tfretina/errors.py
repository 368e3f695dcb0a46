"""The errors that users are meant to read."""


class TfretinaError(Exception):
    """A job cannot be done. The message names the cause and what to do; the command exits with 1."""


class UsageError(TfretinaError, ValueError):
    """A name or an option is wrong. The command exits with 2."""
