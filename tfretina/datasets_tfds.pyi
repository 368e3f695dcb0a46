from datasets_tfds import *  # noqa: F403
