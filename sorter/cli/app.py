"""The `sorter` command. Each command imports what it needs when it runs, which keeps `--help` quick."""

import importlib
import pkgutil
import sys

import typer

import sorter.cli
from sorter.errors import SorterError

app = typer.Typer(
    help="Grade seeds by camera and sort them with air.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in pkgutil.iter_modules(sorter.cli.__path__):
    if module.name != "app" and hasattr(loaded := importlib.import_module(f"sorter.cli.{module.name}"), "commands"):
        app.add_typer(loaded.commands)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="sorter")
    except (SorterError, OSError) as error:
        print(f"sorter: {error}", file=sys.stderr)
        sys.exit(1)
