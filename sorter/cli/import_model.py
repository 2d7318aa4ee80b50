"""`sorter import`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.model_text import add_product, check_model_name, describe_model
from sorter.errors import SorterError

commands = typer.Typer()

_LEVELS = "R,G,B"


@commands.command("import")
def import_(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="From timm, torchvision or Ultralytics.")],
    out: Annotated[Path, typer.Option(metavar="OURS.onnx", help="A product file is written beside it.")],
    classes: Annotated[
        str | None, typer.Option(metavar="A,B,...|FILE.txt", help="In the order of its outputs, unless it names them.")
    ] = None,
    pictures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="DIR/<class>/<picture>, not trained on. A line needs them.")
    ] = None,
    good: Annotated[list[str] | None, typer.Option(metavar="CLASS", help="A class to accept; may be repeated.")] = None,
    size: Annotated[str | None, typer.Option(metavar="N|WxH", help="In pixels, if the file leaves it open.")] = None,
    mean: Annotated[str | None, typer.Option(metavar=_LEVELS, help="In place of its library's usual one.")] = None,
    std: Annotated[str | None, typer.Option(metavar=_LEVELS, help="Likewise.")] = None,
    whole_picture: Annotated[
        bool, typer.Option("--whole-picture", help="Grade each photo whole, as its library does; not for a line.")
    ] = False,
    crop_pct: Annotated[
        float | None, typer.Option(min=0.1, max=1, help="The share of a whole picture's shorter side that it sees.")
    ] = None,
    bicubic: Annotated[bool, typer.Option("--bicubic", help="Resize whole pictures so, as most of timm does.")] = False,
) -> None:
    """Make a model of a classifier that was exported to ONNX."""
    check_model_name(out)
    if out.exists() and out.samefile(model):
        raise SorterError(f"--out would overwrite {model}. Choose another name.")
    if (crop_pct or bicubic) and not whole_picture:
        raise SorterError("--crop-pct and --bicubic are for whole pictures. Add --whole-picture, or leave them out.")
    try:
        from sorter.teaching.importing.importer import import_model
    except ModuleNotFoundError as error:
        raise SorterError(f"Importing needs {error.name}. In sorter's folder, run: pip install '.[import]'") from None
    from sorter.progress import counting
    from sorter.teaching.importing.choices import choose_classes, choose_levels, choose_size
    from sorter.teaching.importing.exported import Exported
    from sorter.teaching.product_file import good_classes

    exported = Exported.read(model)
    names, crop, usual = choose_classes(exported, classes), choose_size(exported, size), exported.habits
    habits = usual._replace(
        mean=choose_levels(mean, usual.mean, "--mean", 0), std=choose_levels(std, usual.std, "--std", 0.001)
    )
    if whole_picture:
        framing = {"whole_picture": True, "centre_share": crop_pct or usual.centre_share, "bicubic": bicubic}
        crop = crop.model_copy(update=framing)
    accepted = good_classes(names, good or [])
    with counting("Reading pictures") as progress:
        imported = import_model(exported, names, crop, habits, out, pictures, progress)

    for warning in imported.warnings:
        print(warning, file=sys.stderr)
    levels = f"mean {_listed(habits.mean)} and std {_listed(habits.std)}"
    print(f"It takes {levels}." if mean and std else f"Taken to be from {usual.library}, with {levels}.")
    describe_model(out, imported.card)
    add_product(out, imported.card, accepted)
    if pictures is None:
        print(
            "It has no operating point and finds nothing foreign, so it will not arm a line. "
            "For that, import it with --pictures DIR."
        )


def _listed(levels: tuple[float, ...]) -> str:
    return ",".join(f"{level:g}" for level in levels)
