"""tfretina datasets"""

import click


@click.command()
def datasets() -> None:
    """List the datasets: their splits, labels and terms, how to get them, and whether they are prepared.

    A dataset is prepared on its first use, under TFDS_DATA_DIR or else ~/tensorflow_datasets.

    \b
    Example:
      tfretina datasets
    """
    from tfretina.datasets_tfds import BUILDERS

    for name, builder_class in BUILDERS.items():
        default, *others = [builder_class(config=config) for config in builder_class.BUILDER_CONFIGS or [None]]
        configs = [builder.short_name for builder in others]
        prepared = [builder.data_dir for builder in (default, *others) if builder.info.splits]
        if lacking := default.lacking_labels():
            prepared.append(f"without {' and '.join(lacking)}: give --manual-dir with the whole set to add them")
        facts = {
            "splits": [", ".join(f"{len(ids)} {split}" for split, ids in default.split_ids().items())],
            "labels": [", ".join(default.LABELS)],
            "configs": configs if len(configs) < 3 else [f"{configs[0]} to {configs[-1]}"],
            "terms": [default.TERMS],
            "source": default.describe_source(),
            "prepared": prepared or ["no"],
        }
        click.echo(name)
        for label, lines in facts.items():
            for number, line in enumerate(lines):
                click.echo(f"  {'' if number else label:<9} {line}")
    click.echo("\nA folder of your own photos and labels, in images/ and labels/, is a dataset too: --dataset FOLDER")
