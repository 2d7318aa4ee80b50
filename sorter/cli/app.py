"""The `sorter` command. Each command imports what it needs when it runs, which keeps `--help` quick."""

import errno
import sys
from typing import Annotated

import typer

from sorter.cli import (
    bench,
    calibrate,
    check,
    colour,
    compare,
    demo,
    doctor,
    evaluate,
    grade,
    import_model,
    label,
    record,
    replay,
    report,
    run,
    simulate,
    teach,
    train,
    tune,
)
from sorter.errors import SorterError

_FIXES = {
    errno.EEXIST: "A folder is needed there, and a file is in the way. Choose another path.",
    errno.ENOTDIR: "Part of the path is a file. Choose another path.",
    errno.EISDIR: "Give the name of a file.",
    errno.ENOENT: "Check the path.",
    errno.EACCES: "Choose a path that this user may use.",
    errno.EROFS: "Choose a path that can be written.",
    errno.ENOSPC: "Free some space, or write to another disk.",
}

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
    check,
    tune,
    report,
    replay,
    grade,
    teach,
    label,
    train,
    import_model,
    evaluate,
    colour,
    compare,
    simulate,
    bench,
):
    app.add_typer(module.commands)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False) -> None:
    if version:
        from importlib.metadata import version as version_of

        print(f"sorter {version_of('sorter')}")
        raise typer.Exit


def main() -> None:
    try:
        app(prog_name="sorter")
    except SorterError as error:
        sys.exit(f"sorter: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"sorter: {where}{error.strerror or error}. {_FIXES.get(error.errno or 0, '')}")
