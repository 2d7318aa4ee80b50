"""`sorter grade`."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from sorter.photos.results import GradedPhoto, Record

commands = typer.Typer()

_SCALE_NOTES = {
    "model": "taken to be at the scale of the photos that the model was taught on",
    "estimated": "scaled so that the middle item has the usual length, so a grade that depends on size is a guess",
}


@commands.command()
def grade(
    photos: Annotated[
        list[Path], typer.Argument(metavar="PHOTO...", help="Photos, or folders of them.", readable=False)
    ],
    product: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="Without it, count and measure.")] = None,
    mm_per_px: Annotated[float | None, typer.Option(metavar="X", help="The photos' scale.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write annotated copies here.")] = None,
) -> None:
    """Count, measure and grade the objects in photos."""
    from sorter.photos.gathering import gather_photos
    from sorter.photos.grading import PhotoGrader

    paths, grader, copies = gather_photos(photos), None, None
    if product is not None:
        from sorter.config.product import load_product
        from sorter.grading.grader import Grader

        grader = Grader.load(load_product(product))
    if out is not None:
        from sorter.photos.copies import Copies

        classes = grader.classifier.card.classes if grader and grader.classifier else ()
        copies = Copies(out, paths, list(dict.fromkeys([*grader.rules.grades, *classes])) if grader else [])

    results = []
    for result in PhotoGrader(grader, mm_per_px, copies).grade_all(paths):
        results.append(result)
        if result.error:
            print(f"sorter: {result.error}", file=sys.stderr)
        if not as_json and (result.items or not result.error):
            typer.echo(_table(result))
    print(json.dumps(_as_json(results)) if as_json else _totals(results, out))

    for source, note in _SCALE_NOTES.items():
        if count := sum(result.scale_source == source for result in results):
            print(f"Without --mm-per-px, {count} of {_counted(len(results), 'photo')}: {note}.", file=sys.stderr)
    if grader and grader.classifier and grader.classifier.card.simulated:
        print("This product's model was taught on rendered items only, not on real ones.", file=sys.stderr)
    if copies and copies.stand_ins:
        key = ", ".join(f"{number} for {name}" for name, number in copies.stand_ins.items())
        print(f"No installed font has the letters, so the copies say {key}. Install a Noto font.", file=sys.stderr)
    if any(result.error for result in results):
        raise typer.Exit(1)


def _as_json(results: "list[GradedPhoto]") -> "Record":
    photos = [
        {
            "file": str(result.path),
            "count": len(result.items),
            "fines": len(result.fines),
            "mm_per_px": result.mm_per_px,
            "scale": result.scale_source,
            "copy": result.copy and str(result.copy),
            "error": result.error,
        }
        for result in results
    ]
    return {
        "items": [item for result in results for item in result.items],
        "fines": [fine for result in results for fine in result.fines],
        "photos": photos,
    }


def _table(result: "GradedPhoto") -> str:
    scale = f", {result.mm_per_px:.4g} mm/px ({result.scale_source})" if result.mm_per_px else ""
    fines = f" and {_counted(len(result.fines), 'fine')}" if result.fines else ""
    lines = [f"{typer.format_filename(result.path)}: {_counted(len(result.items), 'item')}{fines}{scale}"]
    sizes = ("length_mm", "width_mm", "area_mm2")
    columns = ("x_px", "y_px", *(sizes if result.scale_source == "given" else ("length_px", "width_px", "area_px2")))
    if result.items:
        lines.append(" " * 5 + "".join(f"{name:>11}" for name in columns))
    for item in result.items:
        numbers = "".join(f"{item[name]:11.{2 if name in sizes else 0}f}" for name in columns)
        lines.append(f"{item['number']:5}{numbers}  {_remarks(item)}".rstrip())
    return "\n".join(lines)


def _remarks(item: "Record") -> str:
    remarks = [f"{item['grade']} -> {item['outlet']}"] if "grade" in item else []
    if item.get("graded_as"):
        remarks.append(f"{item['graded_as']} {item['confidence']:.0%}")
    if item["clump"] or item.get("reason", "grade") != "grade":
        remarks.append(item.get("reason", "clump"))
    if item["at_edge"]:
        remarks.append("at the edge")
    return ", ".join(remarks)


def _totals(results: "list[GradedPhoto]", out: Path | None) -> str:
    items = [item for result in results for item in result.items]
    lines = [f"\n{_counted(len(items), 'item')} in {_counted(len(results), 'photo')}"]
    if failed := sum(result.error is not None for result in results):
        lines[0] += f", of which {failed} failed"
    grades = Counter(item.get("grade", "clump") for item in items if "grade" in item or item["clump"])
    lines += [f"{count:7} {count / len(items):7.1%}  {name}" for name, count in grades.most_common()]
    if any(result.copy for result in results):
        lines.append(f"Annotated copies are in {out}.")
    elif items and not out:
        lines.append("Add --out DIR to get annotated copies.")
    return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
