"""Saving an evaluation, and never over something else."""

import json
from pathlib import Path
from typing import Any

from tfretina.errors import TfretinaError
from tfretina.evaluation.scoring import FORMAT_VERSION, Evaluation, compare
from tfretina.evaluation.tally import REGIONS
from tfretina.files import write_atomically
from tfretina.tables import write_csv

SCORES_JSON, SCORES_CSV, CURVES, ERROR_MAPS = "scores.json", "scores.csv", "roc_pr.png", "error_maps"


def check_json_target(path: Path) -> None:
    """An earlier result may be replaced. Any other file may not."""
    if path.exists() and not (path.is_file() and (not path.stat().st_size or _protocol_in(path))):
        raise TfretinaError(f"{path} exists and is not a result of `tfretina evaluate`. Choose another name.")


def check_out_folder(folder: Path, **protocol: Any) -> None:
    """A folder holds one evaluation, so only one with these protocol entries may be repeated into it."""
    if (folder / SCORES_JSON).exists() or (folder / SCORES_CSV).exists():
        earlier = _protocol_in(folder / SCORES_JSON)
        if not earlier or any(earlier.get(key) != value for key, value in protocol.items()):
            raise TfretinaError(f"{folder} holds the scores of another evaluation. Choose another folder.")


def to_json(scores: dict[str, Any]) -> str:
    return json.dumps(scores, indent=1, allow_nan=False) + "\n"


def write_folder(evaluation: Evaluation, folder: Path) -> None:
    """All but the error maps, which are written while scoring."""
    scores = evaluation.scores
    write_atomically(folder / SCORES_JSON, to_json(scores))
    for kind, summary in scores["labels"].items():
        write_csv(folder / f"{kind}_{SCORES_CSV}", list(summary["per_image"][0]), summary["per_image"])
    if scores["fov"]:
        from tfretina.evaluation.curves import draw_curves  # Matplotlib and scikit-learn are slow to import

        rows = [{**image, "region": region, **image[region]} for image in scores["per_image"] for region in REGIONS]
        write_csv(folder / SCORES_CSV, ["id", "group", "trained_on", "region", *scores["fov"]], rows)
        draw_curves(evaluation, folder / CURVES)


def of_two_models(first: Evaluation, second: Evaluation) -> dict[str, Any]:
    protocols = [first.scores["protocol"], second.scores["protocol"]]
    shared = {key: protocols[0][key] for key in ("dataset", "split")}
    return {
        "format_version": FORMAT_VERSION,
        "protocol": shared | {"scored": [protocol["scored"] for protocol in protocols]},
        "comparison": compare(first, second),
        "models": [first.scores, second.scores],
    }


def _protocol_in(path: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads(path.read_bytes())["protocol"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
