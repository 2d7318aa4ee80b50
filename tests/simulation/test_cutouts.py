import cv2
import numpy as np
import pytest

from sorter.errors import SorterError
from sorter.simulation.items.cutouts import load_cutouts

TAN = (120, 170, 210)


def write_photo(path, ground, scale=1):
    """An ellipse of 8 x 16 mm at 0.2 mm a pixel, its edge blended with the ground as a lens would."""
    cover = np.zeros((120 * scale, 70 * scale), np.uint8)
    cv2.ellipse(cover, (35 * scale, 60 * scale), (20 * scale, 40 * scale), 0, 0, 360, 255, -1)
    cover = cv2.GaussianBlur(cover, (0, 0), 0.7)[..., None] / 255
    picture = cover * (*TAN, 255)[: len(ground)] + (1 - cover) * ground
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, picture.round().astype(np.uint8))[1].tobytes())


@pytest.mark.parametrize("ground", [(255, 0, 0), (0, 0, 0), (255, 255, 255), (40, 200, 30), (0, 0, 0, 0)])
def test_an_item_keeps_its_size_and_none_of_the_ground(tmp_path, ground):
    write_photo(tmp_path / "花生" / "one.PNG", ground)
    (sprite,) = load_cutouts(tmp_path, mm_per_px=0.2)
    assert sprite.label == "花生"
    assert sprite.size_mm == pytest.approx((16.2, 8.2), abs=0.5)
    colours = sprite.image[sprite.image[..., 3] > 0][:, :3].astype(float)
    assert np.abs(colours / colours[:, 2:] - np.divide(TAN, TAN[2])).max() < 0.03


def test_a_large_photo_keeps_its_physical_size(tmp_path):
    write_photo(tmp_path / "big.jpg", (0, 0, 0), scale=10)
    assert load_cutouts(tmp_path, mm_per_px=0.02)[0].size_mm == pytest.approx((16, 8), abs=0.3)


def test_stray_files_and_empty_photos_are_passed_over(tmp_path):
    for name in ("sound/a.png", "sound/b.jpg", "mouldy/a.png", "overview.png", ".thumbnails/a.png"):
        write_photo(tmp_path / name, (255, 0, 0))
    for name in ("sound/._a.png", "sound/Thumbs.db", "notes.txt"):
        (tmp_path / name).write_text("not a picture")
    cv2.imwrite(str(tmp_path / "sound/empty.png"), np.zeros((50, 50, 3), np.uint8))
    assert [sprite.label for sprite in load_cutouts(tmp_path)] == ["mouldy", "sound", "sound"]


def test_what_cannot_be_used_is_named(tmp_path):
    with pytest.raises(SorterError, match="no folder"):
        load_cutouts(tmp_path / "absent")
    with pytest.raises(SorterError, match="No item was found"):
        load_cutouts(tmp_path)
    (tmp_path / "broken.png").write_bytes(b"\x89PNG")
    with pytest.raises(SorterError, match=r"broken\.png"):
        load_cutouts(tmp_path)


def test_real_kernels_are_all_cut_out(shared_data):
    sprites = load_cutouts(shared_data / "peanut-kernels" / "test", per_class=8)
    assert len(sprites) == 64
    assert 15 < np.median([sprite.size_mm[0] for sprite in sprites]) < 20
