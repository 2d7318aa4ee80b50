"""The `sorter` command. Each command imports what it needs when it runs, which keeps `--help` quick."""

import sys

import typer

from sorter.cli import (
    bench,
    calibrate,
    compare,
    demo,
    doctor,
    evaluate,
    grade,
    record,
    replay,
    report,
    run,
    simulate,
    teach,
    train,
)
from sorter.errors import SorterError

app = typer.Typer(
    help="Grade seeds by camera and sort them with air.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (
    demo,
    calibrate,
    doctor,
    run,
    record,
    report,
    replay,
    grade,
    teach,
    train,
    evaluate,
    compare,
    simulate,
    bench,
):
    app.add_typer(module.commands)


def main() -> None:
    try:
        app(prog_name="sorter")
    except (SorterError, OSError) as error:
        print(f"sorter: {error}", file=sys.stderr)
        sys.exit(1)
