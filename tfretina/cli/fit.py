import os
import shlex
from pathlib import Path
from typing import Any

import click

from tfretina.errors import TfretinaError, UsageError

DEMO_MINUTES = 1.5


@click.command()
@click.option(
    "--model",
    metavar="N",
    help="mobile (the default), overview, av, bscn, inception, or a .keras file with a network of your own.",
)
@click.option("--dataset", "datasets", multiple=True, metavar="D", help="A TFDS name or a folder; repeat to mix.")
@click.option(
    "--recipe", default="default", show_default=True, help="default, paper, bundled, another preset or a TOML file."
)
@click.option("--minutes", type=float, help="Fit the whole schedule into this time.")
@click.option("--steps", type=click.IntRange(min=1), help="Fit the whole schedule into this many steps.")
@click.option("--from", "start_from", metavar="M", help="Fine-tune a run folder or a bundled model, such as fundus.")
@click.option("--teacher", metavar="M", help="A model whose outputs stand in for the labels that a photo lacks.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option(
    "--manual-dir", type=click.Path(exists=True, file_okay=False, path_type=Path), help="Downloaded datasets."
)
@click.option("--batch-size", type=click.IntRange(min=1), help="Over all devices and machines together.")
@click.option(
    "--strategy",
    type=click.Choice(["auto", "single", "mirrored", "multi-worker"]),
    default="auto",
    help="auto uses every GPU, and every machine in TF_CONFIG.",
)
@click.option("--width", type=float, help="BSCN: multiplies the channels; other than 1, it starts from scratch.")
@click.option("--dilation-layers", type=int, help="BSCN: 0 leaves the dilated modules out.")
@click.option("--cascade", type=click.Choice(["both", "l2h", "h2l", "none"]), help="BSCN: the cascade's directions.")
@click.option("--from-scratch", is_flag=True, help="BSCN: start without ImageNet weights.")
@click.option("--tensorboard", is_flag=True, help="Also log to RUN/tensorboard.")
@click.option("-o", "--out", required=True, metavar="RUN", type=click.Path(path_type=Path), help="The run folder.")
def fit(
    model: str | None,
    datasets: tuple[str, ...],
    recipe: str,
    steps: int | None,
    batch_size: int | None,
    from_scratch: bool,
    tensorboard: bool,
    out: Path,
    **options: Any,
) -> None:
    """Train a network. The same command again resumes it.

    \b
    Examples:
      tfretina fit -o run
      tfretina fit --dataset drive --manual-dir downloads --minutes 5 -o run
      tfretina fit --from fundus --dataset my_photos -o run
      tfretina fit --model net.keras --dataset my_photos -o run
    """
    from tfretina.inference.bundle import open_model
    from tfretina.training.recipe import load_recipe, network_named

    minutes = options.pop("minutes")
    if minutes is not None and (steps is not None or not 0 < minutes < 1e6):
        raise UsageError("Give either --steps or a positive number of --minutes.")
    shape = _given({key: options.pop(key) for key in ("width", "dilation_layers", "cascade")})
    chosen = load_recipe(recipe, network_named(model), options["start_from"])
    if chosen.network != "bscn" and shape:
        raise UsageError("--width, --dilation-layers and --cascade need --model bscn.")
    if chosen.network == "bscn" and (from_scratch or {**chosen.network_options, **shape}.get("width", 1) != 1):
        shape["imagenet"] = False
    chosen = chosen.changed(_given({"steps": steps, "batch_size": batch_size, "network_options": shape}))
    if not datasets and minutes is None and steps is None and recipe == "default":
        minutes = DEMO_MINUTES

    # Without AVX-512 TensorFlow leaves oneDNN off, though it trains 1.6 times as fast on any batch but one of one.
    if chosen.batch_size > 1 and options["strategy"] in ("auto", "single") and "TF_CONFIG" not in os.environ:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    from tfretina.cli.fit_progress import Terminal, format_result
    from tfretina.training.fitting import fit as run_fit

    notes = [] if datasets else ["No --dataset given: training on `synthetic`, generated photos. Real ones do better."]
    with Terminal(out / "tensorboard" if tensorboard else None, notes) as terminal:
        names = list(dict.fromkeys(datasets)) or ["synthetic"]
        result = run_fit(names, out, chosen, model=model, minutes=minutes, observer=terminal, **options)
    if not result.finished:
        raise TfretinaError(f"Stopped at step {result.progress.step}. {out} is usable; the same command resumes.")
    if result.chief:
        click.echo(format_result(result.progress))
        run = shlex.quote(str(out))
        if open_model(out).find(chosen.role, ".tflite"):
            click.echo(f"Next: tfretina predict --sample --model {run} -o out")
        else:
            click.echo(f"Next, where TensorFlow is installed: tfretina export {run} -o {run}")


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value is not None}
