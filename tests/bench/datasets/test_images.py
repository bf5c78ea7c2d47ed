import shutil

import numpy as np
import pydicom
import pytest
from PIL import Image

from bench.datasets import image_cache, load_dataset
from bench.datasets.images import read_image
from methods import Runtime
from metrics import InputError
from tests.support import write_annotation

PIXELS = np.random.default_rng(0).integers(20, 230, size=(256, 256), dtype=np.uint8)


def write_dicom(path, pixels, kind="MONOCHROME2", bits=12, **tags):
    content = pydicom.Dataset()
    content.SOPClassUID, content.SOPInstanceUID = pydicom.uid.SecondaryCaptureImageStorage, "1.2"
    content.set_pixel_data(pixels, kind, bits)
    content.update(tags)
    content.save_as(path, enforce_file_format=True)
    return path


@pytest.fixture
def data(tmp_path):
    return write_annotation(tmp_path / "data", (6, 2, 2))


@pytest.mark.parametrize(
    "form",
    [PIXELS, PIXELS.astype(np.uint16) * 257, np.dstack([PIXELS] * 3)],
    ids=["8", "16", "rgb"],
)
def test_every_form_of_a_png_reads_the_same(tmp_path, form):
    Image.fromarray(form).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png"), PIXELS)


def test_a_large_jpeg_reads_as_its_small_form(tmp_path):
    smooth = Image.fromarray(PIXELS[:16, :16])
    smooth.resize((2500, 3000), Image.Resampling.BILINEAR).save(tmp_path / "a.jpg", quality=95)
    small = np.asarray(smooth.resize((256, 256), Image.Resampling.BILINEAR), int)
    assert abs(read_image(tmp_path / "a.jpg") - small).mean() < 1.5


WINDOW = {"WindowCenter": 1020.5, "WindowWidth": 2041, "RescaleSlope": 2, "RescaleIntercept": -1000}
WIDE = PIXELS.astype(np.uint16)


@pytest.mark.parametrize(
    ("pixels", "tags"),
    [
        (PIXELS, {"bits": 8}),
        (255 - PIXELS, {"bits": 8, "kind": "MONOCHROME1"}),
        (WIDE * 4 + 500, WINDOW),
        ((255 - WIDE) * 4 + 500, WINDOW | {"kind": "MONOCHROME1"}),
        ((WIDE * 4).astype(np.int16) - 500, WINDOW | {"RescaleIntercept": 1000}),
    ],
)
def test_a_dicom_reads_as_a_viewer_shows_it(tmp_path, pixels, tags):
    assert np.array_equal(read_image(write_dicom(tmp_path / "IM0001", pixels, **tags)), PIXELS)


def test_a_truncated_dicom_is_named(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", WIDE)
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError, match=r"cannot read the image .*a\.dcm"):
        read_image(path)


def test_every_bad_image_of_every_split_is_named_before_training(bench, refused, data, tmp_path):
    bad = [
        data / f"images/phantom-{name}/1.png" for name in ("train-0001", "train-0004", "test-0000")
    ]
    bad[0].write_bytes(bad[0].read_bytes()[:200])
    bad[1].unlink()
    bad[2].write_text("<html>")
    listed = bench("data", "check", "--data", data, status=1).out
    stopped = refused("run", "--methods", "random", "--data", data)
    assert all(str(path) in listed and str(path) in stopped for path in bad)
    assert not list(tmp_path.glob("runs/*"))


def test_leaks_between_splits_are_reported(bench, data):
    assert "no study or image is in two splits" in bench("data", "check", "--data", data).out
    shutil.copy(data / "images/phantom-train-0002/0.png", data / "images/phantom-test-0001/1.png")
    warning = "train and test share 1 images: 'phantom-test-0001'"
    assert warning in bench("data", "check", "--data", data).out
    assert warning in bench("run", "--methods", "constant", "--data", data).err


def test_decoding_continues_where_it_stopped_and_happens_once(data, tmp_path, monkeypatch):
    read = []
    monkeypatch.setattr(image_cache, "_CHUNK", 4)
    monkeypatch.setattr(image_cache, "read_image", lambda p: read.append(p) or read_image(p))

    def stop(task, done, total):
        if done == 8:
            raise KeyboardInterrupt

    images, cache = load_dataset(None, data).splits["train"].images, tmp_path / "cache"
    with pytest.raises(KeyboardInterrupt):
        images(Runtime(cache=cache, progress=stop))
    first, second = images(Runtime(cache=cache)), images(Runtime(cache=cache))
    assert len(read) == len(set(read)) == 12
    assert np.array_equal(first.pixels, [read_image(path) for path in sorted(read)])
    assert isinstance(second.pixels, np.memmap)

    copy = load_dataset(None, shutil.copytree(data, tmp_path / "copy")).splits["train"]
    assert copy.images(Runtime(cache=cache)).key == first.key
    assert len(list(cache.glob("images/*.u8"))) == 1
