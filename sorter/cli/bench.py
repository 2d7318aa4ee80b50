"""`sorter bench`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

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

    The line gives 1920x600 at 100 frames/s and 3 m/s, in real time: first with 5% defects, and then with 85%.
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
    status = Console(stderr=True).status
    with status("Making the items"):
        sprites = benchmark.bench_sprites(items, mm_per_px, seed)

    def run(defects: float) -> dict[str, Any]:
        mix = benchmark.mix_with(defects, sprites, grader.product)
        with status("Rendering the feed"):
            feed = benchmark.looped_feed(
                line, sprites, Scene(items_per_s=rate, touching=touching, mix=mix), seconds, seed
            )
        return benchmark.measure(feed, grader) | {
            "feed": "cut-outs" if items else "rendered",
            "defects": mix and defects,
        }

    usual = run(benchmark.USUAL_DEFECTS)
    heavy = run(benchmark.HEAVY_DEFECTS) if usual["defects"] else None
    if as_json:
        print(json.dumps(usual | {"defect_heavy": heavy}, indent=2))
    else:
        _show([usual, heavy] if heavy else [usual])


def _show(runs: list[dict[str, Any]]) -> None:
    def row(name: str, values: Iterable[float | None], form: str) -> None:
        print(f"  {name:20}" + "".join(f"{'-' if value is None else form.format(value):>14}" for value in values))

    usual = runs[0]
    print(f"{usual['true_items']:,} items ({usual['feed']}, simulated line), graded on {usual['provider']}")
    row("defects in the feed", (run["defects"] for run in runs), "{:.0%}")
    row("items/s of compute", (run["items_per_compute_s"] for run in runs), "{:,}")
    for name in usual["latency_ms"]:
        row(f"latency {name}", (run["latency_ms"][name] for run in runs), "{:.1f} ms")
    row("dropped frames", (run["dropped_frames"] for run in runs), "{:,}")
    for name in _SHARES:
        row(name.replace("_", " "), (run[name] for run in runs), "{:.2%}")
    for run in runs:
        weight = f", or an estimated {run['carries_kg_per_h']:,} kg/h" if run["carries_kg_per_h"] else ""
        feed = f"With {run['defects']:.0%} defects" if run["defects"] else "Of these items"
        print(f"{feed} this PC can carry about {run['carries_items_per_s']:,} items/s{weight}.")
        print("  Missed: " + "; ".join(run["missed_targets"]) if run["missed_targets"] else "  Every target is met.")
    if cause := usual["cause"] or runs[-1]["cause"]:
        print(cause)
