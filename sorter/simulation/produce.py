"""The kinds of item that can be rendered, as sprites and as class folders to train on."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from sorter.errors import SorterError
from sorter.items import Pixels
from sorter.simulation.items import pods, seeds
from sorter.simulation.items.cutouts import load_cutouts
from sorter.simulation.items.sprite import Sprite

Draw = Callable[[str, np.random.Generator, float, float], tuple[Pixels, float]]

KINDS: dict[str, tuple[Draw, tuple[str, ...]]] = {
    "pods": (pods.draw_pod, pods.GRADES),
    "kernels": (seeds.draw_blanched_kernel, seeds.KERNEL_CLASSES),
    "red-kernels": (seeds.draw_red_kernel, seeds.KERNEL_CLASSES),
    "foreign": (seeds.draw_foreign, seeds.FOREIGN_CLASSES),
    "corn": (seeds.draw_corn, tuple(seeds.CORN_LENGTHS_MM)),
}


def render_sprites(
    kind: str,
    per_class: int = 20,
    seed: int = 0,
    mm_per_px: float = 0.14,
    labels: Sequence[str] | None = None,
    views: int = 1,
) -> list[Sprite]:
    """An item depends only on its class, seed and number. Its views are evenly spaced turns about its long axis."""
    if kind not in KINDS:
        raise SorterError(f"`{kind}` cannot be rendered. Choose from: {', '.join(KINDS)}.")
    draw, classes = KINDS[kind]
    sprites = []
    for label in labels or classes:
        if label not in classes:
            raise SorterError(f"Rendered {kind} have no class `{label}`. Choose from: {', '.join(classes)}.")
        for number in range(per_class):
            identity = [seed, zlib.crc32(label.encode()), number]
            drawn = [
                draw(label, np.random.default_rng(identity), mm_per_px, 2 * np.pi * v / views) for v in range(views)
            ]
            sprites.append(Sprite(tuple(image for image, _ in drawn), mm_per_px, label, drawn[0][1]))
    return sprites


def choose_sprites(kind_or_folder: str, photo_mm_per_px: float = 0.14, seed: int = 0) -> list[Sprite]:
    """Rendered items of a kind, or else cut-outs from the folder of that name."""
    if kind_or_folder.lower() in KINDS:
        return render_sprites(kind_or_folder.lower(), 30, seed)
    if not Path(kind_or_folder).is_dir():
        raise SorterError(f"There is no folder {kind_or_folder}. Give a folder of photos, or: {', '.join(KINDS)}.")
    return load_cutouts(Path(kind_or_folder), photo_mm_per_px, per_class=300, seed=seed)


def write_class_folders(
    sprites: Iterable[Sprite], folder: Path, seed: int = 0, background_bgr: tuple[int, int, int] = (14, 14, 14)
) -> None:
    """Writes `folder/<class>/<class>_<item>_<view>.png`, each turned at random on a plain, slightly noisy ground."""
    rng = np.random.default_rng(seed)
    for number, sprite in enumerate(sprites):
        (folder / sprite.label).mkdir(parents=True, exist_ok=True)
        for view, image in enumerate(sprite.views):
            rows, columns = image.shape[:2]
            side = int(np.hypot(rows, columns) * 1.1) + 8
            turn = cv2.getRotationMatrix2D((columns / 2, rows / 2), rng.uniform(0, 360), 1)
            turn[:, 2] += (side - columns) / 2, (side - rows) / 2
            item = cv2.warpAffine(cv2.cvtColor(image, cv2.COLOR_RGBA2mRGBA), turn, (side, side))
            picture = item[..., :3] + (1 - item[..., 3:] / 255) * background_bgr + rng.normal(0, 1.5, (side, side, 3))
            rgb = np.clip(picture[..., ::-1] + 0.5, 0, 255).astype(np.uint8)
            Image.fromarray(rgb).save(
                folder / sprite.label / f"{sprite.label}_{number:05}_{view}.png", compress_level=1
            )
