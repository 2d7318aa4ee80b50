"""What the user says of an exported classifier, checked against what it says itself."""

import re
from collections import Counter
from pathlib import Path

from pydantic import ValidationError

from sorter.errors import SorterError
from sorter.teaching.importing.exported import Exported, Triple
from sorter.vision.crop import CropSpec


def choose_classes(exported: Exported, typed: str | None) -> tuple[str, ...]:
    """`typed` has names between commas, or is a text file with a name on each line."""
    classes = _typed_classes(typed) if typed else exported.classes
    if not classes:
        raise SorterError(
            f"{exported.path} does not name its classes. Give --classes A,B,... in the order of its outputs, which "
            "for a model trained on class folders is that of their names."
        )
    folded = Counter(name.casefold() for name in classes)
    if twice := [name for name in classes if folded[name.casefold()] > 1]:
        raise SorterError(f"Two classes are called {twice[0]}. Give --classes, with a name of its own for each.")
    spellings = {name.casefold(): name for name in classes}
    own = [name.casefold() for name in exported.classes]
    # The file knows its own order better than a typist.
    return tuple(spellings[name] for name in own) if sorted(own) == sorted(spellings) else classes


def _typed_classes(typed: str) -> tuple[str, ...]:
    names = re.split("[,\uff0c]", typed)
    if len(names) == 1 and typed.lower().endswith(".txt"):
        try:
            names = Path(typed).read_text("utf-8-sig").splitlines()
        except UnicodeDecodeError:
            raise SorterError(f"{typed} is not UTF-8 text. Save it as UTF-8.") from None
    return tuple(name.strip() for name in names if name.strip())


def choose_size(exported: Exported, typed: str | None) -> CropSpec:
    size_px = exported.size_px
    if typed:
        if not (sides := re.fullmatch(r"\s*([0-9]{1,6})\s*(?:[x,*\u00d7]\s*([0-9]{1,6})\s*)?", typed.lower())):
            raise SorterError(f"--size is {typed}. Give pixels, such as 224, or WIDTHxHEIGHT.")
        size_px = int(sides[1]), int(sides[2] or sides[1])
    if size_px is None:
        raise SorterError(f"{exported.path} takes any size of picture. Give --size, as it was trained, such as 224.")
    if exported.size_px and exported.size_is_fixed and size_px != exported.size_px:
        width_px, height_px = exported.size_px
        raise SorterError(f"{exported.path} takes only pictures of {width_px}x{height_px}. Leave out --size.")
    try:
        return CropSpec(width_px=size_px[0], height_px=size_px[1])
    except ValidationError:
        raise SorterError(f"The size is {size_px[0]}x{size_px[1]}. A side must be from 8 to 1,024 pixels.") from None


def choose_levels(typed: str | None, usual: Triple, option: str, least: float) -> Triple:
    """A mean or a standard deviation for each of red, green and blue, or one for all."""
    if typed is None:
        return usual
    try:
        values = [float(each) for each in typed.strip(" []()").replace(",", " ").split()]
    except ValueError:
        values = []
    if len(values) not in (1, 3) or not all(least <= value <= 1 for value in values):
        raise SorterError(
            f"{option} is {typed}. Give one number, or three for red, green and blue, for pixels from 0 to 1, "
            f"such as {','.join(f'{value:g}' for value in usual)}."
        )
    red, green, blue = values * (3 // len(values))
    return red, green, blue
