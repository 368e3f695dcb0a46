from tfretina.datasets import open_dataset  # noqa: F401 - the import path of release 0.1.0
