"""`sorter label`."""

import json
import sys
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.train import needs_train_extra
from sorter.errors import SorterError

commands = typer.Typer()


@commands.command()
def label(
    folder: Annotated[Path, typer.Argument(metavar="SET", help="The teaching set. It is started, or added to.")],
    add: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Unlabelled pictures, tray photos or a recording; may be repeated."),
    ] = None,
    answers: Annotated[Path | None, typer.Option(metavar="FILE", help="Take answers from CSV: file,class.")] = None,
    count: Annotated[int, typer.Option(min=1, max=5000, help="With --json, how many pictures to ask about.")] = 25,
    as_json: Annotated[bool, typer.Option("--json", help="Print what it asks next, in place of a page.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last answers.")] = False,
    good: Annotated[list[str] | None, typer.Option(metavar="CLASS", help="A class to accept; may be repeated.")] = None,
    line: Annotated[str | None, typer.Option(metavar="FILE", help="The line file of the recordings.")] = None,
    mm_per_px: Annotated[float | None, typer.Option(metavar="X", help="The photos' scale.")] = None,
    product: Annotated[str | None, typer.Option(metavar="FILE", help="The product that a new model is for.")] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A running daemon's folder, to teach its product.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="For the page. Default: a free one.")] = 0,
) -> None:
    """Teach from mixed product, by answering what it asks."""
    if missing := next((name for name in ("torch", "timm") if not find_spec(name)), None):
        raise needs_train_extra(missing)
    from sorter.teaching.labelling.answers_file import read_classes
    from sorter.teaching.labelling.pool import Pool

    given = read_classes(answers) if answers else {}
    if add:
        _add(folder, add, line, mm_per_px)
    if good:
        Pool(folder).name_good(good)
    if undo:
        print(f"Took back {len(Pool(folder).take_back()):,} answers.", file=sys.stderr)
    if given:
        Pool(folder).answer(given)
    if as_json:
        _print_page(folder, count)
    elif answers or undo:
        contents = Pool(folder).contents()
        print(f"{len(contents.answered):,} pictures have an answer, and {len(contents.waiting):,} have none.")
    else:
        _serve_page(folder, product, data, port)


def _add(folder: Path, paths: list[Path], line: str | None, mm_per_px: float | None) -> None:
    from sorter.progress import counting
    from sorter.teaching.labelling.adding import add_to_pool
    from sorter.teaching.labelling.pool import Pool

    with counting("Adding") as progress:
        added = add_to_pool(folder, paths, line, mm_per_px, progress)
    if added.problems and not Pool.is_in(folder):
        raise SorterError(added.problems[0])
    for problem in added.problems:
        print(f"sorter: {problem}", file=sys.stderr)
    left_out = ", ".join(f"{count:,} {cause}" for cause, count in added.left_out.most_common())
    print(f"Added {added.pictures:,} pictures." + (f" Left out: {left_out}." if left_out else ""), file=sys.stderr)


def _print_page(folder: Path, count: int) -> None:
    from sorter.training.labelling.labeller import Labeller

    page = Labeller(folder).next_page(count)
    if len(page.classes) > 1 and not page.good:
        print("No class is known to be good, so there is no estimate. Name it with --good CLASS.", file=sys.stderr)
    print(json.dumps(asdict(page), default=str, indent=2))


def _serve_page(folder: Path, product: str | None, data: Path | None, port: int) -> None:
    from sorter.config.product import load_product
    from sorter.plant.gateway import Gateway
    from sorter.teaching.labelling.pool import Pool
    from sorter.web.standalone import serve_standalone
    from sorter.web.teaching import TeachingPage

    socket = _daemon_for(folder, data)
    if socket and product:
        raise SorterError("A running daemon's own product is the one that is taught. Leave out --product.")
    # Both raise now what the page would only show.
    if not socket:
        Pool(folder)
    if product:
        load_product(product)
    page = TeachingPage(Gateway(socket) if socket else None, folder.resolve(), product)
    serve_standalone(page.routes_alone(), port)


def _daemon_for(folder: Path, data: Path | None) -> Path | None:
    """The socket of the daemon that was named, or else of a running one whose product has this set."""
    from sorter.runtime.control import Control, find_socket

    control = Control(find_socket(data), timeout_s=5)
    try:
        own_folder = Path(control.ask("teaching")["folder"])
    except SorterError:
        if data:
            raise
        return None
    return control.path if data or own_folder == folder.resolve() else None
