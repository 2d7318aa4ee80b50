"""Sprites cut from photos of single items on a plain or transparent background."""

from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from sorter.capture.pictures import list_pictures, read_picture
from sorter.errors import SorterError
from sorter.items import Flags, Pixels
from sorter.simulation.items.sprite import Sprite

MAX_SIDE_PX = 512  # larger photos are reduced first
_MIN_AREA_PX = 30
_RIM_PX = 3  # how far into an item the background's colour may have bled
_LEAST_CONTRAST = 24
_NECK_SHARE = 0.3  # of an item's greatest width
_VIVID = 100  # between a colour's strongest and weakest channel


def load_cutouts(folder: Path, mm_per_px: float = 0.14, per_class: int | None = None, seed: int = 0) -> list[Sprite]:
    """From `folder/<class>/<image>`, or a flat folder, whose name is then the class. Other files are passed over."""
    if not folder.is_dir():
        raise SorterError(f"There is no folder {folder}. Give a folder of photos, with a subfolder for each class.")
    classes = [path for path in sorted(folder.iterdir()) if path.is_dir() and not path.name.startswith(".")]
    photos = {parent: paths for parent in classes if (paths := list_pictures(parent))} or {
        folder: list_pictures(folder)
    }
    rng = np.random.default_rng(seed)
    sprites = [
        sprite
        for parent, paths in photos.items()
        for index in sorted(rng.permutation(len(paths))[:per_class])
        if (sprite := cut_out(paths[index], mm_per_px, parent.absolute().name))
    ]
    if not sprites:
        raise SorterError(f"No item was found in {folder}. It needs photos of one item each, on a plain background.")
    return sprites


def cut_out(path: Path, mm_per_px: float, label: str) -> Sprite | None:
    photo = read_picture(path, keep_alpha=True)
    shrink = min(MAX_SIDE_PX / max(photo.shape), 1)
    photo = np.asarray(cv2.resize(photo, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), np.uint8)
    transparent = photo.shape[2] == 4 and photo[..., 3].min() == 0
    image = np.pad(photo, ((2, 2), (2, 2), (0, 0)))
    found = image[..., 3] > 127 if transparent else np.pad(_differs_from_ground(photo[..., :3]), 2)
    outlines, _ = cv2.findContours(found.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline = max(outlines, key=cv2.contourArea, default=None)
    if outline is None or cv2.contourArea(outline) < _MIN_AREA_PX:
        return None
    solid = np.zeros(found.shape, np.uint8)
    cv2.drawContours(solid, [outline], 0, 255, cv2.FILLED)
    if _shows_two(solid):
        return None
    left, top, width, height = cv2.boundingRect(outline)
    box = np.s_[top - 2 : top + height + 2, left - 2 : left + width + 2]
    colour = _without_fringe(image[box][..., :3], solid[box] > 0, 1 if transparent else _RIM_PX)
    cut = np.dstack([colour, cv2.GaussianBlur(solid[box], (3, 3), 0.6)])
    return Sprite((cut,), mm_per_px / shrink, label)


def _shows_two(solid: Pixels) -> bool:
    """Two bodies that barely touch would enter the truth as one item. A pod's waist is much wider."""
    depth = cv2.distanceTransform(solid, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    bodies, count = ndimage.label(depth > _NECK_SHARE * depth.max())
    return sum(depth[bodies == body].max() > 2 * _NECK_SHARE * depth.max() for body in range(1, count + 1)) > 1


def _differs_from_ground(image: Pixels) -> Flags:
    border = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    corners = image[[0, 0, -1, -1], [0, -1, 0, -1]]
    # The item may fill most of a tight crop's border, but not its corners.
    near_corners = np.abs(border - np.median(corners, axis=0)).max(axis=1)
    plain = border[near_corners <= np.quantile(near_corners, 0.25) + _LEAST_CONTRAST]
    ground = np.median(plain, axis=0)
    distance = np.abs(image - ground).max(axis=2)
    noise = np.median(np.abs(plain - ground).max(axis=1))
    differs = distance > max(_LEAST_CONTRAST, 4 * noise)
    if np.ptp(ground) > _VIVID:  # then whatever has the ground's hue, however dark, is ground or a shadow on it
        to_grey = np.arccos(ground.sum() / np.sqrt(3) / np.linalg.norm(ground))
        differs &= image @ ground < np.cos(0.6 * to_grey) * np.linalg.norm(image, axis=2) * np.linalg.norm(ground)
    return np.asarray(ndimage.binary_opening(differs))


def _without_fringe(colour: Pixels, solid: Flags, rim_px: int) -> Pixels:
    """The rim and all outside it take the hue of the nearest pixel further in, at no more than its brightness."""
    depth = ndimage.distance_transform_edt(solid)
    core = depth > min(rim_px, depth.max() / 3)
    rows, columns = ndimage.distance_transform_edt(~core, return_distances=False, return_indices=True)
    inner = colour[rows, columns].astype(np.float32)
    shade = np.clip(np.median((colour + 1.0) / (inner + 1), axis=2, keepdims=True), 0.7, 1)
    return np.asarray(inner * shade + 0.5, np.uint8)
