"""The `tfretina` command. Each subcommand is a module here, and imports the heavy parts in its body."""

import importlib
from typing import Any

import click

from tfretina import __version__
from tfretina.cli.quiet import silence_libraries
from tfretina.errors import TfretinaError, UsageError

COMMANDS = ["predict", "measure", "fit", "evaluate", "export", "datasets", "maps"]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(str(error)) from error
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except ModuleNotFoundError as error:
            raise click.ClickException(
                f"This command needs {error.name}, which is not installed. The `predict` group is only for `predict` "
                "and `measure`. For everything, run this in tfretina's clone: pip install ."
            ) from error
        except (TfretinaError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__)
def main() -> None:
    """Find the blood vessels in photographs of the retina. Research software, not a medical device.

    \b
    Example:
      tfretina predict --sample -o out
    """
    silence_libraries()
