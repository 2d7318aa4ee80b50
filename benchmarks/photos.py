"""How other people's photos are counted: python benchmarks/photos.py DATA [beans grains pods awkward crops]

DATA holds the folders that docs/photos.md names. touching.py measures heaps, and altered copies of beans and pods.
"""

import json
import time
from collections import Counter

import numpy as np
from touching import COPIES, PODS_AREA, altered, count_found, is_one_item, run_chosen

from sorter.capture.pictures import list_pictures, read_picture
from sorter.errors import SorterError
from sorter.vision.photo.stills import find_largest, find_objects
from sorter.vision.shapes import centroids

GRAINS = {"barley-rice-1": "over 85", "barley-rice-2": "about 34", "buckwheat-barley-1": "over 68"}
AWKWARD = {
    "mottled-on-black.jpg": "24",
    "soft-shadow.png": "1",
    "twelve-bits-in-sixteen.png": "12",
    "phone-formats/IMG_1.jpg": "12",
    "phone-formats/IMG_2.HEIC": "12",
    "phone-formats/IMG_3.avif": "12",
    "nuts-on-rollers.jpg": "a message",
}
CROPS = ("peanut-kernels/train", "wheat/train", "corn/train", "green-coffee", "cherry-leaves/train")
CROPS_SAMPLED = 200


def described(path):
    try:
        found = find_objects(read_picture(path))
    except SorterError as error:
        return str(error)
    return f"{len(found.outlines)} items, {found.clump.sum()} clumps, {len(found.fines)} fines"


def beans(data):
    for folder in ("dark-beans", "beans-touching"):
        outlined = json.loads((data / folder / "outlines.json").read_text())
        for change in (COPIES[0], COPIES[4]):
            total = Counter()
            for name, objects in outlined.items():
                copy, matrix = altered(read_picture(data / folder / name), *change)
                total.update(count_found(copy, [each["points"] for each in objects], matrix))
            print(f"{folder}, zoom/turn/quality {change}: {dict(total)}")


def grains(data):
    for name, right in GRAINS.items():
        for side in ("front", "back"):
            print(f"{name}/{side} ({right}): {described(data / 'grains-two-sided' / name / side / '0.jpg')}")


def pods(data):
    print(f"pods-on-blue (1 each): {dict(Counter(map(described, list_pictures(data / 'pods-on-blue'))))}")
    found = find_objects(read_picture(data / "peanut-pods/pods-on-black.jpg"))
    (x_px, y_px), (rows, columns) = centroids(found.outlines)[0].T, PODS_AREA
    inside = (x_px > columns.start) & (x_px < columns.stop) & (y_px > rows.start) & (y_px < rows.stop)
    print(f"peanut-pods (22): {inside.sum()} items among the pods, {found.clump[inside].sum()} clumps")


def awkward(data):
    for name, right in AWKWARD.items():
        print(f"{name} ({right}): {described(data / 'awkward' / name)}")


def crops(data):
    for folder in CROPS:
        paths = sorted((data / folder).glob("*/*"))
        photos = [read_picture(paths[row]) for row in np.linspace(0, len(paths) - 1, CROPS_SAMPLED, dtype=int)]
        started_s = time.process_time()
        outlined = sum(bool(find_largest(photo)) for photo in photos)
        each_ms = 1000 * (time.process_time() - started_s) / len(photos)
        single = sum(map(is_one_item, photos))
        print(f"{folder}: of {len(photos)}, {outlined} outlined at {each_ms:.1f} ms each, {single} counted as one item")


if __name__ == "__main__":
    run_chosen(__doc__, beans, grains, pods, awkward, crops)
