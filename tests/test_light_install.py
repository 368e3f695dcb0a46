"""The install without TensorFlow."""

import configparser
import csv
import os
import subprocess
import tomllib
from importlib.metadata import distributions
from pathlib import Path

import pytest
from exporting import missing
from pictures import dicom, fundus, with_pillow

ROOT = Path(__file__).parents[1]


@pytest.fixture
def light(tmp_path):
    """The command of an environment with the `predict` group alone."""
    if not (environment := os.environ.get("TFRETINA_PREDICT_ENV")):
        missing("TFRETINA_PREDICT_ENV does not name an environment with the predict group")

    def run(arguments):
        command = [Path(environment, "bin/tfretina"), *arguments.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    run.environment = Path(environment)
    return run


def test_the_group_has_the_packages_own_versions():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    group = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]["predict"]
    assert set(group) < set(config["options"]["install_requires"].splitlines())


def test_it_adds_under_400_megabytes_to_an_empty_environment(light):
    installed = distributions(path=list(map(str, light.environment.glob("lib/*/site-packages"))))
    files = [file for each in installed if each.name not in ("pip", "setuptools") for file in each.files]
    assert 100e6 < sum(file.locate().stat().st_size for file in files) < 400e6


def test_it_predicts_reports_and_measures(light, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos/a.jpg").write_bytes(with_pillow(fundus(), "JPEG", quality=95))
    (tmp_path / "photos/b.tif").write_bytes(with_pillow(fundus(), "TIFF", compression="tiff_lzw"))
    (tmp_path / "photos/c.dcm").write_bytes(dicom(fundus()))
    assert light("predict photos --measure --report --save av,disc -o out").returncode == 0
    assert light("measure out --av --disc out/predicted_disc -o again.csv").returncode == 0
    for table in ("out/results.csv", "again.csv"):
        rows = list(csv.DictReader((tmp_path / table).read_text().splitlines()))
        assert [0.03 < float(row["density"]) < 0.2 for row in rows] == [True] * 3


@pytest.mark.parametrize("command", ["fit -o run", "export -o edge", "datasets", "maps bscn -o a.png"])
def test_other_commands_say_what_to_install(light, tmp_path, command):
    run = light(command)
    assert (run.returncode, "pip install" in run.stderr, "Traceback" in run.stderr) == (1, True, False)
    assert not list(tmp_path.iterdir())
