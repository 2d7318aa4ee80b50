"""Crops as another run, light, belt or focus would have given them."""

import cv2
import numpy as np

from sorter.items import Floats, Ints, Pixels
from sorter.teaching.recipe import Recipe
from sorter.teaching.variation.blur import blurred, defocus, streak
from sorter.vision.crop import item_mask, with_rim

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_LEAST_BLUR_PX = 0.3
_MOST_SMEAR_PX = 5
_FAR_DEFOCUS_PX, _FAR_SMEAR_PX = 2.4, 10
_GREY = 128
_LEAST_SOURCE = 8  # crops; the mean colour of fewer says more about the items than about the light


class Augmenter:
    def __init__(self, recipe: Recipe, random: np.random.Generator) -> None:
        self._limits, self._rim_px, self._random = recipe.augment, recipe.rim_px, random
        self._masked = not recipe.whole_picture  # an item on black, which stays black
        self._noise = np.empty(0, np.float32)

    def __call__(self, crops: Pixels, casts: Floats | None = None) -> Pixels:
        """`casts` are changes of light to make besides, as logarithms of each crop's three gains."""
        count, limits, random = len(crops), self._limits, self._random
        if len(self._noise) < 4 * crops[0].size:
            self._noise = random.standard_normal(4 * crops[0].size, np.float32)
        moves, lights = self._moves(*crops.shape[:3]), self._lights(count)
        if casts is not None:
            lights[: len(casts), :, :3] *= np.exp(casts)[:, None]
        blurs = random.uniform(0, limits.blur_px, count) * (random.random(count) < 0.7)
        varied = np.empty_like(crops)
        for index, crop in enumerate(crops):
            if limits.warp and random.random() < 0.5:
                crop = self._warped(crop)
            if not self._masked:
                picture, mask = _moved(crop, moves[index], border=cv2.BORDER_REFLECT), None
            elif random.random() < limits.retrace:
                picture, mask = self._retraced(crop, moves[index])
            else:
                picture, mask = _moved(crop, moves[index], cv2.INTER_NEAREST if index % 2 else cv2.INTER_LINEAR), None
                mask = item_mask(picture)
            if blurs[index] > _LEAST_BLUR_PX:
                picture = cv2.GaussianBlur(picture, (0, 0), blurs[index])
            picture = self._noisy(cv2.transform(picture, lights[index]))
            varied[index] = picture if mask is None else cv2.copyTo(picture, mask)
        return varied

    def roughened(self, crops: Pixels) -> Pixels:
        """Some of the crops as a cheap camera gives them: smeared by motion, compressed, and with a rim of belt."""
        random, crops = self._random, crops.copy()
        for index in np.flatnonzero(random.random(len(crops)) < self._limits.rough):
            mask = item_mask(crops[index])
            picture = self._on_some_belt(crops[index], mask) if self._masked else crops[index]
            if random.random() < 0.5:
                picture = cv2.filter2D(picture, -1, streak(random.uniform(1, _MOST_SMEAR_PX), random.uniform(0, np.pi)))
            if random.random() < 0.75:  # JPEG keeps colour at half the resolution, as USB cameras and video do
                quality = cv2.IMWRITE_JPEG_QUALITY, int(random.integers(30, 96))
                picture = np.asarray(cv2.imdecode(cv2.imencode(".jpg", picture, quality)[1], cv2.IMREAD_COLOR))
            if self._masked:
                picture = cv2.copyTo(picture, cv2.dilate(mask, _CROSS, iterations=int(random.choice([0, 0, 0, 1, 2]))))
            crops[index] = picture
        if self._limits.blurred:
            for index in np.flatnonzero(random.random(len(crops)) < self._limits.blurred):
                size = random.uniform(0.25, 1)
                lens, exposure = defocus(size * _FAR_DEFOCUS_PX), streak(size * _FAR_SMEAR_PX, random.uniform(0, np.pi))
                crops[index] = blurred(crops[index], lens if random.random() < 0.5 else exposure)
        return crops

    def _on_some_belt(self, crop: Pixels, mask: np.ndarray) -> np.ndarray:
        random = self._random
        belts = np.array([(12, 12, 12), (255, 0, 0), (200, 90, 40), random.uniform(0, 255, 3)])
        belt = random.choice(belts, p=[0.45, 0.2, 0.25, 0.1]) * random.uniform(0.6, 1)
        return cv2.copyTo(crop, mask, cv2.add(np.zeros_like(crop), np.append(belt, 0)))

    def _either_way(self, limit: float, *shape: int) -> np.ndarray:
        return self._random.uniform(-limit, limit, shape)

    def _moves(self, count: int, height: int, width: int) -> np.ndarray:
        limits = self._limits
        turn = np.exp(self._either_way(limits.zoom, count) + 1j * np.radians(self._either_way(limits.turn_deg, count)))
        linear = np.stack([turn.real, -turn.imag, turn.imag, turn.real], axis=1).reshape(count, 2, 2)
        linear *= np.exp(self._either_way(limits.stretch, count, 1, 1) * [0.5, -0.5])
        if limits.flips:
            linear *= self._random.choice([-1, 1], (count, 1, 2))
        centre = (np.array([width, height]) - 1) / 2
        offset = centre * (1 + 2 * self._either_way(limits.shift, count, 2)) - linear @ centre
        return np.concatenate([linear, offset[:, :, None]], axis=2)

    def _warped(self, crop: Pixels) -> np.ndarray:
        height, width = crop.shape[:2]
        strays = self._either_way(self._limits.warp * height, 3, 5, 2).astype(np.float32)
        field = cv2.resize(strays, (width, height), interpolation=cv2.INTER_CUBIC)
        return cv2.remap(crop, field, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)

    def _lights(self, count: int) -> np.ndarray:
        limits = self._limits
        gain = np.exp(self._either_way(limits.brightness, count, 1) + self._either_way(limits.tint, count, 3))
        contrast, saturation = np.exp(self._either_way(limits.contrast, 2, count, 1, 1))
        mixing = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)
        return np.asarray(gain[:, :, None] * np.concatenate([mixing, _GREY * (1 - contrast).repeat(3, 1)], axis=2))

    def _retraced(self, crop: Pixels, move: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The item laid on some belt, and an outline traced on every second pixel, a little inside or outside it."""
        random, (height, width) = self._random, crop.shape[:2]
        core = cv2.erode(item_mask(crop), _CROSS, iterations=self._rim_px + int(random.choice([0, 1, 1, 2])))
        laid = self._on_some_belt(crop, core)
        cover = cv2.resize(_moved(core, move), (width // 2, height // 2), interpolation=cv2.INTER_AREA)
        coarse = cv2.threshold(cover, random.uniform(60, 250), 255, cv2.THRESH_BINARY)[1]
        mask = cv2.threshold(cv2.resize(coarse, (width, height)), random.uniform(100, 200), 255, cv2.THRESH_BINARY)[1]
        return _moved(laid, move, border=cv2.BORDER_REPLICATE), with_rim(mask, self._rim_px)

    def _noisy(self, picture: np.ndarray) -> np.ndarray:
        start = self._random.integers(len(self._noise) - picture.size)
        noise = self._noise[start : start + picture.size].reshape(picture.shape)
        return cv2.addWeighted(picture, 1, noise, self._random.uniform(0, self._limits.noise), 0, dtype=cv2.CV_8U)


class Lights:
    """How the light differs between a set's sources, such as its photos or runs, judged within each class.

    A source shows one class, so where sources differ a network would learn the light in place of the class. Where
    they do not, colour is left alone, since it may be all that tells two classes apart.
    """

    def __init__(self, crops: Pixels, labels: Ints, sources: Ints) -> None:
        colours = np.log(np.array([cv2.mean(crop, item_mask(crop))[:3] for crop in crops]) + 1)
        self._own, seen = np.zeros_like(colours), []
        for label in np.unique(labels):
            names, counts = np.unique(sources[labels == label], return_counts=True)
            members = [np.flatnonzero((labels == label) & (sources == name)) for name in names[counts >= _LEAST_SOURCE]]
            if len(members) > 1:
                means = np.array([colours[rows].mean(axis=0) for rows in members])
                for rows, cast in zip(members, means - means.mean(axis=0), strict=True):
                    self._own[rows] = cast
                    seen += [cast, -cast]
        self._seen = np.array(seen or [np.zeros(3)])
        self.spread = float(np.sqrt(np.square(self._seen).mean()))

    def changes(self, rows: Ints, random: np.random.Generator) -> Floats:
        """From each crop's own light to the sum of three others, as logarithms of gains."""
        return np.asarray(random.choice(self._seen, (3, len(rows))).sum(axis=0) - self._own[rows])


def _moved(
    picture: np.ndarray, move: np.ndarray, sampling: int = cv2.INTER_LINEAR, border: int = cv2.BORDER_CONSTANT
) -> np.ndarray:
    return cv2.warpAffine(picture, move, picture.shape[1::-1], flags=sampling, borderMode=border)
