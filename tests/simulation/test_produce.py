import cv2
import numpy as np
import pytest

from sorter.errors import SorterError
from sorter.simulation.produce import KINDS, render_sprites, write_class_folders


@pytest.mark.parametrize("kind", KINDS)
def test_every_item_is_one_whole_piece(kind):
    for sprite in render_sprites(kind, per_class=5, mm_per_px=0.28):
        alpha = sprite.image[..., 3]
        assert cv2.connectedComponents((alpha > 127).astype(np.uint8))[0] == 2
        assert not alpha[[0, -1]].any() and not alpha[:, [0, -1]].any()


def test_an_item_depends_on_its_class_seed_and_number_alone():
    alone = render_sprites("pods", 1, seed=3, labels=["fifth"])[0]
    assert np.array_equal(alone.image, render_sprites("pods", 2, seed=3)[8].image)
    assert not np.array_equal(alone.image, render_sprites("pods", 1, seed=4, labels=["fifth"])[0].image)


@pytest.mark.parametrize(
    ("kind", "label", "least_mm", "most_mm"),
    [
        ("pods", "first", 38, 45),
        ("pods", "second", 31, 36),
        ("pods", "third", 22, 29),
        ("corn", "large", 12, 14),
        ("corn", "medium", 9.8, 11.4),
        ("corn", "small", 7.5, 9.2),
    ],
)
def test_lengths_are_the_documented_ones(kind, label, least_mm, most_mm):
    for sprite in render_sprites(kind, 10, labels=[label]):
        assert least_mm - 0.4 <= sprite.size_mm[0] <= most_mm + 0.4


def test_the_damaged_share_is_the_pale_part_of_a_red_kernel():
    for sprite in render_sprites("red-kernels", 10, labels=["skin-damaged", "sound"]):
        _, green, red = sprite.image[sprite.image[..., 3] > 127][:, :3].T
        assert np.mean(green > 0.76 * red) == pytest.approx(sprite.damaged_share, abs=0.02)


def test_class_folders_name_each_view_of_an_item(tmp_path):
    sprites = render_sprites("corn", 1, labels=["large", "small"], views=2)
    write_class_folders(sprites, tmp_path)
    names = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.png"))
    assert names == [
        f"{label}/{label}_{item:05}_{view}.png" for item, label in enumerate(["large", "small"]) for view in (0, 1)
    ]
    area_mm2 = (cv2.imread(str(tmp_path / names[0]))[..., 2] > 70).sum() * 0.14**2
    assert area_mm2 == pytest.approx(sprites[0].area_mm2, rel=0.04)


def test_an_unknown_kind_or_class_lists_the_known():
    with pytest.raises(SorterError, match="pods, kernels"):
        render_sprites("walnuts")
    with pytest.raises(SorterError, match="large, medium, small"):
        render_sprites("corn", labels=["huge"])
