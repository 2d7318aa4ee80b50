"""What sets an item off from the belt."""

from typing import Protocol

import cv2
import numpy as np

from sorter.items import Flags, Floats, Pixels
from sorter.vision.belt.background import probed
from sorter.vision.levels import greatest_channel

_NEIGHBOURS = np.ones((3, 3), np.uint8)
_SATURATED = ((0, 110, 40), (255, 255, 255))  # hue, saturation and value
_BLUE = ((99, 140, 30), (130, 255, 255))
_BLUE_SHARE = 0.7
RED_WEIGHT = 1.4  # a colour is blue if its blue is over this many times its red
_BLACKS, _MARGIN = (5, 16, 27), 0.15  # mould, as one camera or another shows it
MOST_HIDING = 0.1


class Contrast(Protocol):
    name: str  # in recordings
    blur_fattens: bool  # whether the faint rim of a blurred item ends up in its mask
    breaks_dark_items: bool  # whether only scraps of one may show

    def of(self, grid: Pixels) -> Pixels:
        """The channels in which items differ from this belt."""

    def belt_range(self, colour: Pixels) -> tuple[Pixels, Pixels]:
        """The least and most that the empty belt may be in them, allowing for a belt that wanders."""

    def is_glint(self, edge_colours: Floats) -> Flags:
        """Whether small blobs, by the mean colours of their edges, are the lamps' reflections in the belt."""


class Colours:
    """Any difference in any channel."""

    name = "colours"
    blur_fattens = breaks_dark_items = True
    # On a coloured belt the hue gives an item away, so it may be this much darker or brighter and still be belt.
    _SHADOW, _GLINT = 0.8, 1.15

    def of(self, grid: Pixels) -> Pixels:
        return grid

    def belt_range(self, colour: Pixels) -> tuple[Pixels, Pixels]:
        low, high = (np.asarray(spread(colour, _NEIGHBOURS), np.uint8) for spread in (cv2.erode, cv2.dilate))
        coloured = cv2.inRange(cv2.cvtColor(colour, cv2.COLOR_BGR2HSV), *_SATURATED)
        cv2.copyTo(cv2.convertScaleAbs(low, alpha=self._SHADOW), coloured, low)
        cv2.copyTo(cv2.convertScaleAbs(high, alpha=self._GLINT), coloured, high)
        return low, high

    def is_glint(self, edge_colours: Floats) -> Flags:
        return np.zeros(len(edge_colours), bool)


class NotBlue:
    """No produce is blue, while a blue belt stays so in its shadows, grooves and glints."""

    name = "not-blue"
    blur_fattens = breaks_dark_items = False
    _NEUTRAL = 128
    _BLUE_LEFT = 0.27  # belt keeps at least this share of its blueness
    _GLINT_BLUE, _GLINT_GREEN = 245, 22  # it adds light to the belt's: blue is clipped, and green stays above red

    def of(self, grid: Pixels) -> Pixels:
        blue, _, red = cv2.split(grid)
        return np.asarray(cv2.addWeighted(red, RED_WEIGHT, blue, -1, self._NEUTRAL), np.uint8)

    def belt_range(self, colour: Pixels) -> tuple[Pixels, Pixels]:
        blue, _, red = cv2.split(colour)
        share = self._BLUE_LEFT
        faded = cv2.addWeighted(red, share * RED_WEIGHT, blue, -share, self._NEUTRAL)
        high = np.asarray(cv2.dilate(cv2.max(faded, self.of(colour)), _NEIGHBOURS), np.uint8)
        return np.zeros_like(high), high

    def is_glint(self, edge_colours: Floats) -> Flags:
        blue, green, red = edge_colours.T
        return np.asarray((blue > self._GLINT_BLUE) & (green > red + self._GLINT_GREEN))


CONTRASTS: dict[str, Contrast] = {Colours.name: Colours(), NotBlue.name: NotBlue()}


def blue_cells(picture: Pixels) -> Pixels:
    return np.asarray(cv2.inRange(cv2.cvtColor(picture, cv2.COLOR_BGR2HSV), *_BLUE), np.uint8)


def is_blue(belt: Pixels) -> bool:
    blue = blue_cells(belt)
    return cv2.countNonZero(blue) >= _BLUE_SHARE * blue.size


def contrast_with(belt: Pixels) -> Contrast:
    return NotBlue() if is_blue(belt) else Colours()


def share_hiding_black(belt: Pixels, threshold: int) -> float:
    """Of the belt's middle: unlit margins and dark guides carry no product."""
    rows, columns = (slice(round(_MARGIN * side), side - round(_MARGIN * side)) for side in belt.shape[:2])
    places = probed(belt[rows, columns])[None].repeat(3, axis=1)  # each with neighbours of its own colour
    contrast = contrast_with(places)
    low, high = contrast.belt_range(places)
    hidden = [outside(contrast.of(np.full_like(places, black)), low, high) <= threshold for black in _BLACKS]
    return float(np.any(hidden, axis=0)[0, 1::3].mean())


def outside(values: Pixels, low: Pixels, high: Pixels) -> Pixels:
    """How far each pixel is outside the range, in its furthest channel."""
    levels = np.maximum(values, low) - np.minimum(values, high)
    return levels if levels.ndim == 2 else greatest_channel(levels)
