"""Adding a lot's checked pictures to a teaching set."""

import hashlib
import json
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from sorter.errors import SorterError
from sorter.records.checking.answered import checked_item, read_vocabularies
from sorter.records.database import reading
from sorter.records.lots import find_lot
from sorter.teaching.sets.teaching_set import TeachingSet, product_folder
from sorter.vision.crop import CropSpec, filling_mm_per_px, without_rim

_UNLABELLED = "sides to label"


def teach_checked(data: Path, lot_name: str, folder: Path | None = None) -> tuple[Path, Counter[str]]:
    """Those of the lot's last product whose answer is a class of its model. Added again, they are relabelled.

    Without `folder`, they go where the screen's Review puts its pictures. Gives the folder, and the counts by class.
    """
    with reading(data) as database:
        lot = find_lot(database, lot_name)
        vocabularies = read_vocabularies(database, lot["id"])
        rows = database.execute(
            "SELECT i.*, s.product, s.crop, s.line_settings FROM sampled_items i JOIN setups s ON s.id = i.setup "
            "WHERE i.sample IN (SELECT id FROM samples WHERE lot = ?) AND name IS NOT NULL AND answer IS NOT NULL "
            "AND png IS NOT NULL ORDER BY s.id",
            (lot["id"],),
        ).fetchall()
    if not rows:
        raise SorterError(f"Lot {lot['name']!r} has no checked pictures. Check some with `sorter check`.")
    product = rows[-1]["product"]
    folder = folder or product_folder(data / "teaching", product)
    mm_per_px = json.loads(rows[-1]["line_settings"])["camera"]["mm_per_px"]
    teaching = TeachingSet.open(folder, mm_per_px, simulated=bool(lot["simulated"]))
    stem = hashlib.sha256(f"{lot['key']} {lot['started_at']}".encode()).hexdigest()[:8]
    taught: Counter[str] = Counter()
    for row in rows:
        vocabulary, name = vocabularies[row["setup"]], f"check-{stem}-{row['name']}"
        item = checked_item(row, vocabulary)
        label = vocabulary.class_of(row["answer"], item.scores) if vocabulary.classes else row["answer"]
        spec = CropSpec.model_validate_json(row["crop"])
        picture = np.asarray(cv2.imdecode(np.frombuffer(row["png"], np.uint8), cv2.IMREAD_COLOR), np.uint8)
        sides = np.split(picture, 2 if len(picture) == 2 * spec.height_px else 1)
        # A bad item may have a clean side, so each of its two waits for a label of its own.
        is_of_each_side = len(sides) == 1 or row["answer"] == vocabulary.sound
        for crop, own_name in zip(sides, (name, f"{name}-back"), strict=False):
            alone = without_rim(crop, spec.rim_px)
            if row["product"] == product and label == row["answer"] and alone.any():
                scale = spec.mm_per_px or filling_mm_per_px(item.item["area_mm2"], alone)
                teaching.add(label if is_of_each_side else None, alone, own_name, scale, crop)
                taught[label if is_of_each_side else _UNLABELLED] += 1
            else:
                for earlier in folder.glob(f"*/{own_name}.png"):
                    earlier.unlink()
    return folder, taught
