"""Finding an installed font that has a product's letters."""

import functools
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.ft2font import FT2Font

_USUAL_FONT = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))


def choose_font(names: Sequence[str]) -> tuple[str, list[str]]:
    """The font that can write most of the names, and the names that it cannot."""

    @functools.cache
    def unwritable(path: str) -> list[str]:
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):
            return [*names, ""]
        return [name for name in names if not all(font.get_char_index(ord(each)) for each in f"{name}0%")]

    fonts = [_USUAL_FONT]
    if unwritable(_USUAL_FONT):
        from matplotlib.font_manager import findSystemFonts

        fonts += sorted(findSystemFonts())
    best = min(fonts, key=lambda path: len(unwritable(path)))
    return best, unwritable(best)
