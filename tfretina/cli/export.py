"""tfretina export"""

import itertools
import os
from pathlib import Path

import click


@click.command()
@click.argument("model", required=False)
@click.option(
    "-o",
    "--out",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write into.",
)
@click.option("--tflite", is_flag=True, help="Write each network as a .tflite, and DIR/golden/. This is the default.")
@click.option("--saved-model", is_flag=True, help="Write DIR/saved_model/.")
@click.option(
    "--quantize",
    type=click.Choice(["none", "float16", "int8"], case_sensitive=False),
    default="none",
    help="The TFLite file's precision. By default, float32.",
)
@click.option(
    "--size",
    type=int,
    metavar="N",
    help="The input's side, a multiple of 32. By default, the middle of the model's working sizes.",
)
@click.option(
    "--calibrate",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A photo or a folder of photos for int8 to calibrate on. May be repeated.",
)
@click.option(
    "--dataset",
    "datasets",
    multiple=True,
    metavar="D",
    help="A dataset whose training photos int8 calibrates on. May be repeated.",
)
@click.option(
    "--manual-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder with the dataset's archives.",
)
@click.option("--any-operator", is_flag=True, help="Write the TFLite file even if phone GPUs cannot run it.")
def export(
    model: str | None,
    out: Path,
    tflite: bool,
    saved_model: bool,
    quantize: str,
    size: int | None,
    calibrate: tuple[Path, ...],
    datasets: tuple[str, ...],
    manual_dir: Path | None,
    any_operator: bool,
) -> None:
    """Write a model for phones, browsers or servers, and check it.

    MODEL is a folder written by `tfretina fit`, a bundled model's name or a .keras file. By default it is fundus.

    \b
    Examples:
      tfretina export fundus-open --quantize int8 -o edge
      tfretina export run --tflite --saved-model -o edge
      tfretina export net.keras --size 768 -o edge
    """
    os.environ["KERAS_BACKEND"] = "tensorflow"  # whichever backend trained the model
    from tfretina.export import export_model
    from tfretina.export.calibration import photos_in, photos_of
    from tfretina.export.metadata import terms_of
    from tfretina.inference.bundle import OPEN_MODEL, open_model

    sources = [photos_of(dataset, manual_dir) for dataset in datasets]
    sources += [photos_in(calibrate)] if calibrate else []
    reports = export_model(
        model,
        out,
        tflite=tflite or not saved_model,
        saved_model=saved_model,
        quantization=quantize,
        size=size,
        photos=itertools.chain(*sources) if sources else None,
        any_operator=any_operator,
    )
    for report in reports:
        agreement = report.agreement
        lines = {"size": f"{report.size_bytes / 1000:,.0f} KB", "interface": report.interface}
        if report.operators:
            lines["operators"] = ", ".join(f"{count} {name}" for name, count in report.operators.items())
            lines["GPU"] = report.gpu_obstacle or "the delegate supports every operator, by TensorFlow's analyser"
        lines["latency"] = f"{report.latency_ms:,.0f} ms for the network on this CPU"
        lines["vs Keras"] = (
            f"Dice {agreement.dice:.4f}; probabilities differ by {agreement.mean_difference:.1e} on average, "
            f"{agreement.largest_difference:.1e} at most"
        )
        if agreement.dice < 0.95:
            lines["warning"] = "The masks differ visibly. Run `tfretina evaluate` on this file, or use float16."
        click.echo(out / report.name)
        for label, text in lines.items():
            click.echo(f"  {label:<10} {text}")
    if terms := sorted({line for report in reports for line in report.terms}):
        click.echo("\n  ".join(["The weights learnt from these sets. Heed their terms before you ship them:", *terms]))
        if not set(terms) <= set(terms_of(open_model(OPEN_MODEL).card.by_role.values())):
            click.echo(f"For weights that learnt from openly licensed sets alone, export {OPEN_MODEL}.")
