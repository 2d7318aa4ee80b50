"""The names at the top of the package, and the manual's examples of them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image

import sorter
from tests.cli.test_grade import GREEN, RED, SEEDS, product
from tests.cli.test_grade_lab import BEANS, save, with_coin
from tests.cli.test_replay import LINE
from tests.drawn import BY_SIZE, film, stream
from tests.vision.photographed import photograph

ROOT = Path(__file__).parents[1]
REPORT = """
import json
lengths = seeds["length_mm"]
found = [sorter.__file__, lengths.mean(), str(lengths.dtype), lot.summary[-1]["thousand_kernel_g"]]
print(json.dumps([*found, tray.grades, len(belt.items), [item["outcome"] for item in sorted_belt.items]]))
"""


def run(*arguments, cwd, path=""):
    command, settings = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": str(path)}
    done = subprocess.run(command, cwd=cwd, env=settings, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write_belt(folder):
    writer = cv2.VideoWriter(str(folder / "belt.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 80, (320, 300))
    for frame in film(stream()):
        writer.write(frame.image)
    writer.release()
    (folder / "line.yaml").write_text(yaml.dump(LINE))
    (folder / "product.yaml").write_text(yaml.dump(BY_SIZE))


def test_the_manuals_examples_run_from_a_wheel_outside_the_checkout(tmp_path):
    run("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    site = tmp_path / "site"
    install = "install", "--no-deps", "--no-index", "--no-compile", "--target", site
    run("-m", "pip", *install, *tmp_path.glob("*.whl"), cwd=tmp_path)
    for name in ("a", "b"):
        save(tmp_path / f"lot-7/{name}.png", with_coin(BEANS))
    cv2.imwrite(str(tmp_path / "tray.jpg"), photograph(SEEDS))
    write_belt(tmp_path)
    manual = "".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md")))
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    *_, problem, report = run("-c", "\n".join([*examples, REPORT]), cwd=tmp_path, path=site).splitlines()

    source, *found = json.loads(report)
    assert Path(source).is_relative_to(site) and (site / "sorter/py.typed").exists()
    assert found == [pytest.approx(15, rel=0.02), "float64", 775, {"large": 1, "small": 1}, 20, ["ejected"] * 20]
    assert problem.startswith("No coin was found") and "Screen fractions" in (tmp_path / "summary.html").read_text()


def test_importing_loads_no_library(tmp_path):
    program = "import sys; before = set(sys.modules); import sorter; print(*set(sys.modules) - before)"
    loaded = {name.partition(".")[0] for name in run("-c", program, cwd=tmp_path, path=ROOT).split()}
    assert loaded - sys.stdlib_module_names == {"sorter"}


def test_every_form_of_a_picture_gives_the_same_rows(tmp_path):
    bgr = photograph(SEEDS, colours=(RED, GREEN))
    rgb, path = bgr[..., ::-1], save(tmp_path / "a.png", bgr)
    forms = [path, rgb, rgb / 255, Image.open(path), np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])]
    results = sorter.grade(forms, product=product(tmp_path), mm_per_px=0.25)
    rows = [item | {"file": ""} for item in results.items]
    assert rows == rows[:2] * 5 and [row["grade"] for row in rows[:2]] == ["red", "green"]
    assert [photo["file"] for photo in results.photos[:2]] == [str(path), "picture 2"]
    assert [item["lab_a"] for item in sorter.grade(np.stack([bgr]), bgr=True).items] == [
        row["lab_a"] for row in rows[:2]
    ]
    assert len(sorter.grade(bgr[..., 1] // 2 + bgr[..., 2] // 2).items) == 2


def test_rows_have_the_keys_that_their_types_declare(tmp_path):
    write_belt(tmp_path)
    photos = sorter.grade(photograph(SEEDS, colours=(RED, GREEN)), product=product(tmp_path), mm_per_px=0.25)
    (tmp_path / "product.yaml").write_text(yaml.dump(BY_SIZE))
    belt = sorter.replay(tmp_path / "belt.avi", line=tmp_path / "line.yaml", product=tmp_path / "product.yaml")
    kinds = {sorter.PhotoItem: photos.items, sorter.PhotoRow: photos.photos, sorter.ReplayItem: belt.items}
    for kind, rows in kinds.items():
        assert kind.__required_keys__ <= set(rows[0]) <= set(kind.__annotations__)
        assert {type(value) for value in rows[0].values()} <= {str, int, float, bool, type(None)}


def test_a_photo_that_fails_warns_and_all_failing_raises(tmp_path):
    with pytest.warns(sorter.SorterWarning) as warned:
        results = sorter.grade([tmp_path / "gone.png", photograph(SEEDS)])
    assert "gone.png" in str(warned[0].message) and [photo["count"] for photo in results.photos] == [0, 2]
    with pytest.raises(sorter.SorterError, match="no picture"):
        sorter.grade(tmp_path / "gone.png")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (None, "NoneType"),
        ([], "no photos"),
        (np.zeros((3, 50, 50), np.uint8), "shape"),
        (np.full((9, 9), 200.0), "0 to 1"),
    ],
)
def test_what_is_no_picture_is_refused(given, message):
    with pytest.raises(sorter.SorterError, match=message):
        sorter.grade(given)
