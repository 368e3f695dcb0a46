"""The picture of the ROC and precision-recall curves."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from tfretina.evaluation.scoring import Evaluation
from tfretina.files import replacing

_REGIONS = {"fov": ("field of view", "#0072b2", "-"), "image": ("whole frame", "#e67800", "--")}


def draw_curves(evaluation: Evaluation, path: Path) -> None:
    scores, protocol = evaluation.scores, evaluation.scores["protocol"]
    figure = Figure(figsize=(10, 5), layout="constrained")
    roc, pr = figure.subplots(1, 2)
    for region, (name, colour, style) in _REGIONS.items():
        counts = evaluation.histograms[region].counts
        # Each level of probability stands for all its background pixels, and all its vessel pixels.
        truth, level = np.indices(counts.shape).reshape(2, -1)
        fall_out, sensitivity, _ = roc_curve(truth, level, sample_weight=counts.ravel())
        precision, recall, _ = precision_recall_curve(truth, level, sample_weight=counts.ravel())
        roc_label, pr_label = (f"{name}, AUC {scores[region][key] or 0:.4f}" for key in ("roc_auc", "pr_auc"))
        roc.plot(fall_out, sensitivity, style, color=colour, label=roc_label)
        precision[-1] = precision[-2]  # scikit-learn ends on a precision of 1 that nothing measured
        pr.plot(recall, precision, style, color=colour, label=pr_label, drawstyle="steps-post")
    points = {
        f"threshold {protocol['threshold']:.3g}": (scores, "o"),
        "second observer": (scores["second_observer"], "x"),
    }
    for name, (board, marker) in points.items():
        if board:
            at = {key: np.nan if value is None else value for key, value in board["fov"].items()}
            roc.plot(1 - at["specificity"], at["sensitivity"], marker, color="black", label=f"{name} (field of view)")
            pr.plot(at["sensitivity"], at["precision"], marker, color="black", label=f"{name} (field of view)")
    roc.set(title="ROC", xlabel="1 - specificity", ylabel="sensitivity")
    pr.set(title="Precision and recall", xlabel="sensitivity (recall)", ylabel="precision")
    for axes, corner in ((roc, "lower right"), (pr, "lower left")):
        axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
        axes.grid(alpha=0.3)
        axes.legend(loc=corner)
    title = f"{protocol['dataset']}, {protocol['split']}: {len(protocol['image_ids'])} images pooled"
    figure.suptitle(title, parse_math=False)
    with replacing(path) as partial:
        figure.savefig(partial, dpi=110)
