"""Damaged, unfinished and shared caches."""

import errno
import hashlib
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from bench.datasets import image_cache, load_dataset
from bench.datasets.image_cache import checksums, load_studies
from methods import Runtime
from metrics import InputError
from metrics.base.cache import cached_array
from tests.support import write_annotation

VALUES = np.arange(1, 61, dtype=np.float16).reshape(10, 3, 2)
DAMAGE = {
    "zeroed": lambda content: bytes(len(content)),
    "halved": lambda content: content[: len(content) // 2],
    "emptied": lambda content: b"",
    "longer": lambda content: content + content,
    "one bit": lambda content: content[:-1] + bytes([content[-1] ^ 128]),
}
LOSSES = [kind for kind in DAMAGE if kind != "longer"]


def damage(path, kind):
    content = DAMAGE[kind](path.read_bytes())
    with path.open("rb+") as file:  # in place, as a failing disk does it
        file.write(content)
        file.truncate()


@pytest.fixture
def cached(tmp_path):
    def call(name="a.f16", values=VALUES, full_at=None):
        def compute(start, stop):
            if start == full_at:
                raise OSError(errno.ENOSPC, "No space left on device")
            call.starts.append(start)
            return values[start:stop]

        return cached_array(tmp_path / name, VALUES.shape, np.float16, compute, 4, lambda *_: None)

    call.starts = []
    return call


@pytest.mark.parametrize(
    ("suffix", "kind"), [*((".f16", kind) for kind in LOSSES), (".sums", "zeroed")]
)
def test_a_damaged_array_is_rebuilt_once(cached, tmp_path, caplog, suffix, kind):
    cached()
    damage(tmp_path / f"a{suffix}", kind)
    for _ in range(2):
        assert cached().tolist() == VALUES.tolist()
        assert caplog.text.count("being rebuilt") == 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", LOSSES)
@pytest.mark.parametrize("suffix", [".u8", "-pixels-rows.u64"])
def test_damaged_images_are_rebuilt_once(tmp_path, caplog, suffix, kind):
    images = load_dataset(None, write_annotation(tmp_path, (2, 1, 1))).splits["train"].images

    def content():
        studies = images(Runtime(cache=tmp_path))
        return studies.key, studies.images(slice(None)).tobytes(), checksums(studies).tolist()

    expected = content()
    damage(next(tmp_path.glob(f"images/*{suffix}")), kind)
    assert content() == content() == expected
    assert caplog.text.count("being rebuilt") == 1


def test_one_entrys_files_do_not_pass_for_anothers(cached, tmp_path):
    cached(), cached("b.f16", -VALUES)
    for suffix in (".f16", ".sums"):
        shutil.copy(tmp_path / f"b{suffix}", tmp_path / f"a{suffix}")
    assert np.array_equal(cached(), VALUES)

    dataset = load_dataset(None, write_annotation(tmp_path, (1, 1, 1)))
    keys = [studies.key for studies in dataset.studies(Runtime(cache=tmp_path)).values()]
    shutil.copy(*list(tmp_path.glob("images/*-pixels-rows.u64"))[:2])
    assert [studies.key for studies in dataset.studies(Runtime(cache=tmp_path)).values()] == keys


def test_a_file_without_checksums_is_not_trusted(cached, tmp_path):
    np.save(tmp_path / "a.npy", -VALUES)
    assert np.array_equal(cached("a.npy"), VALUES)


@pytest.mark.parametrize(
    ("name", "kind", "starts"),
    [
        ("a.f16", "longer", [8]),  # as when killed between the rows and their entry
        ("a.f16", "one bit", [0, 4, 8]),
        ("a.f16", "halved", [0, 4, 8]),
        ("a.sums", "one bit", [4, 8]),  # as when killed in the middle of an entry
        ("a.sums", "zeroed", [0, 4, 8]),
    ],
)
def test_a_build_continues_after_its_last_logged_chunk(cached, tmp_path, name, kind, starts):
    with pytest.raises(OSError, match="No space"):
        cached(full_at=8)
    damage(tmp_path / name, kind)
    cached.starts.clear()
    assert cached().tolist() == cached().tolist() == VALUES.tolist()
    assert cached.starts == starts


def test_commands_that_share_a_damaged_cache_rebuild_it_once_and_agree(cached, tmp_path):
    cached()
    damage(tmp_path / "a.f16", "zeroed")
    cached.starts.clear()
    together = threading.Barrier(3)

    def read(noise):  # as on a GPU, each would compute slightly different values
        together.wait(10)
        return cached(values=VALUES + noise).tolist()

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(read, [0.25, 0.5, 0.75])
    assert others == [first, first]
    assert np.allclose(first, VALUES, atol=0.8)
    assert cached.starts == [0, 4, 8]


def test_an_image_that_changed_is_decoded_again(tmp_path):
    split = load_dataset(None, write_annotation(tmp_path, (1, 1, 1))).splits["test"]
    before = split.images(Runtime(cache=tmp_path))
    Image.new("L", (8, 8), 7).save(tmp_path / "images" / split.ids[0] / "0.png")
    after = split.images(Runtime(cache=tmp_path))
    assert (after.pixels[0] == 7).all()
    assert after.key != before.key


def test_a_file_that_changed_unnoticed_is_not_rebuilt_into_the_old_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(image_cache, "_stamp", lambda path: (0, 0, 0))
    split = load_dataset(None, write_annotation(tmp_path, (1, 1, 1))).splits["test"]
    old = split.images(Runtime(cache=tmp_path)).key
    damage(next(tmp_path.glob("images/*.u8")), "zeroed")
    Image.new("L", (8, 8), 7).save(tmp_path / "images" / split.ids[0] / "0.png")
    with pytest.raises(InputError, match="have changed; repeat"):
        split.images(Runtime(cache=tmp_path))
    new = split.images(Runtime(cache=tmp_path))
    assert (new.pixels[0] == 7).all()
    assert new.key != old


def test_the_key_of_some_pixels_never_changes(tmp_path):
    """It is part of every run's identity."""
    Image.new("L", (8, 8), 7).save(tmp_path / "a.png")
    row = hashlib.sha256(bytes([7]) * 256 * 256).digest()[:8]
    studies = load_studies(tmp_path, [["a.png"]], 1, Runtime(cache=tmp_path))
    assert (studies.key, checksums(studies).tobytes()) == (hashlib.sha256(row).hexdigest(), row)
