"""What `sorter grade` makes of real pods and of foreign matter: python benchmarks/real_pods.py DATA [MODEL.onnx...]

Pods say something only of a model that was trained without them: see `--without` in shipped_models.py. No foreign
picture here is trained on, and nothing like wheat is.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import cv2
from pod_pictures import PODS_ON_BLACK

from sorter.capture.pictures import list_pictures, read_picture
from sorter.config.product import FOREIGN, load_product
from sorter.grading.grader import Grader
from sorter.photos.grading import PhotoGrader
from sorter.photos.survey import Search
from sorter.simulation.items.pods import GRADES
from sorter.simulation.produce import render_sprites, write_class_folders

_RENDERED_MM_PER_PX, _SEED = 0.28, 77
_PHOTOS_A_KIND = 100
_LEAST_POD_PX = 40  # of width; the photo on black has crumbs too


def photos_and_scales(data: Path, folder: Path) -> dict[str, tuple[list[Path], float]]:
    """The real photos' scales are assumed."""
    cv2.imwrite(str(folder / "black.png"), read_picture(data / "peanut-pods" / "pods-on-black.jpg")[PODS_ON_BLACK])
    found = {
        "pods on black": ([folder / "black.png"], 0.18),
        "pods on blue": (list_pictures(data / "pods-on-blue"), 0.17),
    }
    for kind, each in (("pods", 20), ("foreign", 50), ("red-kernels", 20)):
        write_class_folders(render_sprites(kind, each, _SEED, _RENDERED_MM_PER_PX), folder / kind)
        found[f"rendered {kind}"] = sorted((folder / kind).glob("*/*.png")), _RENDERED_MM_PER_PX
    for name, mm_per_px in (("peanut-kernels", 0.14), ("corn", 0.06), ("wheat", 0.06)):
        paths = [path for each in sorted((data / name / "test").iterdir()) for path in list_pictures(each)]
        found[name] = paths[:: len(paths) // _PHOTOS_A_KIND], mm_per_px
    return found


def grades_of(grader: Grader, paths: list[Path], mm_per_px: float | None) -> Counter[str]:
    items = [item for photo in PhotoGrader(grader, Search(mm_per_px)).grade_all(paths) for item in photo.items]
    return Counter(item["grade"] for item in items if len(paths) > 1 or item["width_px"] > _LEAST_POD_PX)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*")
    arguments = parser.parse_args()
    product = load_product("peanut-pods")
    with tempfile.TemporaryDirectory() as folder:
        sets = photos_and_scales(arguments.data, Path(folder))
        for model in arguments.models or [product.model]:
            grader = Grader.load(product.model_copy(update={"model": model}))
            print(model)
            for name, (paths, scale) in sets.items():
                for mm_per_px in (scale, None):
                    grades = grades_of(grader, paths, mm_per_px)
                    counts = f"{sum(grades[grade] for grade in GRADES)} pods and {grades[FOREIGN]} foreign"
                    print(f"  {name}, scale {mm_per_px}: {counts} of {grades.total()}; {dict(grades)}", flush=True)


if __name__ == "__main__":
    main()
