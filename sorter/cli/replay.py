"""`sorter replay`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sorter.errors import SorterError

commands = typer.Typer()


@commands.command()
def replay(
    recording: Annotated[Path, typer.Argument(help="A video file, or a folder of frames.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For items.csv, shots.csv, summary.json and the lot.")],
    line: Annotated[
        str | None, typer.Option(metavar="FILE", help="The line file. A daemon's recording has its own.")
    ] = None,
    product: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="A shipped product or a product file. Likewise.")
    ] = None,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Leave out what the daemon had learned and what its operator changed.")
    ] = False,
    video: Annotated[bool, typer.Option("--video", help="Write annotated.mp4 too.")] = False,
    pace: Annotated[bool, typer.Option("--pace", help="Play at the recording's pace, with deadlines.")] = False,
    port: Annotated[str | None, typer.Option(help="Fire the valves of the board on this serial port; paced.")] = None,
    discard_answers: Annotated[
        bool, typer.Option("--discard-answers", help="Replace an earlier replay in DIR though it has been checked.")
    ] = False,
) -> None:
    """Sort a recording, and write what became of each item."""
    from sorter.progress import counting
    from sorter.recording import replay as runtime
    from sorter.recording.lot import ReplayLot

    if video and (pace or port):
        raise SorterError("Drawing a video would make paced shots late. Replay once with --video and once without.")
    frames, pipeline, runner, notes = runtime.set_up(recording, line, product, afresh or pace or bool(port))
    for note in notes:
        typer.echo(note, err=True)
    with counting("Replaying") as show:
        summary = runtime.replay(
            frames,
            pipeline,
            out,
            runner=runner,
            port=port,
            pace=pace,
            video=video,
            lot=ReplayLot(recording, out, pipeline.line, discard_answers),
            on_frame=lambda done: show(done, len(frames)),
        )
    _show(summary, out)
    for notice in summary["notices"]:
        effect = " The line would have stopped here." if notice["level"] == "alarm" else ""
        print(f"  {notice['level']} {notice['code']} at {notice['time_s']:.2f} s: {notice['cause']}{effect}")
    if summary["blocked_frames"]:
        print(f"  {summary['blocked_frames']} frames were mostly covered, so items in them may be missing")


def _show(summary: dict[str, Any], out: Path) -> None:
    if not summary["items"]:
        print(f"No items in {summary['frames']} frames; tables in {out}")
        typer.echo(
            "If there should be some: an item must move, and differ from the belt, which must show bare a quarter of "
            "the time. Check the line file's camera and transport too. For still pictures, use `sorter grade`.",
            err=True,
        )
        return
    print(f"{summary['items']} items, graded on {summary['provider'] or 'size alone'}; tables in {out}")
    for heading in ("grades", "outcomes", "reasons"):
        print(f"  {heading}: " + ", ".join(f"{name} {count}" for name, count in summary[heading].items()))
    if fines := summary["fines"]["count"]:
        print(f"  fines: {fines} pieces too small to be items, {summary['fines']['area_mm2']:.0f} mm² in all")
    print(f"  latency p99 {summary['latency_ms']['p99'] or 0:.1f} ms, compute {summary['compute_s']:.2f} s")
    if summary["reasons"].get("novel", 0) > summary["items"] / 2:
        typer.echo(
            "Most items are like nothing that the model was taught. Compare their sizes in items.csv with a ruler, and "
            "if they differ, correct `mm_per_px` (in line scan, `speed_m_s` and `lines_per_s` too). Otherwise the "
            "product, camera or light is new to the model: teach it with `sorter teach` and `sorter train`.",
            err=True,
        )
