"""`sorter compare`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from sorter.cli.model_text import ask_for_good
from sorter.errors import SorterError

commands = typer.Typer()

_SHOWN_CHANGES = 10


@commands.command()
def compare(
    recording: Annotated[Path, typer.Argument(help="A video file, or a folder of frames.")],
    before: Annotated[str, typer.Argument(help="A product, or a MODEL.onnx.")],
    after: Annotated[str, typer.Argument(help="The product or model to set against it.")],
    line: Annotated[str, typer.Option(metavar="FILE", help="The line file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every change.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page with pictures.")] = None,
    good: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="A model's class of good product. May be repeated.")
    ] = None,
) -> None:
    """Show what another product or model would change.

    It replays a recording under both, and lists the items whose outlet differs.
    """
    from sorter.capture.recordings import open_recording
    from sorter.progress import counting
    from sorter.runtime.machine import load_machine
    from sorter.teaching.evaluation import comparison
    from sorter.teaching.evaluation.graders import load_graders

    machine = load_machine(line)
    first, second = load_graders([before, after], good or [], machine, _insist_on_good)
    frames = open_recording(recording, machine.line.camera)
    names = typer.format_filename(before), typer.format_filename(after)
    with counting("Comparing") as progress:
        result = comparison.compare(frames, machine, (first, second), names, progress)
    report = result.report()
    print(json.dumps(report) if as_json else _summary(report))
    if html:
        from sorter.pages import render_page, write_page

        write_page(html, render_page("comparison.html", report=report, pictures=result.pictures, recording=recording))
        print(f"The page is {typer.format_filename(html)}.", file=sys.stderr)


def _insist_on_good(name: str, classes: Sequence[str]) -> list[str]:
    if good := ask_for_good(name, classes):
        return good
    raise SorterError(f"Which class of {name} is good product? Give --good, with one of: {', '.join(classes)}.")


def _summary(report: dict[str, Any]) -> str:
    lines = [f"{report['changed']:,} of {report['items']:,} items changed outlet."]
    lines += [f"{move['items']:8,}  from {move['before']} to {move['after']}" for move in report["moves"]]
    if report["changes"]:
        lines.append("The first of them (--html FILE shows pictures, and --json lists all):")
    for change in report["changes"][:_SHOWN_CHANGES]:
        was, now = (f"{change[side]['grade']} -> {change[side]['outlet']}" for side in ("before", "after"))
        lines.append(f"{change['id']:8}  at {change['seen_s']:.2f} s, x {change['x_mm']:.0f} mm: was {was}, now {now}")
    return "\n".join(lines)
