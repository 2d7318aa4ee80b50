"""The options and the words that `sorter grade` and `sorter replay` share for a lot's summary."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sorter.errors import SorterError

if TYPE_CHECKING:
    from sorter.sizing.results import Results
    from sorter.sizing.summary import Weighing

_SIDES = ("length", "width")

SummaryFile = Annotated[
    Path | None, typer.Option("--summary", metavar="FILE", help="Write means, screen fractions and weights as CSV.")
]
PageFile = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Write them as a page, with histograms.")]
WeightG = Annotated[float | None, typer.Option(metavar="G", help="What all the items weigh together.")]
ScreensMm = Annotated[str | None, typer.Option(metavar="A,B,...", help="The screens' holes, for the fractions.")]


def numbers(typed: str, option: str) -> list[float]:
    try:
        return [float(each) for each in typed.replace(",", " ").split()]
    except ValueError:
        raise SorterError(f"{option} is {typed}. Give plain numbers with commas between them.") from None


def weighing_of(weight_g: float | None, screens_mm: str | None) -> "Weighing":
    from sorter.sizing.summary import Weighing

    return Weighing(weight_g, numbers(screens_mm, "--screens-mm") if screens_mm else None)


def check_outputs(by_option: dict[str, Path | None]) -> None:
    """Before any work. In `--csv *.jpg`, the first photo would be taken for the table's name, and lost."""
    paths = {option: path for option, path in by_option.items() if path}
    for option, path in paths.items():
        suffixes = (".html", ".htm") if option == "--html" else (".csv", ".txt")
        if path.is_dir() or path.suffix.lower() not in (*suffixes, ""):
            raise SorterError(f"{option} is {path}. Give the name of a file to write, such as sizes{suffixes[0]}.")
        path.parent.mkdir(parents=True, exist_ok=True)
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise SorterError(f"Give {' and '.join(paths)} a file each.")


def write_outputs(results: "Results[Any]", table: Path | None, summary: Path | None, page: Path | None) -> None:
    for path, write in ((table, results.write_csv), (summary, results.write_summary), (page, results.write_page)):
        if path:
            write(path)
            typer.echo(f"Wrote {typer.format_filename(path)}.", err=True)


def lot_lines(results: "Results[Any]") -> Iterator[str]:
    lot: dict[str, Any] = results.summary[-1]
    unit = "mm" if "length_mm_mean" in lot else "px"
    if lot["measured"] > 1:
        length, width = (f"{lot[f'{side}_{unit}_mean']:.2f} ± {lot[f'{side}_{unit}_sd']:.2f}" for side in _SIDES)
        yield f"The {lot['measured']:,} that were measured are {length} {unit} long and {width} {unit} wide."
    if lot["weight"]:
        weights = f"A thousand weigh {lot['thousand_kernel_g']:g} g, which is {lot['count_per_ounce']:g} to the ounce"
        yield f"{weights} ({lot['weight']})."
