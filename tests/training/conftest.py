import pytest
from tiny_runs import TINY, write_dataset

from tfretina.training.fitting import fit


@pytest.fixture(scope="session")
def tiny_dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("clinic"))


@pytest.fixture(scope="session")
def tiny_run(tiny_dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    fit([tiny_dataset], out, TINY)
    return out
