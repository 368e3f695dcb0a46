"""Output folders of release 0.1.0, which recorded neither a photo's content nor their own place."""

import math
from pathlib import Path
from typing import Any

from tfretina.analysis.quality import View, measure_quality
from tfretina.cohort.content import FileState
from tfretina.errors import TfretinaError
from tfretina.imaging.fov import find_fov
from tfretina.imaging.photos import read_photo

_COMPRESSED = {".jpg", ".jpeg", ".png", ".webp", ".heic", ".jp2"}


def migrated(record: dict[str, Any]) -> dict[str, Any]:
    """The fields of a Record. Its digest and its output folder are filled in when a run is given its photo."""
    version, *words = record.pop("source").split(" ")
    state = [*map(int, words[4:]), 0] if words[4:] else None
    measured = "density" in record["row"]
    return record | {"version": version, "made_with": " ".join(words[:4]), "state": state, "measured": measured}


def is_same_photo(photo: str, now: FileState, then: FileState, row: dict[str, Any]) -> bool:
    """For a file of the recorded size, which is proof enough if it is compressed. Other copies show in the figures."""
    if now.modified_ns == then.modified_ns or Path(photo).suffix.lower() in _COMPRESSED or "exposure" not in row:
        return True
    try:
        rgb = read_photo(photo).rgb
    except TfretinaError:
        return False
    quality = measure_quality(View.of(rgb, find_fov(rgb)))
    return all(math.isclose(quality[name], row[name], rel_tol=0.01) for name in ("sharpness", "contrast", "exposure"))
