"""`sorter colour`: a product file that needs no model, from pictures of good items."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def colour(
    folder: Annotated[Path, typer.Argument(help="Pictures of one good item each, such as a teaching set's class.")],
    mm_per_px: Annotated[float | None, typer.Option(help="Their scale, which a limit on spots needs.")] = None,
    loss: Annotated[float, typer.Option(min=0, max=0.5, help="The share of them that each limit rejects.")] = 0.01,
) -> None:
    """Print a product file that rejects by lightness, colour and spots, with no training."""
    from sorter.teaching.colour_limits import colour_limits

    found = colour_limits(folder, mm_per_px, loss)
    print(f"# Each limit rejects about {100 * loss:g}% of {found.pictures:,} good items.")
    print(f"usual_rgb: {list(found.usual_rgb)}\ngrades:")
    if found.spot_mm2 is None:
        print("  # For a limit on spots, give --mm-per-px.")
    else:
        print(f"  - {{name: spots, outlet: reject, spot_mm2: {{min: {found.spot_mm2}}}}}")
    print(f"  - {{name: too-dark, outlet: reject, lightness: {{max: {found.lightness}}}}}")
    print(f"  - {{name: off-colour, outlet: reject, colour_distance: {{min: {found.colour_distance}}}}}")
    print("  - {name: sound, outlet: accept}")
