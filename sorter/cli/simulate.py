"""`sorter simulate` and `sorter score`."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from sorter.errors import SorterError

commands = typer.Typer()
_CHANGES = "Changes in mid-run"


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
    one_sided: Annotated[
        float, typer.Option(min=0, max=1, help="The share of defects that show on one side of the item only.")
    ] = 0,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    guides_mm: Annotated[float, typer.Option(min=0, max=100, help="How much of a guide shows at each side.")] = 0,
    belt_marks: Annotated[float, typer.Option(min=0, max=1, help="How dark the belt's marks are. Faint: 0.06.")] = 0,
    change_at_s: Annotated[
        float, typer.Option(min=0, max=3600, help="When the changes begin.", rich_help_panel=_CHANGES)
    ] = 2,
    ramp_s: Annotated[
        float, typer.Option(min=0, max=3600, help="How long they take to grow.", rich_help_panel=_CHANGES)
    ] = 0,
    speed_change: Annotated[
        float, typer.Option(min=-0.9, max=1, help="The belt gets faster by this share.", rich_help_panel=_CHANGES)
    ] = 0,
    defocus_mm: Annotated[float, typer.Option(min=0, max=10, help="The blur's sigma.", rich_help_panel=_CHANGES)] = 0,
    motion_blur_mm: Annotated[
        float, typer.Option(min=0, max=20, help="The length of the smear.", rich_help_panel=_CHANGES)
    ] = 0,
    warmth: Annotated[
        float,
        typer.Option(min=-0.9, max=0.9, help="Red gains this share, and blue loses it.", rich_help_panel=_CHANGES),
    ] = 0,
    knock_mm: Annotated[
        float, typer.Option(min=-100, max=100, help="The picture moves sideways.", rich_help_panel=_CHANGES)
    ] = 0,
    repeated: Annotated[
        float, typer.Option(min=0, max=1, help="The share of frames that repeat the last.", rich_help_panel=_CHANGES)
    ] = 0,
    frame_rate: Annotated[
        float, typer.Option(min=0.01, max=1, help="The share of the frame rate that is left.", rich_help_panel=_CHANGES)
    ] = 1,
    plastic_per_s: Annotated[
        float, typer.Option(min=0, max=1000, help="Pieces of nearly the blue belt's colour.", rich_help_panel=_CHANGES)
    ] = 0,
    grit_per_s: Annotated[float, typer.Option(min=0, max=1000, help="Grains of grit.", rich_help_panel=_CHANGES)] = 0,
    grit_mm: Annotated[
        float, typer.Option(min=0.5, max=20, help="How large the grit is.", rich_help_panel=_CHANGES)
    ] = 3,
) -> None:
    """Write a simulated recording to try `sorter replay` on."""
    from dataclasses import astuple, replace
    from math import ceil, isnan

    from rich.console import Console
    from rich.progress import track

    from sorter.config.line import load_line
    from sorter.simulation.change import Change
    from sorter.simulation.feed import Feed
    from sorter.simulation.items.sides import with_two_sides
    from sorter.simulation.produce import choose_sprites
    from sorter.simulation.recording import write_simulation
    from sorter.simulation.scene import scene_for

    change = Change(
        change_at_s, ramp_s, speed_change, defocus_mm, motion_blur_mm, warmth, knock_mm, repeated, frame_rate
    )
    change = replace(change, plastic_per_s=plastic_per_s, grit_per_s=grit_per_s, grit_mm=grit_mm)
    numbers = [
        seconds,
        touching,
        one_sided,
        mm_per_px,
        dropped,
        stamp_grid_ms,
        items_per_s,
        guides_mm,
        belt_marks,
        *astuple(change),
    ]
    if any(isinstance(number, float) and isnan(number) for number in numbers):
        raise SorterError("An option is `nan`. Give a number.")
    machine, sprites = load_line(line), choose_sprites(items, mm_per_px, seed)
    if one_sided:
        sprites = with_two_sides(sprites, one_sided, seed)
    scene = scene_for(machine, sprites)
    scene = replace(
        scene,
        items_per_s=scene.items_per_s if items_per_s is None else items_per_s,
        touching=touching,
        dropped=dropped,
        stamp_grid_ms=stamp_grid_ms,
        belt=belt or ("black" if items.lower() in ("pods", "corn") else "blue"),
        guides_mm=guides_mm,
        belt_marks=belt_marks,
        change=None if change == Change(change_at_s, ramp_s) else change,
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
