import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from sorter.errors import SorterError
from sorter.teaching.sets.crop_size import CropRequest
from sorter.teaching.sets.dataset import load_dataset
from sorter.vision.crop import CropSpec
from tests.teaching.samples import BLUE, CROP, GREEN, RED, save, seed_photo, write_classes


def warning(dataset, words):
    [found] = [each for each in dataset.warnings if words in each]
    return found


def test_every_way_of_saving_a_photo_gives_the_same_crop(tmp_path):
    photo, folder = seed_photo(angle_deg=20), tmp_path / "完好"
    for name in ("a.png", "花生 1.BMP", "c.tif", "session 2/d.PNG"):
        save(photo, folder / name)
    save(photo, folder / "e.JPG", quality=98, subsampling=0)
    save(photo, folder / "f.webp", lossless=True)
    save(seed_photo(angle_deg=20, background=(255, 255, 255)), folder / "g.png")
    save(np.pad(photo, ((0, 31), (57, 0), (0, 0))), folder / "h.png")
    hidden = np.where(photo.any(axis=2, keepdims=True), photo, 77)
    Image.fromarray(np.dstack([hidden[..., ::-1], photo.any(axis=2) * np.uint8(255)])).save(folder / "i.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    save(np.rot90(photo), folder / "j.png", exif=exif)

    dataset = load_dataset(tmp_path, CROP, 0.25)

    assert dataset.classes == ("完好",)
    assert len(dataset) == 10
    differences = np.abs(dataset.crops.astype(int) - dataset.crops[0]).max(axis=3)
    assert (differences > 8).mean(axis=(1, 2)).max() < 0.06  # the rim takes some of a white background
    assert dataset.measurements["length_mm"] == pytest.approx(15.2, abs=0.4)


def test_grey_photos(tmp_path):
    (tmp_path / "a").mkdir()
    Image.fromarray(seed_photo(background=(250, 250, 250))[..., 0]).save(tmp_path / "a/grey.png")
    assert load_dataset(tmp_path, mm_per_px=0.25).measurements["width_mm"] == pytest.approx(8.2, abs=0.4)


def test_stray_and_damaged_files_are_left_out_and_named(tmp_path):
    write_classes(tmp_path, 3)
    save(seed_photo(50), tmp_path / "loose.png")
    save(seed_photo(51), tmp_path / "__MACOSX/sound/a.png")
    save(seed_photo(52), tmp_path / "sound/.ipynb_checkpoints/a.png")
    for name in ("sound/Thumbs.db", "sound/._1.png", "notes.txt", "mouldy/empty.jpg", "mouldy/phone.DNG"):
        (tmp_path / name).touch()
    (tmp_path / "sound/cut.png").write_bytes((tmp_path / "sound/sound_0.png").read_bytes()[:300])
    (tmp_path / "New folder").mkdir()

    dataset = load_dataset(tmp_path)

    assert dataset.card_fields()["data"]["pictures"] == {"mouldy": 3, "sound": 3}
    assert "mouldy/empty.jpg, sound/cut.png" in warning(dataset, "damaged")
    assert all(warning(dataset, name) for name in ("loose.png", "phone.DNG", "New folder"))
    assert dataset.crops[dataset.labels == 1][..., 1].sum() > 3 * dataset.crops[dataset.labels == 1][..., 2].sum()


def test_folders_that_differ_only_in_case_are_one_class(tmp_path):
    assert load_dataset(write_classes(tmp_path, 2, Sound=GREEN, sound=GREEN)).classes == ("Sound",)


def test_a_divided_folder_gives_the_side_that_is_meant(tmp_path):
    write_classes(tmp_path / "Train", 3)
    write_classes(tmp_path / "test", 2)
    assert len(load_dataset(tmp_path)) == 6
    assert len(load_dataset(tmp_path, side="test")) == 4


def test_classes_may_be_called_valid_and_test(tmp_path):
    assert load_dataset(write_classes(tmp_path, 2, valid=GREEN, test=RED)).classes == ("test", "valid")


def test_what_is_not_a_data_set_is_refused_with_the_cause(tmp_path):
    with pytest.raises(SorterError, match="no folder"):
        load_dataset(tmp_path / "missing")
    save(seed_photo(), tmp_path / "a.png")
    with pytest.raises(SorterError, match="no class folders"):
        load_dataset(tmp_path)
    (tmp_path / "a").mkdir()
    (tmp_path / "a/1.png").write_text("not a picture")
    with pytest.raises(SorterError, match="damaged"):
        load_dataset(tmp_path)
    with pytest.raises(SorterError, match="mm-per-px is nan"):
        load_dataset(tmp_path, mm_per_px=float("nan"))
    save(seed_photo(), tmp_path / os.fsdecode("花生".encode("gbk")) / "1.png")
    with pytest.raises(SorterError, match="not UTF-8"):
        load_dataset(tmp_path)


def test_too_many_crops_are_refused_before_any_is_read(tmp_path):
    (tmp_path / "a").mkdir()
    for number in range(2600):
        (tmp_path / f"a/{number}.png").touch()
    with pytest.raises(SorterError, match="GB"):
        load_dataset(tmp_path, CropSpec(width_px=1024, height_px=1024))


def test_the_crop_fits_the_largest_class_and_keeps_sizes_apart(tmp_path):
    for number in range(23):
        label, axes_px = ("large", (36, 18)) if number < 3 else ("small", (18, 9))
        save(seed_photo(number, background=BLUE, axes_px=axes_px), tmp_path / label / f"{number}.png")

    dataset = load_dataset(tmp_path, CropRequest(area_px=64 * 32), 0.2)

    assert (dataset.crop.width_px, dataset.crop.height_px) == (64, 32)
    lengths_px = dataset.crops.any(axis=(1, 3)).sum(axis=1)
    assert lengths_px[:3] * dataset.crop.mm_per_px == pytest.approx(14.6, abs=0.6)
    assert lengths_px[3:] * dataset.crop.mm_per_px == pytest.approx(7.4, abs=0.6)
    assert 52 < lengths_px.max() < 64

    unscaled = load_dataset(tmp_path)
    assert unscaled.crop.mm_per_px is None
    assert unscaled.card_fields()["typical_length_mm"] is None
    assert "--mm-per-px" in warning(unscaled, "differ in size")


def test_whole_pictures_keep_their_background(tmp_path):
    save(seed_photo(background=BLUE), tmp_path / "a/1.png")
    dataset = load_dataset(tmp_path, CropRequest(size_px=(24, 24), whole_picture=True))
    assert dataset.crops.shape == (1, 24, 24, 3)
    assert tuple(dataset.crops[0, 0, 0]) == BLUE


def test_a_photo_with_no_item_still_counts(tmp_path):
    save(np.full((9, 30, 3), 120, np.uint8), tmp_path / "a/blank.png")
    dataset = load_dataset(tmp_path)
    assert dataset.crops.max() == 120
    assert "blank.png" in warning(dataset, "Taken whole")


def test_duplicates_are_reported_even_when_saved_again(tmp_path):
    write_classes(tmp_path, 10)
    save(seed_photo(3), tmp_path / "mouldy/again.jpg", quality=92)
    shutil.copy(tmp_path / "sound/sound_5.png", tmp_path / "sound/z copy.png")

    dataset = load_dataset(tmp_path)

    assert "(1), so one label of each pair is wrong: sound/sound_3.png = mouldy/again.jpg" in warning(dataset, "across")
    assert warning(dataset, "within").endswith(": sound/z copy.png.")


def test_evaluating_teaching_and_comparing_need_no_train_extra():
    modules = ("evaluation.page", "evaluation.graders", "collecting.live", "evaluation.comparison", "sets.splits")
    code = "".join(f"import sorter.teaching.{name}\n" for name in modules) + "import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "timm", "sklearn", "onnx"} & set(loaded)
