"""Imports run one way, the light commands stay light, and the wheel is whole."""

import ast
import configparser
import subprocess
import sys
from pathlib import Path

import pytest

import tfretina
from tfretina.cli import COMMANDS

ROOT = Path(__file__).parents[1]
HEAVY = {"tensorflow", "keras", "tensorflow_datasets", "sklearn", "jax"}
MAY_IMPORT = {
    "imaging": set(),
    "report": set(),
    "inference": {"imaging"},
    "models": {"inference", "keras"},
    "data": {"imaging"},
    "datasets_tfds": {"imaging", "data", "tensorflow_datasets", "tensorflow"},
    "morphometry": {"imaging", "data"},
    "analysis": {"imaging", "inference", "morphometry"},
    "evaluation": {"imaging", "data", "datasets", "inference", "analysis", "sklearn"},
    "cohort": {"imaging", "analysis", "morphometry", "report"},
    "export": {"imaging", "data", "datasets", "inference", "analysis", "models", "keras", "tensorflow"},
    "training": {
        "imaging",
        "data",
        "datasets",
        "inference",
        "analysis",
        "evaluation",
        "models",
        "export",
        "keras",
        "tensorflow",
        "jax",
    },
}
ALIASES = {ROOT / "tfretina/data/sources.py"}
"""Documented import paths, which nothing in the package uses."""


def imported_parts(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                yield name.removeprefix("tfretina.").partition(".")[0]


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_run_one_way(part):
    files = [*(ROOT / part).rglob("*.py"), *(ROOT / "tfretina" / part).rglob("*.py")]
    forbidden = {*MAY_IMPORT, *HEAVY, "datasets", "cli", "click"} - MAY_IMPORT[part] - {part}
    assert files
    assert [
        (file.name, name) for file in set(files) - ALIASES for name in imported_parts(file) if name in forbidden
    ] == []


def imported_by(*arguments, cwd):
    command = [sys.executable, "-X", "importtime", "-m", "tfretina", *arguments]
    run = subprocess.run(command, capture_output=True, text=True, check=True, cwd=cwd, env={"TFRETINA_VERBOSE": "1"})
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in run.stderr.splitlines()}


def test_light_commands_import_nothing_heavy(tmp_path):
    assert not imported_by("--help", cwd=tmp_path) & {*HEAVY, "numpy"}
    predicting = imported_by("predict", "--sample", "--measure", "--report", "-o", "out", cwd=tmp_path)
    assert predicting & {*HEAVY, "ai_edge_litert"} == {"ai_edge_litert"}
    assert not imported_by("measure", "out/masks", "-o", "table.csv", cwd=tmp_path) & HEAVY


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(cli, command):
    assert f"  tfretina {command}" in cli(command, "--help").stdout


def test_setup_cfg_lists_every_package():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    folders = [file.parent for top in ("tfretina", "export", "datasets_tfds") for file in ROOT.glob(f"{top}/**/*.py")]
    found = {".".join(folder.relative_to(ROOT).parts).removeprefix("tfretina.") for folder in folders}
    assert {name.removeprefix("tfretina.") for name in config["options"]["packages"].split()} == found


def test_the_public_names_import_from_the_root():
    assert all(getattr(tfretina, name).__name__ == name for name in tfretina.__all__)


def test_a_native_crash_shows_its_message_and_a_clean_run_shows_nothing():
    start = "from tfretina.cli.quiet import silence_libraries as s; s(); import os; os.write(2, b'Check failed');"
    clean, crashed = (
        subprocess.run([sys.executable, "-c", start + end], capture_output=True, text=True, env={}).stderr
        for end in ("raise SystemExit(1)", "os.abort()")
    )
    assert (clean, "Check failed" in crashed, "Aborted" in crashed) == ("", True, True)
