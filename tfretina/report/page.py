"""Writing report.html. The rows go in as data, and the page's script shows one screenful of them at a time."""

import base64
import hashlib
import json
import os
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import quote

from tfretina import __version__
from tfretina.files import replacing
from tfretina.tables import Row

REPORT_NAME = "report.html"

_FIGURES = {
    "sharpness": "Sharpness",
    "exposure": "Exposure",
    "density": "Vessel density",
    "length_relative": "Length, field diameters",
    "width_mean_relative": "Width, field diameters",
    "width_mean_px": "Width, px",
    "width_mean_um": "Width, µm",
    "tortuosity": "Tortuosity",
    "fractal_dimension": "Fractal dimension",
    "junctions": "Junctions",
    "branch_angle_mean_deg": "Branch angle, °",
}


def write_report(out_dir: Path, rows: Iterable[Row]) -> Path:
    """Write the page for the rows of results.csv, whose figures may be numbers or text. Returns its path."""
    template, style, script = (
        files(__package__).joinpath(f"report.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    parts = {"style": style, "script": script, "script_hash": script_hash, "version": __version__}
    head, tail = (Template(half).substitute(parts) for half in template.split("$data"))
    path = Path(out_dir) / REPORT_NAME
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        file.write(f"{head}[{_json(list(_FIGURES.values()))}")
        file.writelines(f",\n{_json(_photo(row))}" for row in rows)
        file.write(f"]{tail}")
    return path


def _photo(row: Row) -> list:
    """In the order that report.js unpacks."""
    failed = row["status"] != "ok"
    note = row.get("reason" if failed else "warnings") or ""
    links = [row.get("thumbnail"), row.get("overlay") or row.get("mask")]
    addresses = [f"./{quote(os.fsencode(Path(str(link)).as_posix()))}" if link else "" for link in links]
    return [str(row["input"]), int(failed), note, *addresses, *(_number(row.get(name)) for name in _FIGURES)]


def _number(value: object) -> float | None:
    return None if value in (None, "") or value != value else float(f"{float(str(value)):.4g}")


def _json(value: list) -> str:
    # With no "<" in it, no file name can close the script element that holds the data.
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
