import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

# As TensorFlow would choose. Left open, `tfretina fit` would round otherwise than the tests' own process.
os.environ.setdefault(
    "TF_ENABLE_ONEDNN_OPTS", str(int("AVX512-SKX" in cv2.getCPUFeaturesLine().replace("*", "").split()))
)

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SLOW = ("training/", "export/", "test_readme.py")


def pytest_collection_modifyitems(items):
    """Slow files go first, or one worker would run the last of them while the others idle."""
    items.sort(key=lambda item: not item.nodeid.removeprefix("tests/").startswith(SLOW))


@pytest.fixture(scope="session")
def real_data():
    """The publishers' archives, in a `shared/data` folder beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the real datasets are not beside the checkout")
    return SHARED_DATA


@pytest.fixture(scope="session", autouse=True)
def tfds_data_dir(tmp_path_factory):
    """One TFDS folder for the whole test run, so that each set is prepared once."""
    folder = tmp_path_factory.mktemp("tfds")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFDS_DATA_DIR", str(folder))
        yield folder


@pytest.fixture(scope="session")
def cli():
    """Run the command in a process of its own."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "tfretina", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture
def version_1(tmp_path, monkeypatch):
    """The working folder, holding all that release 0.1.0 stored."""
    shutil.unpack_archive(Path(__file__).with_name("formats") / "version_1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path
