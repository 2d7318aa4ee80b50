"""Small crops of the pictures in play, kept from page to page so that each is cut once."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from sorter.config.stored import stored_arrays, write_atomically
from sorter.errors import SorterError
from sorter.items import Pixels
from sorter.teaching.labelling.pool import Pool
from sorter.teaching.sets.class_folders import ClassFolders
from sorter.teaching.sets.crop_size import CropRequest
from sorter.teaching.sets.crops import crop_photos
from sorter.teaching.sets.dataset import survey_crop
from sorter.vision.crop import CropSpec

_VERSION = 1
QUICK_AREA_PX = 72 * 48  # a network learns twice as fast from these as from the line's
_REQUEST = CropRequest(area_px=QUICK_AREA_PX, backdrop_reference=True)


def stored_crops(pool: Pool, paths: Sequence[Path]) -> tuple[CropSpec, list[Path], Pixels]:
    """The pictures that can be read, and their crops. The first call settles the crops' size."""
    store = pool.work_folder / "crops.npz"
    spec, known = None, {}
    with suppress(SorterError), stored_arrays(store, _VERSION, "") as stored:  # what is lost is cut again
        known = dict(zip(stored["keys"].tolist(), stored["crops"], strict=True))
        spec = CropSpec.model_validate_json(str(stored["spec"]))
    if spec is None:
        spec, known = survey_crop(ClassFolders(pool.folder, {"": list(paths)}, []), _REQUEST, pool.mm_per_px), {}
    keys = {}
    for path in paths:
        with suppress(FileNotFoundError):  # answered meanwhile
            status = path.stat()
            keys[path] = f"{path.name}/{status.st_size}/{status.st_mtime_ns}"
    new = [path for path, key in keys.items() if key not in known]
    count_before = len(known)
    for part in crop_photos(new, spec, pool.mm_per_px or 1):
        known.update({keys[new[row]]: crop for row, crop in zip(part.rows, part.crops, strict=True)})
    readable = {path: key for path, key in keys.items() if key in known}
    if not readable:
        raise SorterError(f"The pictures in {pool.folder} are damaged. Add them again.")
    crops = np.stack([known[key] for key in readable.values()])
    if len(known) > count_before:
        content = io.BytesIO()
        np.savez(content, version=_VERSION, spec=spec.model_dump_json(), keys=list(readable.values()), crops=crops)
        write_atomically(store, content.getvalue())
    return spec, list(readable), crops
