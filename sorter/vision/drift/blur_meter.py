"""How blurred the picture is, from the edges of a few of the items. Blur is the sigma of a Gaussian, in mm."""

import math

import numpy as np

from sorter.config.product import Product
from sorter.items import Floats, Pixels, State
from sorter.vision.crop import CropSpec
from sorter.vision.drift.excursion import Excursion
from sorter.vision.scale import Scale

_ONE_IN, _OR_EVERY_S = 6, 0.04  # which items are looked at
_ITEMS_A_READING = 32
_FIRST_READINGS = 3  # they give the usual blur, if it is not known
_READINGS_OVER = 3
_SPAN_MM, _LEAST_SPAN_PX = 1.2, 4  # an edge's contrast is taken over this, so that shading further in plays no part
_LEAST_CONTRAST, _LEAST_EDGES = 24, 12
_LEAST_LIMIT = 0.7  # times the usual blur; other product can add nearly as much by its own soft edges
_MOST_LIMIT = 0.4  # times the span, which cannot show much more


class BlurMeter:
    """Pairs are for the picture's x and y."""

    def __init__(self, scale: Scale) -> None:
        self.blurred = Excursion(_READINGS_OVER)  # as a multiple of the limit
        self._first = np.empty((0, 2))
        self._product_name: str | None = None
        self._crop: CropSpec | None = None
        self._limit_px = np.full(2, np.inf)

        self._span_px = max(round(_SPAN_MM / min(_pitch_mm(scale))), _LEAST_SPAN_PX)
        self._reach_px = 2 * self._span_px
        self._sigmas_px = np.geomspace(self._span_px, 0.1, 64)
        self._steepest_shares = [_rise(1, sigma) / _rise(self._span_px, sigma) for sigma in self._sigmas_px]

        self._profiles = np.zeros((2, _ITEMS_A_READING, 2, 2 * self._reach_px, 3), np.uint8)  # axis, item, side
        self._items = self._passed_over = self._extents_px = 0
        self._from_s = self._last_s = -math.inf

    @property
    def usual_mm(self) -> tuple[float, float] | None:
        """From the first items, or as many of them as have gone by."""
        if not len(self._first):
            return None
        x_mm, y_mm = self._first.mean(axis=0).tolist()
        return x_mm, y_mm

    def suit(self, product: Product, crop: CropSpec, limit_px: tuple[float, float]) -> None:
        """To a product that stands so much more blur than usual, in the pixels of such crops."""
        self._crop, self._limit_px = crop, np.array(limit_px)
        if product.name != self._product_name:  # other items have other edges, and lie at another height
            self._product_name, self._first = product.name, np.empty((0, 2))
        if product.usual_blur_mm:
            self._first = np.array([product.usual_blur_mm] * _FIRST_READINGS)

    def go_on_from(self, earlier: "BlurMeter") -> None:
        """Or a reset would make a blurred picture the usual one."""
        if earlier._product_name == self._product_name and not self.usual_mm:
            self._first = earlier._first

    def wants(self, time_s: float) -> bool:
        """Whether to show it the next item."""
        self._passed_over += 1
        is_due = self._passed_over >= _ONE_IN or time_s >= self._last_s + _OR_EVERY_S
        return is_due or len(self._first) < _FIRST_READINGS

    def look_at(self, image: Pixels, outline_px: Floats, scale: Scale, time_s: float) -> None:
        """Keep the pixels across the item's four outermost points, where its edge is square to the picture."""
        if not self._items:
            self._from_s = time_s
            self._profiles[:] = 0
        self._passed_over, self._last_s = 0, time_s
        points, reach = outline_px.astype(np.intp), self._reach_px
        left, top, right, bottom = points[np.concatenate((points.argmin(axis=0), points.argmax(axis=0)))].tolist()
        for side, ((x, row), (column, y)) in enumerate(((left, top), (right, bottom))):
            for axis, pixels in enumerate((image[row, x - reach : x + reach], image[y - reach : y + reach, column])):
                if len(pixels) == 2 * reach:
                    self._profiles[axis, self._items, side] = pixels
        self._extents_px += max(right[0] - left[0], bottom[1] - top[1])
        self._items += 1
        if self._items == _ITEMS_A_READING:
            self._note(scale, time_s)
            self._items = self._extents_px = 0

    def state(self) -> State:
        return {
            "blurred": self.blurred.state(),
            "first": self._first,
            "profiles": self._profiles,
            "items": self._items,
            "passed_over": self._passed_over,
            "extents_px": self._extents_px,
            "from_s": self._from_s,
            "last_s": self._last_s,
        }

    def restore(self, state: State) -> None:
        self.blurred.restore(state["blurred"])
        self._first, self._profiles = state["first"], state["profiles"]
        self._items, self._passed_over, self._extents_px = state["items"], state["passed_over"], state["extents_px"]
        self._from_s, self._last_s = state["from_s"], state["last_s"]

    def _note(self, scale: Scale, time_s: float) -> None:
        pitch_mm = _pitch_mm(scale)
        blur_mm = np.array([self._blur_px(profiles) for profiles in self._profiles]) * pitch_mm
        if len(self._first) < _FIRST_READINGS and not np.isnan(blur_mm).any():
            self._first = np.array([*self._first, blur_mm])
        share = 0.0
        if self._crop and len(self._first) == _FIRST_READINGS and (usual_mm := self.usual_mm):
            fitted_mm = self._extents_px / self._items * scale.mm_per_px / self._crop.width_px
            limit_mm = self._limit_px * (self._crop.mm_per_px or fitted_mm)
            limit_mm = np.minimum(limit_mm, _MOST_LIMIT * self._span_px * pitch_mm)
            limit_mm = np.maximum(limit_mm, np.multiply(_LEAST_LIMIT, usual_mm))
            added_mm = np.sqrt(np.fmax(blur_mm**2 - np.square(usual_mm), 0))
            share = float((added_mm / limit_mm).max())
        self.blurred.update(share, 1, self._from_s, time_s)

    def _blur_px(self, profiles: Pixels) -> float:
        """By the share of an edge's contrast that lies in its steepest step. NaN without enough edges."""
        levels = profiles.reshape(-1, 2 * self._reach_px, 3).astype(np.float32)
        steps, spans = (levels[:, apart:] - levels[:, :-apart] for apart in (1, self._span_px))
        steepest, contrast = (np.sqrt(np.einsum("epc,epc->ep", rise, rise).max(axis=1)) for rise in (steps, spans))
        clear = contrast >= _LEAST_CONTRAST
        if np.count_nonzero(clear) < _LEAST_EDGES:
            return math.nan
        shares = np.sort(steepest[clear] / contrast[clear])
        return float(np.interp(shares[len(shares) // 2], self._steepest_shares, self._sigmas_px))


def _pitch_mm(scale: Scale) -> Floats:
    return np.array([scale.mm_per_px, scale.mm_per_row or scale.mm_per_px])


def _rise(span_px: float, sigma_px: float) -> float:
    """The share of a blurred edge's contrast that lies within a span about its middle."""
    return math.erf(span_px / (math.sqrt(8) * sigma_px))
