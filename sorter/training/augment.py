"""Crops as another run, light, belt or focus would have given them."""

import cv2
import numpy as np

from sorter.items import Pixels
from sorter.training.recipe import Augmentation

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_LEAST_BLUR_PX = 0.3
_GREY = 128


class Augmenter:
    def __init__(self, limits: Augmentation, masked: bool, random: np.random.Generator) -> None:
        """`masked` crops are an item on black, which stays black."""
        self._limits, self._masked, self._random = limits, masked, random
        self._noise = np.empty(0, np.float32)

    def __call__(self, crops: Pixels) -> Pixels:
        count, limits, random = len(crops), self._limits, self._random
        if len(self._noise) < 4 * crops[0].size:
            self._noise = random.standard_normal(4 * crops[0].size, np.float32)
        moves, lights = self._moves(*crops.shape[:3]), self._lights(count)
        blurs = random.uniform(0, limits.blur_px, count) * (random.random(count) < 0.7)
        varied = np.empty_like(crops)
        for index, crop in enumerate(crops):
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

    def _either_way(self, limit: float, *shape: int) -> np.ndarray:
        return self._random.uniform(-limit, limit, shape)

    def _moves(self, count: int, height: int, width: int) -> np.ndarray:
        limits = self._limits
        turn = np.exp(self._either_way(limits.zoom, count) + 1j * np.radians(self._either_way(limits.turn_deg, count)))
        linear = np.stack([turn.real, -turn.imag, turn.imag, turn.real], axis=1).reshape(count, 2, 2)
        if limits.flips:
            linear *= self._random.choice([-1, 1], (count, 1, 2))
        centre = (np.array([width, height]) - 1) / 2
        offset = centre * (1 + 2 * self._either_way(limits.shift, count, 2)) - linear @ centre
        return np.concatenate([linear, offset[:, :, None]], axis=2)

    def _lights(self, count: int) -> np.ndarray:
        limits = self._limits
        gain = np.exp(self._either_way(limits.brightness, count, 1) + self._either_way(limits.tint, count, 3))
        contrast, saturation = np.exp(self._either_way(limits.contrast, 2, count, 1, 1))
        mixing = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)
        return np.asarray(gain[:, :, None] * np.concatenate([mixing, _GREY * (1 - contrast).repeat(3, 1)], axis=2))

    def _retraced(self, crop: Pixels, move: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The item laid on some belt, and an outline traced on every second pixel, a little inside or outside it."""
        random, (height, width) = self._random, crop.shape[:2]
        core = cv2.erode(item_mask(crop), _CROSS, iterations=int(random.choice([0, 1, 1, 2])))
        belts = [(12, 12, 12), (255, 0, 0), (200, 90, 40), random.uniform(0, 255, 3)]
        belt = np.multiply(belts[random.choice(4, p=[0.45, 0.2, 0.25, 0.1])], random.uniform(0.6, 1)).tolist()
        laid = cv2.copyTo(crop, core, cv2.add(np.zeros_like(crop), (*belt, 0)))
        cover = cv2.resize(_moved(core, move), (width // 2, height // 2), interpolation=cv2.INTER_AREA)
        cover = cv2.resize(cv2.inRange(cover, random.uniform(60, 250), 255), (width, height))  # type: ignore[call-overload]
        return _moved(laid, move, border=cv2.BORDER_REPLICATE), cv2.compare(cover, random.uniform(100, 200), cv2.CMP_GT)  # type: ignore[call-overload]

    def _noisy(self, picture: np.ndarray) -> np.ndarray:
        start = self._random.integers(len(self._noise) - picture.size)
        noise = self._noise[start : start + picture.size].reshape(picture.shape)
        return cv2.addWeighted(picture, 1, noise, self._random.uniform(0, self._limits.noise), 0, dtype=cv2.CV_8U)


def item_mask(crop: np.ndarray) -> np.ndarray:
    return cv2.bitwise_not(cv2.inRange(crop, np.zeros(3), np.zeros(3)))


def _moved(
    picture: np.ndarray, move: np.ndarray, sampling: int = cv2.INTER_LINEAR, border: int = cv2.BORDER_CONSTANT
) -> np.ndarray:
    return cv2.warpAffine(picture, move, picture.shape[1::-1], flags=sampling, borderMode=border)
