import shutil
import struct
import zlib

import numpy as np
import pydicom
import pytest
from PIL import Image

from bench.datasets import image_cache, load_dataset
from bench.datasets.images import read_image
from bench.datasets.inputs import given
from methods import Runtime
from metrics import InputError
from metrics.base.storage import digest, file_digest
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


def difference(path, expected=PIXELS, **options):
    return abs(read_image(path, **options).astype(int) - expected).max()


def deep(bits):
    return np.rint(PIXELS * ((2**bits - 1) / 255)).astype(np.uint16)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 15, 16])
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.dcm", "signed.dcm", "inverted.dcm"])
def test_fewer_bits_than_the_file_has_fill_the_range(tmp_path, name, bits):
    path, pixels = tmp_path / name, deep(bits)
    if name == "signed.dcm":
        write_dicom(path, deep(min(bits, 15)).astype(np.int16), bits=16)
    elif name == "inverted.dcm":
        write_dicom(path, 2**bits - 1 - pixels, "MONOCHROME1", bits=16)
    elif name == "a.dcm":
        write_dicom(path, pixels, bits=16)
    else:
        Image.fromarray(pixels).save(path)
    assert difference(path) == 0


def test_a_white_label_or_a_dark_picture_does_not_mislead(tmp_path):
    labelled, expected = deep(12), PIXELS.copy()
    labelled[:9, :9], expected[:9, :9] = 65535, 255
    Image.fromarray(labelled).save(tmp_path / "a.png")
    assert difference(tmp_path / "a.png", expected) == 0
    Image.fromarray(WIDE // 8 * 257).save(tmp_path / "a.png")
    assert difference(tmp_path / "a.png", PIXELS // 8) == 0


def test_float_signed_and_inverted_tiffs(tmp_path):
    path, full = tmp_path / "a.tif", PIXELS.copy()
    full[0, :2] = 0, 255
    for values in (full / 255, full * 1.0, full * 16.0588, full / 64 - 2):
        Image.fromarray(values.astype(np.float32)).save(path)
        assert difference(path, full) == 0
    Image.fromarray(full.astype(np.int32) * 16 - 1024).save(path)
    assert difference(path, full) == 0
    Image.fromarray(4095 - deep(12)).save(path, tiffinfo={262: 0})
    assert difference(path) == 0
    Image.fromarray(np.full((4, 4), np.nan, np.float32)).save(path)
    with pytest.raises(InputError, match="NaN or infinite"):
        read_image(path)


def write_16_bit_png(path, channels):
    """Pillow cannot write these."""
    pixels, kind = np.dstack(channels).astype(">u2"), {2: 4, 3: 2, 4: 6}[len(channels)]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 256, 256, 16, kind, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels), 1),
        b"IEND",
    ]
    framed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    return path


@pytest.mark.parametrize("bits", [12, 16])
def test_16_bit_colour(tmp_path, bits):
    colour, opaque = [deep(bits)] * 3, np.full_like(WIDE, 65535)
    assert difference(write_16_bit_png(tmp_path / "a.png", colour)) == 0
    assert difference(write_16_bit_png(tmp_path / "a.png", [*colour, opaque])) == 0
    assert difference(write_dicom(tmp_path / "a.dcm", np.dstack(colour), "RGB", 16)) == 0
    with pytest.raises(InputError, match="save it as grey"):
        read_image(write_16_bit_png(tmp_path / "a.png", [deep(12), opaque]))


@pytest.mark.parametrize("form", ["numbers", "words", "bytes"])
def test_a_long_voi_table_of_8_bit_entries(tmp_path, form):
    entries, table = np.arange(4096) // 16, pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [4096, 0, 8])
    if form == "numbers":
        table.add_new("LUTData", "US", entries.tolist())
    else:
        table.add_new("LUTData", "OW", entries.astype("<u2" if form == "words" else "u1").tobytes())
    assert difference(write_dicom(tmp_path / "a.dcm", WIDE * 16, VOILUTSequence=[table])) == 0


@pytest.mark.parametrize(
    ("pixels", "tags"),
    [
        (WIDE * 4 + 500, WINDOW | {"VOILUTFunction": ""}),
        (WIDE * 8 + 1000, WINDOW | {"RescaleSlope": None}),
        (WIDE * 4, WINDOW | {"RescaleIntercept": None}),
        (deep(12), {"WindowCenter": None, "WindowWidth": None}),
        (deep(12), {"WindowCenter": 0, "WindowWidth": 0}),
    ],
)
def test_empty_dicom_tags_mean_their_defaults(tmp_path, pixels, tags):
    assert difference(write_dicom(tmp_path / "a.dcm", pixels, **tags)) == 0


def given_to_model(path, version):
    manifest = path.with_name("m.csv")
    manifest.write_text(f"id,images,report,split\n1,{path.name},Text.,test\n")
    return given(load_dataset(None, manifest), "test", {"pixels"}, Runtime(), version).pixels


def test_an_old_model_refuses_only_the_files_that_it_would_see_otherwise(tmp_path):
    Image.fromarray(PIXELS).save(plain := tmp_path / "plain.png")
    for path in (plain, write_dicom(tmp_path / "window.dcm", WIDE * 4 + 500, **WINDOW)):
        assert (given_to_model(path, 1) == PIXELS).all()
    Image.fromarray(deep(12)).save(grey := tmp_path / "grey.png")
    colour = write_16_bit_png(tmp_path / "colour.png", [deep(12)] * 3)
    for path in (grey, colour, write_dicom(tmp_path / "a.dcm", deep(12), bits=16)):
        assert (given_to_model(path, 2) == PIXELS).all()
        with pytest.raises(InputError, match=f"{path.name} to other greys; train the model again"):
            given_to_model(path, 1)
    with pytest.raises(InputError, match="version 99; upgrade"):
        given_to_model(plain, 99)


NEGATIVE = {"RescaleSlope": -1, "RescaleIntercept": 4095, "WindowCenter": 2048, "WindowWidth": 4096}


@pytest.mark.parametrize(
    ("pixels", "tags"),
    [
        (4095 - deep(12), NEGATIVE),
        (4095 - deep(12), {"RescaleSlope": -1, "RescaleIntercept": 4095}),
        (4095 - deep(12), NEGATIVE | {"VOILUTFunction": "LINEAR_EXACT", "WindowWidth": 4095}),
        (deep(12), NEGATIVE | {"kind": "MONOCHROME1"}),
        (2000 - WIDE * 4, WINDOW | {"RescaleSlope": -2, "RescaleIntercept": 4000}),
        (-4 * PIXELS.astype(np.int16), WINDOW | {"RescaleSlope": -2, "RescaleIntercept": 0}),
        (4095 - deep(12), {"PresentationLUTShape": "INVERSE"}),
        (4095 - deep(12), {"PresentationLUTShape": "INVERSE", "kind": "MONOCHROME1"}),
    ],
)
def test_a_dicom_that_is_stored_upside_down_is_not_shown_so(tmp_path, pixels, tags):
    assert difference(write_dicom(tmp_path / "a.dcm", pixels, **tags)) == 0


def test_a_negative_slope_under_a_sigmoid_and_a_slope_of_zero(tmp_path):
    window = {"WindowCenter": 2048, "WindowWidth": 2000, "VOILUTFunction": "SIGMOID"}
    upright = read_image(write_dicom(tmp_path / "a.dcm", deep(12), **window))
    path = write_dicom(tmp_path / "b.dcm", 4095 - deep(12), **NEGATIVE | window)
    assert difference(path, upright) == 0
    with pytest.raises(InputError, match="RescaleSlope is 0"):
        read_image(write_dicom(path, deep(12), RescaleSlope=0, RescaleIntercept=0))


def test_only_what_was_decoded_inverted_is_new_to_models_and_runs(tmp_path):
    upright = write_dicom(tmp_path / "a.dcm", WIDE * 4 + 500, **WINDOW)
    negative = write_dicom(tmp_path / "b.dcm", 4095 - deep(12), **NEGATIVE)
    assert (given_to_model(upright, 2) == PIXELS).all()
    with pytest.raises(InputError, match="train the model again"):
        given_to_model(negative, 2)
    for path, version in ((upright, 2), (negative, 3)):
        expected = int(digest(file_digest(path), version)[:16], 16)
        assert image_cache.original_of_file(path).checksum == expected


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


@pytest.mark.slow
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
