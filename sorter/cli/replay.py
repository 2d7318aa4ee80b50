"""`sorter replay`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sorter.cli import lab
from sorter.errors import SorterError

commands = typer.Typer()


@commands.command()
def replay(
    recording: Annotated[Path, typer.Argument(help="A video file, or a folder of frames.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For items.csv, shots.csv, the summary and the lot.")],
    line: Annotated[
        str | None, typer.Option(metavar="FILE", help="The line file. A daemon's recording has its own.")
    ] = None,
    product: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="A shipped product or a product file. Likewise.")
    ] = None,
    opposite: Annotated[
        Path | None, typer.Option(metavar="RECORDING", help="The opposite camera's, unless the first holds it.")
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
    mm_per_px: Annotated[
        float | None, typer.Option(metavar="X", help="With --speed-m-s, count and measure with no line file.")
    ] = None,
    speed_m_s: Annotated[float | None, typer.Option(metavar="X", help="The belt's speed.")] = None,
    lines_per_s: Annotated[float | None, typer.Option(metavar="N", help="The line rate, if it is a line scan.")] = None,
    summary_file: lab.SummaryFile = None,
    page: lab.PageFile = None,
    weight_g: lab.WeightG = None,
    screens_mm: lab.ScreensMm = None,
) -> None:
    """Sort a recording, and write what became of each item. Or only count and measure its items."""
    from sorter.progress import counting
    from sorter.recording import replay as runtime
    from sorter.recording.lot import ReplayLot
    from sorter.recording.measuring import measure_recording
    from sorter.recording.no_line import filming_of, set_up_without_line
    from sorter.recording.sizes import SizeCollector

    filming, weighing = filming_of(mm_per_px, speed_m_s, lines_per_s, bool(line)), lab.weighing_of(weight_g, screens_mm)
    sums_up = bool(filming or summary_file or page or weight_g or screens_mm)
    if sums_up:
        summary_file, page = summary_file or out / "summary.csv", page or out / "summary.html"
    if video and (pace or port):
        raise SorterError("Drawing a video would make paced shots late. Replay once with --video and once without.")
    if sums_up and (pace or port):
        raise SorterError("Measuring for a summary would make paced shots late. Leave out --pace and --port.")
    if filming:
        setup = set_up_without_line(recording, filming, product)
    else:
        setup = runtime.set_up(recording, line, product, afresh or pace or bool(port), opposite)
    frames, pipeline, runner, notes = setup
    lab.check_outputs({"--summary": summary_file, "--html": page})
    for note in notes:
        typer.echo(note, err=True)
    sizes = SizeCollector(pipeline, with_grades=bool(product or not filming))
    with counting("Replaying") as show:
        if filming:
            summary = measure_recording(setup, sizes, out, video, lambda done: show(done, len(frames)))
        else:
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
                on_step=sizes.add if sums_up else None,
            )
    _show(summary, out)
    for notice in summary["notices"]:
        effect = " The line would have stopped here." if notice["level"] == "alarm" and not filming else ""
        print(f"  {notice['level']} {notice['code']} at {notice['time_s']:.2f} s: {notice['cause']}{effect}")
    if summary["blocked_frames"]:
        print(f"  {summary['blocked_frames']} frames were mostly covered, so items in them may be missing")
    if sums_up:
        results = sizes.results(recording.resolve().name, summary, notes, weighing)
        for text in lab.lot_lines(results):
            print(text)
        lab.write_outputs(results, None, summary_file, page)


def _show(summary: dict[str, Any], out: Path) -> None:
    from sorter.recording.sizes import product_advice

    if not summary["items"]:
        print(f"No items in {summary['frames']} frames; tables in {out}")
        typer.echo(
            "If there should be some: an item must move, and differ from the belt, which must show bare a quarter of "
            "the time. Check the line file's camera and transport too. For still pictures, use `sorter grade`.",
            err=True,
        )
        return
    graded = f", graded on {summary['provider'] or 'size alone'}" if "grades" in summary else ""
    print(f"{summary['items']} items{graded}; tables in {out}")
    if advice := product_advice(summary):
        typer.echo(advice, err=True)
    for heading in ("outcomes", "reasons") if advice else ("grades", "outcomes", "reasons"):
        if graded and heading in summary:
            print(f"  {heading}: " + ", ".join(f"{name} {count}" for name, count in summary[heading].items()))
    if fines := summary["fines"]["count"]:
        print(f"  fines: {fines} pieces too small to be items, {summary['fines']['area_mm2']:.0f} mm² in all")
    if "latency_ms" in summary:
        print(f"  latency p99 {summary['latency_ms']['p99'] or 0:.1f} ms, compute {summary['compute_s']:.2f} s")
