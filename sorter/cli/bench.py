"""`sorter bench`."""

import json
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()

_SHARES = ("ungraded", "count_error", "hit_rate", "accepted_blown", "defects_removed", "good_lost")


@commands.command()
def bench(
    items: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Photos of one item each, by class. Default: rendered kernels.")
    ] = None,
    mm_per_px: Annotated[float, typer.Option(min=0.001, help="The scale of those photos.")] = 0.14,
    product: Annotated[str, typer.Option(metavar="NAME|FILE", help="Its outlets must be `reject`.")] = "peanut-kernels",
    rate: Annotated[float, typer.Option(min=1, help="Items a second.")] = 2000,
    touching: Annotated[float, typer.Option(min=0, max=1, help="The share of items that touch another.")] = 0,
    cameras: Annotated[int, typer.Option(min=1, max=2, help="With 2, a like camera sees the other side.")] = 1,
    seconds: Annotated[float, typer.Option(min=0.5, max=3600)] = 10,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure this PC on a simulated line.

    The line gives 1920x600 at 100 frames/s and 3 m/s, in real time.
    """
    from rich.console import Console

    from sorter import shipped
    from sorter.config.line import OppositeCamera, load_line
    from sorter.config.product import load_product
    from sorter.grading.grader import Grader
    from sorter.simulation import bench as benchmark
    from sorter.simulation.scene import Scene

    line = load_line(shipped.LINES / "reference.yaml")
    if cameras == 2:
        line = line.model_copy(update={"opposite_camera": OppositeCamera(**dict(line.camera), mirrored=True)})
    grader = Grader.load(load_product(product), line.grading)
    with Console(stderr=True).status("Rendering the feed"):
        feed = benchmark.looped_feed(line, Scene(items_per_s=rate, touching=touching), seconds, items, mm_per_px, seed)
    figures = benchmark.run_through_board(feed, benchmark.pipeline_for(feed, grader))
    figures["feed"] = "cut-outs" if items else "rendered"
    figures["missed_targets"] = benchmark.missed_targets(figures)
    if as_json:
        print(json.dumps(figures, indent=2))
        return
    print(f"{figures['items']:,} items ({figures['feed']}, simulated line), graded on {figures['provider']}")
    print(f"  {'items/s of compute':20}{figures['items_per_compute_s']:,}")
    print(f"  {'latency':20}" + ", ".join(f"{name} {ms or 0:.1f} ms" for name, ms in figures["latency_ms"].items()))
    print(f"  {'dropped frames':20}{figures['dropped_frames']}")
    for name in _SHARES:
        print(f"  {name.replace('_', ' '):20}" + ("-" if figures[name] is None else f"{figures[name]:.2%}"))
    print("Missed: " + "; ".join(figures["missed_targets"]) if figures["missed_targets"] else "Every target is met.")
