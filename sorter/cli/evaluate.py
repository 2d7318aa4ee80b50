"""`sorter evaluate`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from sorter.cli.model_text import ask_for_good

commands = typer.Typer()

_SHOWN_DOUBTS = 5


@commands.command()
def evaluate(
    model: Annotated[str, typer.Argument(metavar="MODEL.onnx|PRODUCT")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="DIR/<class>/<picture>, not taught on.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page with pictures.")] = None,
    mm_per_px: Annotated[
        float | None, typer.Option(metavar="X", help="The photos' scale, if not that of the ones taught on.")
    ] = None,
    good: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="A model's class of good product. May be repeated.")
    ] = None,
) -> None:
    """Score a model or a product on folders of labelled pictures."""
    from sorter.progress import counting
    from sorter.teaching.evaluation import evaluate as evaluation
    from sorter.teaching.evaluation.graders import load_graders

    [grader] = load_graders([model], good or [], ask=ask_for_good)
    with counting("Reading pictures") as progress:
        dataset = evaluation.load_for(grader, folder, mm_per_px, progress)
    report = evaluation.evaluate(grader, dataset)
    for warning in report["warnings"]:
        print(warning, file=sys.stderr)
    if as_json:
        print(json.dumps(report))
    else:
        _show(report)
    if html:
        from sorter.pages import write_page
        from sorter.teaching.evaluation.page import evaluation_page

        write_page(html, evaluation_page(report, dataset))
        print(f"The page is {typer.format_filename(html)}.", file=sys.stderr)


def _show(report: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.table import Table

    from sorter.pages import percent

    say = Console(markup=False, emoji=False, highlight=False).print
    point = report["operating_point"]
    low, high = map(percent, report["accuracy_interval"])
    say(
        f"Accuracy {percent(report['accuracy'])} (95% interval {low} to {high}) on {report['pictures']:,} pictures"
        + (", simulated" if report["simulated"] else "")
    )
    figures = Table("class", "pictures", "precision", "recall", "F1", "removed", box=None)
    confusion = Table("filed \\ called", *map(str, range(1, len(report["classes"]) + 1)), box=None)
    for number, (name, own) in enumerate(report["by_class"].items()):
        shares = own["precision"], own["recall"], own["f1"], point["removed_by_class"][name]
        figures.add_row(name, str(own["pictures"]), *map(percent, shares))
        confusion.add_row(f"{number + 1} {name}", *map(str, report["confusion"][number]))
    figures.add_row("mean", "", *(percent(report[name]) for name in ("precision", "recall", "f1")))
    for table in (figures, confusion):
        for column in table.columns[1:]:
            column.justify = "right"
        say("", table)
    if report["good_classes"]:
        say(
            f"\nGood product: {', '.join(report['good_classes'])}. Lost: {percent(point['good_lost'])} "
            f"({percent(point['allowed_loss'])} allowed). Defects removed: {percent(point['defects_removed'])}."
        )
    if views := report["views"]:
        each = ", ".join(f"{name} {percent(accuracy)}" for name, accuracy in views["accuracy_by_view"].items())
        say(f"Views fused: {percent(views['fused_accuracy'])} on {views['items']:,} items. By view: {each}.")
    if doubts := report["likeliest_wrong_labels"][:_SHOWN_DOUBTS]:
        say("\nLikeliest wrong labels (--html FILE shows them):")
        for entry in doubts:
            say(f"  {entry['file']} looks {entry['predicted']}, {percent(entry['confidence'], 0)}", soft_wrap=True)
