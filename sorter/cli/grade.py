"""`sorter grade`."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli import lab

if TYPE_CHECKING:
    from sorter.photos.results import GradedPhoto, Record
    from sorter.sizing.results import PhotoResults

commands = typer.Typer()


@commands.command()
def grade(
    photos: Annotated[
        list[Path], typer.Argument(metavar="PHOTO...", help="Photos, or folders of them.", readable=False)
    ],
    product: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="Without it, count and measure.")] = None,
    mm_per_px: Annotated[float | None, typer.Option(metavar="X", help="The photos' scale.")] = None,
    coin_mm: Annotated[float | None, typer.Option(metavar="MM", help="The diameter of a coin in each photo.")] = None,
    target_mm: Annotated[
        float | None, typer.Option(metavar="MM", help="The long side of our printed target's pattern, if not 240.")
    ] = None,
    region: Annotated[
        str | None, typer.Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="Look for items only here, in pixels.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write annotated copies here.")] = None,
    table: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write a row for each item.")] = None,
    summary: lab.SummaryFile = None,
    page: lab.PageFile = None,
    weight_g: lab.WeightG = None,
    screens_mm: lab.ScreensMm = None,
) -> None:
    """Count, measure and grade the objects in photos."""
    from sorter.photos.gathering import gather_photos
    from sorter.photos.grading import PhotoGrader, load_grader
    from sorter.photos.lot import lot_of
    from sorter.photos.survey import Search, box_of

    search = Search(mm_per_px, coin_mm, target_mm, box_of(lab.numbers(region, "--region")) if region else None)
    weighing = lab.weighing_of(weight_g, screens_mm)
    paths, grader, copies = gather_photos(photos), load_grader(product), None
    lab.check_outputs({"--csv": table, "--summary": summary, "--html": page})
    if out is not None:
        from sorter.photos.copies import Copies

        classes = grader.classifier.card.classes if grader and grader.classifier else ()
        copies = Copies(out, paths, list(dict.fromkeys([*grader.rules.grades, *classes])) if grader else [])

    graded = []
    for result in PhotoGrader(grader, search, copies).grade_all(paths):
        graded.append(result)
        if result.error:
            print(f"sorter: {result.error}", file=sys.stderr)
        if not as_json and (result.items or not result.error):
            typer.echo(_heading(result) if table else _table(result))
    lot = lot_of(graded, grader, search, weighing)
    if as_json:
        print(json.dumps({key: getattr(lot, key) for key in ("items", "fines", "photos", "summary", "warnings")}))
    else:
        print(_totals(lot, out, wrote_files=bool(table or summary or page)))

    for warning in lot.warnings:
        typer.echo(warning.encode(errors="replace").decode(), err=True)
    if copies and copies.stand_ins:
        key = ", ".join(f"{number} for {name}" for name, number in copies.stand_ins.items())
        print(f"No installed font has the letters, so the copies say {key}. Install a Noto font.", file=sys.stderr)
    if any(result.items or not result.error for result in graded):  # a mistyped path must not empty an earlier table
        lab.write_outputs(lot, table, summary, page)
    scale_is_missing = bool(coin_mm or target_mm) and not any(result.is_in_mm for result in graded)
    if scale_is_missing or any(result.error for result in graded):
        raise typer.Exit(1)


def _heading(result: "GradedPhoto") -> str:
    scale = f", {result.mm_per_px:.4g} mm/px ({result.scale_source})" if result.mm_per_px else ""
    fines = f" and {_counted(len(result.fines), 'fine')}" if result.fines else ""
    left_out = f"; not counted: {', '.join(result.left_out)}" if result.left_out else ""
    return f"{typer.format_filename(result.path)}: {_counted(len(result.items), 'item')}{fines}{scale}{left_out}"


def _table(result: "GradedPhoto") -> str:
    lines = [_heading(result)]
    sizes = ("length_mm", "width_mm", "area_mm2")
    columns = ("x_px", "y_px", *(sizes if result.is_in_mm else ("length_px", "width_px", "area_px2")))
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


def _totals(lot: "PhotoResults", out: Path | None, wrote_files: bool) -> str:
    lines = [f"\n{_counted(len(lot.items), 'item')} in {_counted(len(lot.photos), 'photo')}"]
    if failed := sum(photo["error"] is not None for photo in lot.photos):
        lines[0] += f", of which {failed} failed"
    grades = lot.grades or Counter("clump" for item in lot.items if item["clump"])
    lines += [f"{count:7} {count / len(lot.items):7.1%}  {name}" for name, count in grades.items()]
    lines += lab.lot_lines(lot)
    if any(photo["copy"] for photo in lot.photos):
        lines.append(f"Annotated copies are in {out}.")
    elif lot.items and not (out or wrote_files):
        lines.append("Add --out DIR for annotated copies, --csv FILE for a table, or --html FILE for a page.")
    return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
