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
    confidence = f"{protocol['bootstrap']['confidence']:.0%} interval"
    lines = [
        f"Dataset    {protocol['dataset']}, split {protocol['split']}, {len(protocol['image_ids'])} images",
        f"Labels     {protocol['observer']}; field of view {protocol['fov_source']}",
    ]
    if scores["fov"]:
        lines.append(f"Threshold  {protocol['threshold']:.4g} ({protocol['threshold_source']})")
    for region, title in _REGIONS.items() if scores["fov"] else ():
        rows = [[title, "pooled", confidence, "image mean", "2nd observer" if second else ""]]
        for key, name in _METRICS.items():
            others = [scores["mean_over_images"][region][key], *([second[region][key]] if second else [])]
            interval = _interval(scores["intervals"][region][key])
            rows.append([name, _number(scores[region][key]), interval, *map(_number, others)])
        lines += _table(rows)
    for kind, summary in scores["labels"].items():
        rows = [[name, _number(summary[name]), _interval(ends)] for name, ends in summary["intervals"].items()]
        lines += _table([[f"{kind}, {len(summary['per_image'])} images", "score", confidence], *rows])
    lines += [f"\nWarning: {warning}" for warning in scores["warnings"]]
    return "\n".join(lines) + "\n"


def format_comparison(scores: dict[str, Any]) -> str:
    text = "".join(
        f"Model {letter}    {each['protocol']['scored']['model']}\n{format_scores(each)}\n"
        for letter, each in zip("AB", scores["models"], strict=True)
    )
    rows = [["B less A", "pooled", f"{scores['models'][0]['protocol']['bootstrap']['confidence']:.0%} interval", "p"]]
    for name, each in scores["comparison"].items():
        difference = _number(each["difference"], "+.4f")
        rows.append([name, difference, _interval(each["interval"], "+.4f"), _number(each["p_value"])])
    return text + "\n".join(_table(rows)[1:]) + "\n"


def _table(rows: list[list[str]]) -> list[str]:
    widths = (9, 20, 12, 14)
    first = max(13, *(len(row[0]) for row in rows))
    return ["", *((row[0].ljust(first) + "".join(map(str.rjust, row[1:], widths))).rstrip() for row in rows)]


def _interval(ends: list[float] | None, style: str = ".4f") -> str:
    return " to ".join(_number(end, style) for end in ends) if ends else "-"


def _number(value: float | None, style: str = ".4f") -> str:
    return "-" if value is None else format(value, style)
