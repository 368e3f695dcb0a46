"""Writing report.html. The rows go in as data, and the page's scripts show one screenful of them at a time."""

import base64
import hashlib
import html
import json
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from string import Template

from tfretina import __version__
from tfretina.files import replacing
from tfretina.report.contents import Contents
from tfretina.tables import Column, Row

REPORT_NAME = "report.html"

_SCRIPTS = ("elements", "data", "address", "summary", "charts", "gallery", "viewer", "start")
"""Joined into one, in this order: a page on a local disk cannot load modules."""


def write_report(
    out_dir: Path,
    rows: Iterable[Row],
    columns: Mapping[str, Column] | None = None,
    method: Mapping[str, object] | None = None,
) -> Path:
    """Write the page for the rows of results.csv. Returns its path.

    Args:
        columns: the order, units and definitions of the figures.
        method: the model and the settings, as in results.method.json.
    """
    contents = Contents(rows, columns or {})
    style, script = _source("report.css"), "\n".join(['"use strict";', *(_source(f"{name}.js") for name in _SCRIPTS)])
    parts = {"style": style, "style_hash": _hash(style), "script": script, "script_hash": _hash(script)}
    head, tail = (
        Template(half).substitute(parts, version=__version__) for half in _source("report.html").split("$data")
    )
    data = json.dumps({**contents.texts(), "method": method or {}}, separators=(",", ":"))
    path = Path(out_dir) / REPORT_NAME
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        # Chromium reads a template's text nearly twice as fast as a script's.
        file.write(f'{head}<template id="data">{html.escape(data, quote=False)}</template>\n')
        for values in contents.figures():  # apart, so that the page decodes only those that it shows
            file.write(f'<template class="figure">{base64.b64encode(values).decode()}</template>\n')
        file.write(tail)
    return path


def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
