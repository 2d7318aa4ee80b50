"""`sorter replay`."""

from pathlib import Path
from typing import Annotated

import typer

from sorter.errors import SorterError

commands = typer.Typer()


@commands.command()
def replay(
    recording: Annotated[Path, typer.Argument(help="A video file, or a folder of frames.")],
    line: Annotated[str, typer.Option(metavar="FILE", help="The line file.")],
    product: Annotated[str, typer.Option(metavar="NAME|FILE", help="A shipped product or a product file.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For items.csv, shots.csv and summary.json.")],
    video: Annotated[bool, typer.Option("--video", help="Write annotated.mp4 too.")] = False,
    pace: Annotated[bool, typer.Option("--pace", help="Play at the recording's pace, with deadlines.")] = False,
    port: Annotated[str | None, typer.Option(help="Fire the valves of the board on this serial port; paced.")] = None,
) -> None:
    """Sort a recording, and write what became of each item."""
    from rich.console import Console
    from rich.progress import Progress

    from sorter.capture.recordings import open_recording
    from sorter.config.line import load_line
    from sorter.config.product import load_product
    from sorter.grading.grader import Grader
    from sorter.runtime import replay as runtime

    if video and (pace or port):
        raise SorterError("Drawing a video would make paced shots late. Replay once with --video and once without.")
    machine = load_line(line)
    grader = Grader.load(load_product(product), machine.grading)
    frames = open_recording(recording, machine.camera)
    pipeline = runtime.prepare(frames, machine, grader)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal) as progress:
        task = progress.add_task("Replaying", total=len(frames) or None)
        summary = runtime.replay(
            frames, pipeline, out, port=port, pace=pace, video=video, on_frame=lambda: progress.advance(task)
        )
    print(f"{summary['items']} items, graded on {summary['provider'] or 'size alone'}; tables in {out}")
    for heading in ("grades", "outcomes", "reasons"):
        print(f"  {heading}: " + ", ".join(f"{name} {count}" for name, count in summary[heading].items()))
    print(f"  latency p99 {summary['latency_ms']['p99'] or 0:.1f} ms, compute {summary['compute_s']:.2f} s")
