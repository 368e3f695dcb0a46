"""The README's commands and code, run on the built wheel from outside the checkout."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tfretina.imaging.photos import sample_photo_path

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
GREETING = "INFO: Created TensorFlow Lite XNNPACK delegate for CPU.\n"
"""LiteRT has no switch for it, and only the commands may redirect standard error."""


@pytest.fixture(scope="module")
def unpacked_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shutil.copytree(ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "node_modules", "build", "*.egg-info"))
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=folder / "source", check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_has_one_top_level_name(unpacked_wheel):
    assert [entry.name for entry in unpacked_wheel.iterdir() if entry.suffix != ".dist-info"] == ["tfretina"]
    assert not list(unpacked_wheel.rglob("*.pyi"))


def test_the_readme_runs_quietly(unpacked_wheel, tmp_path):
    def python(*arguments, stderr=""):
        environment = {**os.environ, "PYTHONPATH": str(unpacked_wheel)}
        del environment["TF_ENABLE_ONEDNN_OPTS"]
        run = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert (run.returncode, run.stderr) == (0, stderr), arguments
        return run.stdout

    assert python("-c", "import tfretina.export as e; print(e.__file__)").startswith(str(unpacked_wheel))
    (tmp_path / "photos").mkdir()
    for copy in ("photos/a.jpg", "eye.jpg"):
        shutil.copy(sample_photo_path(), tmp_path / copy)
    commands = re.findall(r"^(?:.* && )?\.venv/bin/tfretina (.*)$", README, re.MULTILINE)
    assert {command.split()[0] for command in commands} == {"predict", "fit", "export"}
    for command in commands:
        shorter = ["--steps", "30"] if command.startswith("fit") else []
        python("-m", "tfretina", *shlex.split(command, comments=True), *shorter)
    assert (tmp_path / "edge/model.tflite").exists()
    python("-c", re.search(r"```python\n(.*?)```", README, re.DOTALL)[1], stderr=GREETING)


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_the_wheel_has_every_data_file(unpacked_wheel):
    files = [file for top in ("tfretina", "export", "datasets_tfds") for file in ROOT.glob(f"{top}/**/*.*")]
    names = [file.relative_to(ROOT).as_posix().removeprefix("tfretina/") for file in files]
    missing = [name for name in names if not (unpacked_wheel / "tfretina" / name).exists()]
    assert [name for name in missing if not name.endswith((".pyc", ".pyi"))] == []
