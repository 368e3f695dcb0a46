"""tfretina evaluate"""

from pathlib import Path
from typing import Any

import click

from tfretina.cli.score_table import format_comparison, format_scores


def _parse_threshold(text: str) -> float | str | None:
    names = {"stored": None, "otsu": "otsu"}
    try:
        return names[text.lower()] if text.lower() in names else float(text)
    except ValueError:
        raise click.BadParameter("give stored, otsu or a number such as 0.5", param_hint="--threshold") from None


@click.command()
@click.option(
    "--model",
    "models",
    metavar="M",
    multiple=True,
    help="A run folder, a .tflite or a bundled name; by default fundus. Give two to compare them.",
)
@click.option(
    "--predictions",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Score saved masks or probability maps, named after the photos, or a `tfretina predict` folder.",
)
@click.option("--dataset", metavar="D", required=True, help="A name from `tfretina datasets`, or a folder.")
@click.option("--split", metavar="NAME", help="By default test, or all of a folder that has no splits.")
@click.option(
    "--manual-dir",
    metavar="DIR",
    type=click.Path(exists=True, path_type=Path),
    help="The folder with the publisher's files. Needed only until the dataset is prepared.",
)
@click.option(
    "--threshold",
    metavar="stored|otsu|P",
    default="stored",
    help="The lowest probability that is a vessel. By default the model's own, and 0.5 for --predictions.",
)
@click.option("--flips", is_flag=True, help="Average the model over each photo's four mirror images.")
@click.option("--resize", is_flag=True, help="Stretch --predictions of another size to the label's.")
@click.option(
    "--json",
    "json_file",
    metavar="FILE",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write every score and the protocol. With -, to standard output in place of the table.",
)
@click.option(
    "-o",
    "--out",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the scores as JSON and CSV, the ROC and PR curves, and an error map for each image.",
)
def evaluate(
    models: tuple[str, ...],
    predictions: Path | None,
    dataset: str,
    split: str | None,
    manual_dir: Path | None,
    threshold: str,
    flips: bool,
    resize: bool,
    json_file: Path | None,
    out: Path | None,
) -> None:
    """Score a model, or any tool's saved maps, against a dataset's labels.

    \b
    Examples:
      tfretina evaluate --dataset synthetic
      tfretina evaluate --model run --dataset drive --manual-dir downloads -o scores
      tfretina evaluate --model fundus --model run --dataset my_labelled_folder
      tfretina evaluate --predictions their_pngs --dataset my_labelled_folder --json scores.json
    """
    if len(models) > 2:
        raise click.UsageError("Give --model once to score a model, or twice to compare two.")
    if predictions and (models or flips):
        raise click.UsageError("--predictions goes with neither --model nor --flips.")
    if resize and not predictions:
        raise click.UsageError("--resize needs --predictions.")
    cut: Any = _parse_threshold(threshold)
    json_to_stdout = str(json_file) == "-"

    from tqdm import tqdm

    from tfretina.analysis import Segmenter
    from tfretina.datasets import open_dataset
    from tfretina.evaluation import outputs, scoring
    from tfretina.evaluation.predictions import SavedPredictions
    from tfretina.evaluation.protocol import choose_split
    from tfretina.files import write_atomically

    if json_file and not json_to_stdout:
        outputs.check_json_target(json_file)
    labelled = open_dataset(dataset, manual_dir)
    split = choose_split(labelled, split)
    predictors: list[tuple[Any, dict[str, Any]]] = []
    if predictions:
        saved = SavedPredictions(predictions, labelled, split, resize=resize)
        predictors.append((saved, {"predictions": str(predictions), "resize": resize}))
    for model in () if predictions else models or (None,):
        segmenter = Segmenter.load(model, flips=flips)
        about = {"model": model or "bundled", "network": segmenter.card.network, "digest": segmenter.digest}
        predictors.append((segmenter, about | {"flips": flips}))
    descriptions = [about | {"threshold": cut or "stored"} for _, about in predictors]
    is_pair = len(predictors) == 2
    folders = [out / name for name in "AB"] if out and is_pair else [out] * len(predictors)
    if out:
        outputs.check_out_folder(
            out, dataset=labelled.name, split=split, scored=descriptions if is_pair else descriptions[0]
        )
    with tqdm(total=len(predictors) * len(labelled.splits[split]), unit="image", leave=False, disable=None) as bar:
        evaluations = [
            scoring.evaluate(
                labelled,
                predict,
                split=split,
                threshold=cut,
                scored=about,
                error_maps=folder and folder / outputs.ERROR_MAPS,
                on_image=bar.update,
            )
            for (predict, _), about, folder in zip(predictors, descriptions, folders, strict=True)
        ]
    scores = outputs.of_two_models(*evaluations) if is_pair else evaluations[0].scores
    format_table = format_comparison if is_pair else format_scores
    click.echo(outputs.to_json(scores) if json_to_stdout else format_table(scores), nl=False)
    if json_file and not json_to_stdout:
        write_atomically(json_file, outputs.to_json(scores))
    if out:
        for evaluation, folder in zip(evaluations, filter(None, folders), strict=True):
            outputs.write_folder(evaluation, folder)
        if is_pair:
            write_atomically(out / outputs.SCORES_JSON, outputs.to_json(scores))
        click.echo(f"\nScores, curves and error maps are in {out}", err=json_to_stdout)
