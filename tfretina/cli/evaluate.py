"""tfretina evaluate"""

from pathlib import Path
from typing import Any

import click

from tfretina.cli.score_table import format_scores


def _parse_threshold(text: str) -> float | str | None:
    names = {"stored": None, "otsu": "otsu"}
    try:
        return names[text.lower()] if text.lower() in names else float(text)
    except ValueError:
        raise click.BadParameter("give stored, otsu or a number such as 0.5", param_hint="--threshold") from None


@click.command()
@click.option("--model", metavar="M", help="A run folder, a .tflite or a bundled name. By default, the bundled model.")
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
    model: str | None,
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
      tfretina evaluate --predictions their_pngs --dataset my_labelled_folder --json scores.json
    """
    if predictions and (model or flips):
        raise click.UsageError("--predictions goes with neither --model nor --flips.")
    if resize and not predictions:
        raise click.UsageError("--resize needs --predictions.")
    cut: Any = _parse_threshold(threshold)
    json_to_stdout = str(json_file) == "-"

    from tqdm import tqdm

    from tfretina.data.sources import open_dataset
    from tfretina.evaluation import outputs, scoring
    from tfretina.evaluation.predictions import SavedPredictions
    from tfretina.evaluation.protocol import choose_split
    from tfretina.files import write_atomically

    if json_file and not json_to_stdout:
        outputs.check_json_target(json_file)
    labelled = open_dataset(dataset, manual_dir)
    split = choose_split(labelled, split)
    predict: scoring.Predict
    if predictions:
        predict, card = SavedPredictions(predictions, labelled, split, resize=resize), None
        scored: dict[str, Any] = {"predictions": str(predictions), "resize": resize}
    else:
        from tfretina import Segmenter

        segmenter = Segmenter.load(model, flips=flips)
        predict, card = lambda example: segmenter.segment(example.image).probability, segmenter.card
        scored = {"model": model or "bundled", "network": card.network, "digest": segmenter.digest, "flips": flips}
    scored["threshold"] = cut or "stored"
    if out:
        outputs.check_out_folder(out, dataset=labelled.name, split=split, scored=scored)
    with tqdm(total=len(labelled.splits[split]), unit="image", leave=False, disable=None) as progress:
        evaluation = scoring.evaluate(
            labelled,
            predict,
            split=split,
            threshold=cut,
            card=card,
            scored=scored,
            error_maps=out and out / outputs.ERROR_MAPS,
            on_image=progress.update,
        )
    click.echo(outputs.to_json(evaluation) if json_to_stdout else format_scores(evaluation.scores), nl=False)
    if json_file and not json_to_stdout:
        write_atomically(json_file, outputs.to_json(evaluation))
    if out:
        outputs.write_folder(evaluation, out)
        click.echo(f"\nScores, curves and error maps are in {out}", err=json_to_stdout)
