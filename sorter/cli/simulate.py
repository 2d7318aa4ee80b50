"""`sorter simulate` and `sorter score`."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from sorter.errors import SorterError

commands = typer.Typer()


@commands.command()
def simulate(
    out: Annotated[Path, typer.Argument(help="A new folder for the recording, its line file and the truth.")],
    items: Annotated[
        str, typer.Option(metavar="KIND|DIR", help="pods, kernels, red-kernels, foreign, corn, or a folder of photos.")
    ] = "pods",
    line: Annotated[str, typer.Option(metavar="NAME|FILE", help="The machine to simulate.")] = "demo",
    seconds: Annotated[float, typer.Option(min=0.01, max=3600, help="How long items are fed.")] = 5,
    items_per_s: Annotated[
        float | None, typer.Option(min=0, max=50_000, help="Default: what fits the line with ease.")
    ] = None,
    touching: Annotated[float, typer.Option(min=0, max=1, help="The share of items that touch another.")] = 0,
    belt: Annotated[
        Literal["black", "blue"] | None,
        typer.Option(case_sensitive=False, help="Default: black for pods and corn, else blue."),
    ] = None,
    mm_per_px: Annotated[float, typer.Option(min=0.001, max=20, help="The scale of the photos in DIR.")] = 0.14,
    dropped: Annotated[float, typer.Option(min=0, max=0.5, help="The share of frames that are lost.")] = 0,
    stamp_grid_ms: Annotated[
        float, typer.Option(min=0, max=10, help="How coarse the frames' stamps are. A USB 2 camera's: 4.")
    ] = 0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write a simulated recording to try `sorter replay` on."""
    from dataclasses import replace
    from math import ceil, isnan

    from rich.console import Console
    from rich.progress import track

    from sorter.config.line import load_line
    from sorter.simulation.feed import Feed
    from sorter.simulation.produce import choose_sprites
    from sorter.simulation.recording import write_simulation
    from sorter.simulation.scene import scene_for

    if isnan(seconds + touching + mm_per_px + dropped + stamp_grid_ms + (items_per_s or 0)):
        raise SorterError("An option is `nan`. Give a number.")
    machine, sprites = load_line(line), choose_sprites(items, mm_per_px, seed)
    scene = scene_for(machine, sprites)
    scene = replace(
        scene,
        items_per_s=scene.items_per_s if items_per_s is None else items_per_s,
        touching=touching,
        dropped=dropped,
        stamp_grid_ms=stamp_grid_ms,
        belt=belt or ("black" if items.lower() in ("pods", "corn") else "blue"),
    )
    feed = Feed(machine, sprites, scene, seconds, seed=seed)
    console, frames = Console(stderr=True), ceil(feed.duration_s / feed.frame_s)
    shown = track(feed, "Rendering", frames, console=console, transient=True, disable=not console.is_terminal)
    write_simulation(feed, out, shown)

    product = {"pods": "peanut-pods", "kernels": "peanut-kernels"}.get(items.lower(), "YOUR-PRODUCT")
    typer.echo(f"Wrote {frames:,} frames with {len(feed.truth()):,} items to {out}. To sort them and score the result:")
    for command in (
        ("replay", out / "frames", "--line", out / "line.yaml", "--product", product, "--out", out / "replay"),
        ("score", out, out / "replay", "--product", product),
    ):
        typer.echo(f"  sorter {shlex.join(map(str, command))}")


@commands.command()
def score(
    simulation: Annotated[Path, typer.Argument(help="The folder that `sorter simulate` wrote.")],
    replay: Annotated[Path, typer.Argument(help="The folder that `sorter replay` wrote from it.")],
    product: Annotated[str, typer.Option(metavar="NAME|FILE", help="Says which classes and bins are saleable.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score the replay of a simulated recording against the truth."""
    from rich.console import Console

    from sorter.config.product import load_product
    from sorter.simulation.recording import score_replay
    from sorter.simulation.score_view import show_score

    result = score_replay(simulation, replay, load_product(product))
    if as_json:
        print(json.dumps(result.summary()))
    else:
        Console().print(show_score(result))
