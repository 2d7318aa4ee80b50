"""Rendered photos of the kinds that other people take, each with its items' outlines."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from tests.vision.photographed import CREAM, ellipses


class Shot(NamedTuple):
    photo: np.ndarray
    items: list  # of (x, y, length, width, degrees)


def noise(random, shape, grain_px):
    """With a spread of one."""
    field = cv2.GaussianBlur(random.standard_normal(shape[:2], np.float32), (0, 0), grain_px)
    return field[..., None] / field.std()


def blurred(cover, blur_px, shift_px=0):
    return cv2.GaussianBlur(np.roll(cover, (shift_px, shift_px), (0, 1)), (0, 0), blur_px)[..., None]


def lay(picture, colour, cover):
    picture += (np.float32(colour) - picture) * cover


def taken(picture, random, grain=1.5):
    """With a sensor's noise, as a JPEG."""
    noisy = picture + grain * random.standard_normal((*picture.shape[:2], 1), np.float32)
    return cv2.imdecode(cv2.imencode(".jpg", noisy.clip(0, 255).astype(np.uint8))[1], cv2.IMREAD_COLOR)


def rows_of(random, columns, rows, pitch_px, length_px, width_px):
    places = [(pitch_px * (column + 0.8), pitch_px * (row + 0.8)) for row in range(rows) for column in range(columns)]
    sizes = random.uniform(0.9, 1.1, len(places))
    return [
        (*at, length_px * size, width_px * size, random.uniform(0, 180)) for at, size in zip(places, sizes, strict=True)
    ]


def dark_beans(seed, table=(52, 52, 52)):
    """Domed, creased and hardly unlike the table; four lie side by side, and a bright coin near by."""
    random, size = np.random.default_rng(seed), (480, 360)
    beans = rows_of(random, 4, 2, 70, 40, 29) + [(70 + 28.5 * number, 260, 40, 29, 90) for number in range(4)]
    picture = np.float32(table) + 1.5 * noise(random, size[::-1], 1)
    picture *= 1 - 0.45 * blurred(ellipses(size, beans), 3, 1)
    for x, y, length, width, degrees in beans:
        cover = ellipses(size, [(x, y, length, width, degrees)])
        dome = 0.3 + 0.9 * blurred(cover, 4) ** 3
        crease = 1 - 0.7 * ellipses(size, [(x, y, 1.05 * length, 3.5, degrees)]) * random.integers(2)
        lay(picture, np.float32((38, 48, 62)) * random.uniform(0.75, 1.2) * dome * crease, cover)
    coin = (390, 250, 80, 80, 0)
    lay(picture, (225, 240, 240), ellipses(size, [coin]))
    return Shot(taken(picture, random), [*beans, coin])


def line_scan(seed, columns=8, rows=3, field=(250, 60, 25), strip_px=6):
    """A lit field that fades into dark margins, with a dark strip on top, and streaks from dust on the sensor."""
    random, size = np.random.default_rng(seed), (1000, 260)
    grains = [(x + 300, y + 15, *rest) for x, y, *rest in rows_of(random, columns, rows, 55, 30, 11)]
    light = np.ones(size[0], np.float32)
    light[:90] = light[-70:] = 0.04
    light = cv2.GaussianBlur(light[None], (0, 0), 14)[0]
    for x in (344, 405, 200):
        light *= 1 - 0.13 * np.exp(-(((np.arange(size[0]) - x) / 3) ** 2))
    picture = np.ones((size[1], 1, 1), np.float32) * light[:, None] * np.float32(field)
    lay(picture, (110, 190, 215), ellipses(size, grains))
    picture[:strip_px] *= 0.1
    return Shot(taken(picture, random), grains)


def sheet_on_table(seed, sheet=(235, 235, 235), table=(40, 70, 110), turn_deg=4, sheet_px=(360, 270)):
    random, size = np.random.default_rng(seed), (480, 360)
    seeds = [(x + 80, y + 70, *rest) for x, y, *rest in rows_of(random, 4, 3, 60, 36, 20)]
    picture = np.float32(table) + 5 * noise(random, size[::-1], 2)
    corners = cv2.boxPoints(((230, 180), sheet_px, turn_deg)).astype(np.int32)
    cv2.fillConvexPoly(picture, corners, sheet)
    lay(picture, (60, 120, 160), ellipses(size, seeds))
    return Shot(taken(picture, random), seeds)


def bent_pod(seed, bend_deg=45, waist=0.65):
    """On a blue tray with glare, grain and stains. The item is given as the pod's whole extent, roughly."""
    random, size = np.random.default_rng(seed), (360, 400)
    picture = np.float32((190, 105, 40)) + 14 * blurred(ellipses(size, [(220, 300, 160, 90, 90)]), 25)
    picture += 2.5 * noise(random, picture.shape, 1)
    for _ in range(6):
        stain = (random.uniform(20, 340), random.uniform(15, 70), *random.uniform(6, 20, 2), random.uniform(0, 180))
        lay(picture, (120, 110, 70), 0.5 * blurred(ellipses(size, [stain]), 1.5))
    turn_deg, discs = random.uniform(0, 360), []
    for along in np.linspace(-1, 1, 41):
        offset = 55 * along * np.exp(1j * np.radians(turn_deg + np.sign(along) * bend_deg / 2))
        width_px = 60 * (1 - (1 - waist) * np.exp(-((along / 0.45) ** 2)))
        discs.append((180 + offset.real, 220 + offset.imag, width_px, width_px, 0))
    cover = ellipses(size, discs)
    picture *= 1 - 0.35 * blurred(cover, 5, 4)
    lay(picture, np.float32((150, 205, 200)) + 8 * noise(random, picture.shape, 1.5), cover)
    return Shot(taken(picture, random), [(*np.mean(discs, axis=0)[:2], 170, 60, turn_deg)])


def mottled(seed, ground=(22, 22, 22), patches=(30, 32, 44), share=0.45, zoom=1):
    random, size = np.random.default_rng(seed), (int(460 * zoom), int(300 * zoom))
    kernels = rows_of(random, 5, 3, 80 * zoom, 58 * zoom, 36 * zoom)
    picture = np.full((*size[::-1], 3), ground, np.float32)
    pattern = noise(random, picture.shape, 5 * zoom)
    dark = blurred((pattern < np.quantile(pattern, share)).astype(np.float32), 0.7)
    lay(picture, dark * patches + (1 - dark) * CREAM, ellipses(size, kernels))
    return Shot(taken(picture, random), kernels)


def soft_shadow(seed, paper=(245, 248, 250), depth=0.4, length_px=170):
    """A close photo of a pale bean, whose shadow is wide and takes some of its colour."""
    random, size = np.random.default_rng(seed), (300, 300)
    bean = (135, 135, length_px, 0.6 * length_px, random.uniform(0, 180))
    cover = ellipses(size, [bean])
    picture = np.float32(paper) * (
        1 - depth * np.float32((1.1, 1, 0.9)) * blurred(cover, length_px / 10, length_px // 7)
    )
    lay(picture, np.float32((135, 165, 190)) + 7 * noise(random, picture.shape, 2), cover)
    return Shot(taken(picture, random), [bean])


def machine_parts(random, size):
    picture = np.zeros((*size[::-1], 3), np.float32)
    edges = [0, *np.sort(random.integers(20, size[0] - 20, 8)), size[0]]
    for left, right in pairwise(edges):
        shine = 0.5 + 0.5 * np.sin(np.linspace(0, np.pi, right - left))[:, None]
        picture[:, left:right] = shine * random.uniform(30, 230, 3)
    picture[: size[1] // 12] = 25
    return picture + 4 * noise(random, picture.shape, 2)


def checked_cloth(random, size):
    down, across = np.indices(size[::-1]) // random.integers(14, 40) % 2
    return np.float32((235, 235, 235)) - (down + across)[..., None] * np.float32((90, 90, 15))


def wood(random, size):
    fibres = cv2.resize(noise(random, (size[1], size[0] // 25), 2), size)[..., None]
    return np.float32((70, 115, 160)) * (1 - 0.4 * (fibres - 0.3).clip(0, 1))


def on_clutter(seed, ground):
    random, size = np.random.default_rng(seed), (480, 360)
    nuts = rows_of(random, 3, 2, 120, 50, 32)
    picture = ground(random, size).astype(np.float32)
    lay(picture, CREAM, ellipses(size, nuts))
    return Shot(taken(picture, random), nuts)
