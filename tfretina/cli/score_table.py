"""An evaluation as text for the terminal."""

from typing import Any

_METRICS = {
    "dice": "Dice (F1)",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "g_mean": "G-mean",
    "mcc": "MCC",
    "roc_auc": "ROC AUC",
    "pr_auc": "PR AUC",
    "cldice": "clDice",
}
_REGIONS = {"fov": "Field of view", "image": "Whole frame"}


def format_scores(scores: dict[str, Any]) -> str:
    protocol, second = scores["protocol"], scores["second_observer"]
    lines = [
        f"Dataset    {protocol['dataset']}, split {protocol['split']}, {len(protocol['image_ids'])} images",
        f"Labels     {protocol['observer']}; field of view {protocol['fov_source']}",
        f"Threshold  {protocol['threshold']:.4g} ({protocol['threshold_source']})",
    ]
    for region, title in _REGIONS.items():
        confidence = f"{protocol['bootstrap']['confidence']:.0%} interval"
        rows = [[title, "pooled", confidence, "image mean", "2nd observer" if second else ""]]
        for key, name in _METRICS.items():
            interval = " to ".join(map(_number, scores["intervals"][region][key] or [None]))
            mean = _number(scores["mean_over_images"][region][key])
            rows.append(
                [name, _number(scores[region][key]), interval, mean, _number(second[region][key]) if second else ""]
            )
        lines += ["", *("{:<13}{:>9}{:>20}{:>12}{:>14}".format(*row).rstrip() for row in rows)]
    lines += [f"\nWarning: {warning}" for warning in scores["warnings"]]
    return "\n".join(lines) + "\n"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"
