import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from sorter.capture.folder import FrameFolder
from sorter.capture.pictures import list_pictures, list_unread_photos, read_picture
from sorter.config.line import load_line
from sorter.errors import SorterError
from tests.vision.photographed import photograph

PHOTO = photograph([(30, 20, 30, 16, 20)], (210, 70, 30), size=(96, 64))
ORIENTATION, TURNED_RIGHT = 274, 6


def save_as_a_phone_does(path, photo):
    """Lying on its side, with a note that says so."""
    picture, exif = Image.fromarray(np.rot90(photo)[..., ::-1]), Image.Exif()
    exif[ORIENTATION] = TURNED_RIGHT
    if path.suffix == ".avif":
        picture.save(path, exif=exif, quality=90)
    else:
        pillow_heif.encode("RGB", picture.size, picture.tobytes(), path, exif=exif.tobytes(), quality=90)
    return path


def frames_of(folder):
    camera = load_line("reference").camera.model_copy(update={"frames_per_s": 100})
    return [frame.image for frame in FrameFolder(folder, camera)]


@pytest.mark.parametrize("name", ["IMG_1.HEIC", "IMG_2.avif", "heic-by-mail.jpg"])
def test_a_phones_photo_is_listed_and_read_upright(tmp_path, name):
    path = save_as_a_phone_does(tmp_path / name, PHOTO)
    assert list_pictures(tmp_path) == [path]
    assert cv2.absdiff(read_picture(path), PHOTO).mean() < 4


def test_heic_frames_are_a_recording(tmp_path):
    save_as_a_phone_does(tmp_path / "0.heic", PHOTO)
    assert cv2.absdiff(frames_of(tmp_path)[0], PHOTO).mean() < 4


@pytest.mark.parametrize("name", ["a.heic", "a.avif"])
@pytest.mark.parametrize("kept", [0.1, 0.7])
def test_a_cut_off_photo_is_an_error(tmp_path, name, kept):
    path = save_as_a_phone_does(tmp_path / name, PHOTO)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(SorterError, match="is damaged"):
        read_picture(path)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("channels", [[1], [0, 1, 2]])
def test_a_sensors_bits_in_a_file_of_sixteen_give_the_same_picture(tmp_path, bits, name, channels):
    cv2.imwrite(str(tmp_path / name), (PHOTO[..., channels] / 255 * (2**bits - 1)).round().astype(np.uint16))
    assert (read_picture(tmp_path / name) == PHOTO[..., channels]).all()


def test_sixteen_bits_keep_their_transparency(tmp_path):
    alpha = np.where(PHOTO[..., 2] > 128, 65535, 0)
    cv2.imwrite(str(tmp_path / "a.png"), np.dstack([PHOTO.astype(int) * 16, alpha]).astype(np.uint16))
    assert read_picture(tmp_path / "a.png", keep_alpha=True) == pytest.approx(np.dstack([PHOTO, alpha >> 8]), abs=1)


def test_a_dark_frame_of_twelve_bits_is_scaled_like_the_others(tmp_path):
    frames = [PHOTO // 8, PHOTO]
    for number, frame in enumerate(frames):
        cv2.imwrite(str(tmp_path / f"{number}.png"), (frame / 255 * 4095).round().astype(np.uint16))
    assert (np.array(frames_of(tmp_path)) == frames).all()


def test_a_raw_photo_is_named_unless_its_jpeg_lies_beside_it(tmp_path):
    for name in ("1.DNG", "2.NEF", "2.JPG"):
        Image.fromarray(PHOTO).save(tmp_path / name, "TIFF")
    assert list_unread_photos(tmp_path) == [tmp_path / "1.DNG"]
    with pytest.raises(SorterError, match="Save it as JPEG"):
        read_picture(tmp_path / "1.DNG")
