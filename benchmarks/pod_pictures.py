"""The pictures that `peanut-pods` is taught on: real shells and rendered ones, and what is not a pod.

A real pod is unwrapped into its shape and its shell. Each picture gives the shell a size and perhaps a deformity or
damage, which decide its grade, and then a light, a backdrop and a camera.
"""

import zlib
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from sorter.capture.pictures import list_pictures, read_picture
from sorter.config.product import FOREIGN
from sorter.items import Floats, Pixels
from sorter.simulation.items import pods
from sorter.simulation.items.body import STATIONS, Body, oval, ramp, wobble
from sorter.simulation.items.cutouts import cut_out
from sorter.simulation.produce import KINDS
from sorter.teaching.sets.teaching_set import MANIFEST_NAME, SetManifest
from sorter.vision.crop import CropSpec, cut_crops, item_mask
from sorter.vision.photo.stills import find_objects
from sorter.vision.scale import Scale
from sorter.vision.shapes import measure

SOURCES = ("black", "blue")  # of real pods; their pictures' names begin with these
MM_PER_PX = 0.28
LONGEST_MM = 52
PODS_ON_BLACK = np.s_[700:2750, 1050:2150]  # the photo also shows a chart, a marker and tools

_LENGTHS_MM = {"first": (37.8, 52), "second": (30.8, 36.2), "third": (19, 29.2), "fourth": (25, 48), "fifth": (24, 50)}
_REAL_A_GRADE, _RENDERED_A_GRADE, _FOREIGN_A_KIND = 1400, 700, 450
_FOREIGN_PHOTOS = {"blanched": "peanut-kernels/train", "coffee": "green-coffee", "corn": "corn/train"}
_PHOTOS_A_KIND = 300
_ACROSS = 64
_SHELL_BGR = np.array([105, 155, 190])
_BACKDROPS = ((14, 14, 14), (14, 14, 14), (200, 95, 40), (200, 95, 40), (235, 235, 235), (70, 130, 50), (70, 70, 70))

# Labelled by a model, from looking at the photos. Those on blue that may show one pod are one group.
_BLUE_GROUPS = ((0, 4, 6, 20, 24), (2, 8, 10, 18, 26), (12, 14, 16, 22, 30), (28, 38), (32,), (34,))
_MOULDY_ON_BLUE = (28, 38)
_ODD_ON_BLACK = {(352, 968): "fourth", (931, 612): "third"}  # by place: a stunted lobe, and a pod of one kernel


class RealPod(NamedTuple):
    group: str
    grade: str | None  # the only one that it can be given, if any
    shell: Pixels  # a row for each station, from edge to edge
    radius: Floats  # at each station, as a share of the length
    sway: Floats


def real_pods(data: Path) -> list[RealPod]:
    found = []
    photo = np.ascontiguousarray(read_picture(data / "peanut-pods" / "pods-on-black.jpg")[PODS_ON_BLACK])
    for number, (crop, centre) in enumerate(_cut_pods(photo)):
        odd = [grade for place, grade in _ODD_ON_BLACK.items() if np.hypot(*(centre - place)) < 60]
        found.append(_unwrapped(crop, f"black{number:02}", odd[0] if odd else None))
    for group, numbers in enumerate(_BLUE_GROUPS):
        for number in numbers:
            ((crop, _),) = _cut_pods(read_picture(data / "pods-on-blue" / f"{number:02}.jpg"))
            found.append(_unwrapped(crop, f"blue{group}", "fifth" if number in _MOULDY_ON_BLUE else None))
    return found


def _cut_pods(photo: Pixels) -> list[tuple[Pixels, Floats]]:
    outlines = find_objects(photo).outlines
    outlines = outlines.take(np.flatnonzero(measure(outlines, Scale(1)).width_mm > 40))
    shapes = measure(outlines, Scale(1))
    crops = cut_crops([photo] * len(outlines), outlines, shapes, Scale(1), CropSpec(width_px=240, height_px=200))
    return list(zip(crops, shapes.centre_px, strict=True))


def _unwrapped(crop: Pixels, group: str, grade: str | None) -> RealPod:
    inside = cv2.erode(item_mask(crop), np.ones((3, 3), np.uint8)) > 0  # the outermost pixels show the backdrop
    columns = np.flatnonzero(inside.any(axis=0))
    along = np.interp(STATIONS, (-1, 1), columns[[0, -1]])
    top = np.interp(along, columns, inside.argmax(axis=0)[columns])
    bottom = np.interp(along, columns, len(inside) - 1 - inside[::-1].argmax(axis=0)[columns])
    rows = np.linspace(top, bottom, _ACROSS, axis=1, dtype=np.float32)
    shell = cv2.remap(crop, along.astype(np.float32)[:, None].repeat(_ACROSS, 1), rows, cv2.INTER_LINEAR)
    middle, length_px = (top + bottom) / 2, np.ptp(columns)
    return RealPod(group, grade, shell, (bottom - top) / 2 / length_px, (middle - middle.mean()) / length_px)


def draw_real_pod(grade: str, real: Sequence[RealPod], rng: np.random.Generator) -> tuple[Pixels, str]:
    fitting = [pod for pod in real if pod.grade in (None, grade)]
    pod = fitting[rng.integers(len(fitting))]
    length_mm = rng.uniform(*((18, 27) if pod.grade == "third" else _LENGTHS_MM[grade]))
    if pod.grade != "third" and grade not in ("second", "third") and rng.random() < 0.25:  # giant varieties
        length_mm = rng.uniform(48, 68)
    radius, sway = _varied_shape(pod, rng, deformed=grade == "fourth" and pod.grade is None)
    body = Body(rng, MM_PER_PX, 0, length_mm, radius * length_mm, sway * length_mm)
    shell = cv2.GaussianBlur(pod.shell, (0, 0), 0.5)[:, :: rng.choice([-1, 1])]
    places = (body.across + 1) / 2 * (_ACROSS - 1), (body.along + 1) / 2 * (len(STATIONS) - 1)
    body.colour = cv2.remap(shell.astype(np.float32), *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    body.colour *= _SHELL_BGR / shell.mean(axis=(0, 1))  # damage is painted in the rendered pods' light
    if rng.random() < 0.3:  # soil
        body.paint((70, 105, 140), rng.uniform(0.1, 0.45) * ramp(body.noise(rng.uniform(1, 7)), 0, 2))
    if grade == "fifth" and pod.grade is None:
        (pods.damage_shell if rng.random() < 0.75 else _mould)(body)
    return np.dstack([body.colour, body.alpha * 255]).clip(0, 255).astype(np.uint8), pod.group


def _varied_shape(pod: RealPod, rng: np.random.Generator, deformed: bool) -> tuple[Floats, Floats]:
    width = 2 * pod.radius.max() * np.exp(rng.uniform(-0.17, 0.14))
    profile = pod.radius / pod.radius.max() * (1 + 0.025 * wobble(rng, 4))
    sway = pod.sway * rng.uniform(0.5, 1.1)
    if pod.grade is None and rng.random() < (0.4 if deformed else 0.15):
        profile, sway = pods.pod_shape(rng, deformed)
    elif deformed and (flaw := rng.integers(3)) == 0:
        sway = gaussian_filter1d(sway, 3) / 3 + rng.choice([-1, 1]) * rng.uniform(0.17, 0.28) * (STATIONS**2 - 0.4)
    elif deformed and flaw == 1:
        lobe = rng.uniform(0.35, 0.55)
        profile *= lobe + (1 - lobe) / (1 + np.exp(rng.choice([-12, 12]) * (STATIONS - rng.uniform(-0.1, 0.1))))
    elif deformed:
        pinch = np.exp(-(((STATIONS - rng.uniform(-0.25, 0.25)) / 0.24) ** 2))
        profile += pinch * (rng.uniform(0.25, 0.4) - profile)
    elif pod.grade is None and rng.random() < 0.2:  # varieties with little waist, and slim ones of three kernels
        profile += rng.uniform(0.3, 0.9) * (oval(3.5) - profile)
        width *= rng.uniform(0.75, 1)
    return profile / profile.max() * width / 2, sway


def _mould(body: Body) -> None:
    rng = body.rng
    near = ramp(body.distance_mm(rng.uniform(-0.7, 0.7), rng.uniform(-0.4, 0.4), 1.6), rng.uniform(10, 18), 3)
    specks = ramp(body.noise(rng.uniform(0.9, 2)) + 2 * near, 1.3, 1.9) * ramp(near, 0, 0.3)
    body.paint(np.array([32, 48, 62]) * rng.uniform(0.6, 1.2) + rng.normal(0, 4, 3), 0.9 * specks)


def _draw_foreign(kind: str, photos: dict[str, list[Pixels]], rng: np.random.Generator) -> Pixels:
    """Half are as large as pods, as they seem in a photo with no scale."""
    zoom = rng.uniform(0.8, 1.25) if rng.random() < 0.5 else rng.uniform(1.25, 3.6)
    if kind in photos:
        image = photos[kind][rng.integers(len(photos[kind]))]
        factor = zoom * rng.uniform(12, 18) / MM_PER_PX / max(image.shape)
        image = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        return _in_a_shells_colour(image, rng) if rng.random() < 0.2 else image
    draw, labels = KINDS["foreign" if kind in ("stone", "stick") else kind]
    image = draw(kind if kind in labels else labels[rng.integers(len(labels))], rng, MM_PER_PX / zoom, 0)[0]
    if kind in labels and rng.random() < 0.4:  # clods and straw have a shell's colour
        image = _in_a_shells_colour(image, rng)
    return cv2.resize(image, None, fx=rng.uniform(0.6, 1.2), fy=1) if rng.random() < 0.3 else image


def _in_a_shells_colour(image: Pixels, rng: np.random.Generator) -> Pixels:
    gains = _SHELL_BGR * rng.uniform(0.6, 1.1) / cv2.mean(image, image[..., 3].copy())[:3]
    return np.dstack([(image[..., :3] * gains).clip(0, 255).astype(np.uint8), image[..., 3]])


def _in_another_light(image: Pixels, rng: np.random.Generator, strength: float) -> Pixels:
    """Other varieties, washing, roasting, lamps and cameras: from grey-white to brown, flat or harsh."""
    colour = image[..., :3].astype(np.float32) + 1
    mean = np.array(cv2.mean(colour, (image[..., 3] > 127).view(np.uint8))[:3])
    level = np.log(mean).mean()
    tint = (np.log(mean) - level) * (1 + strength * rng.uniform(-0.7, 0.6))
    tint += strength * (rng.normal(0, 0.025, 3) + rng.uniform(-0.05, 0.12) * np.array([0, 1, -0.5]))
    wanted = np.exp(level + strength * rng.uniform(-0.5, 0.38) + tint)
    colour = wanted * (colour / mean) ** np.exp(strength * rng.uniform(-0.75, 0.4))
    colour *= 1 + strength * cv2.resize(rng.normal(0, 0.12, (2, 2)), image.shape[1::-1])[..., None]
    return np.dstack([colour.clip(0, 255).astype(np.uint8), image[..., 3]])


def _photographed(image: Pixels, rng: np.random.Generator) -> Pixels:
    rows, columns = image.shape[:2]
    side = int(np.hypot(rows, columns) * 1.1) + 12
    turn = cv2.getRotationMatrix2D((columns / 2, rows / 2), rng.uniform(0, 360), 1)
    turn[:, 2] += (side - columns) / 2, (side - rows) / 2
    item = cv2.warpAffine(cv2.cvtColor(image, cv2.COLOR_RGBA2mRGBA), turn, (side, side)).astype(np.float32)
    cover = item[..., 3:] / 255
    backdrop = np.array(_BACKDROPS[rng.integers(len(_BACKDROPS))], np.float32) * rng.uniform(0.8, 1.08)
    picture = cv2.GaussianBlur(item[..., :3] + (1 - cover) * backdrop, (0, 0), rng.uniform(0.2, 1))
    # The outline is kept as alpha, up to a pixel or two off, as a segmenter would leave it.
    outline = cv2.GaussianBlur(cover, (0, 0), 1.2) > rng.uniform(0.15, 0.7)
    return np.dstack([picture.clip(0, 255).astype(np.uint8), outline * np.uint8(255)])


def _write_some(job: tuple[str, str, range], real: list[RealPod], photos: dict[str, list[Pixels]], out: Path) -> None:
    label, kind, numbers = job
    cv2.setNumThreads(0)
    for number in numbers:
        rng = np.random.default_rng([zlib.crc32(f"{label} {kind}".encode()), number])
        group = f"{kind}{number % 40}"
        if kind == "real":
            image, group = draw_real_pod(label, real, rng)
        elif kind == "rendered":
            image = pods.draw_pod(label, rng, MM_PER_PX, 0)[0]
        else:
            image = _draw_foreign(kind, photos, rng)
        strength = 1 if kind == "real" else rng.choice([0.2, 1])
        picture = _photographed(_in_another_light(image, rng, strength), rng)
        cv2.imwrite(str(out / label / f"{group}_{number:04}.png"), picture)


def _cut_outs(folder: Path) -> list[Pixels]:
    paths = [path for each in sorted(folder.iterdir()) for path in list_pictures(each)]
    sprites = [cut_out(path, 1, FOREIGN) for path in paths[:: max(len(paths) // _PHOTOS_A_KIND, 1)]]
    return [sprite.image for sprite in sprites if sprite]


def write_set(data: Path, out: Path, share: float = 1) -> None:
    """Class folders, whose file names keep each real pod on one side of a split."""
    photos = {kind: _cut_outs(data / folder) for kind, folder in _FOREIGN_PHOTOS.items()}
    counts = {(FOREIGN, kind): _FOREIGN_A_KIND for kind in ("stone", "stick", "kernels", "red-kernels", *photos)}
    for grade in pods.GRADES:
        counts |= {(grade, "real"): _REAL_A_GRADE, (grade, "rendered"): _RENDERED_A_GRADE}
    for label, _ in counts:
        (out / label).mkdir(parents=True, exist_ok=True)
    (out / MANIFEST_NAME).write_text(SetManifest(mm_per_px=MM_PER_PX).model_dump_json())
    jobs = [(*key, range(half, int(count * share), 2)) for key, count in counts.items() for half in (0, 1)]
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(_write_some, real=real_pods(data), photos=photos, out=out), jobs))
