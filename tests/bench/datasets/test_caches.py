"""Damaged, unfinished and shared caches."""

import copy
import errno
import pickle
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from bench.datasets import load_dataset
from bench.datasets.image_cache import checksums
from methods import Runtime
from metrics import InputError
from metrics.base import array_cache
from metrics.base.storage import cached_array
from tests.support import write_annotation

VALUES = np.arange(1, 61, dtype=np.float16).reshape(10, 3, 2)
DAMAGE = {
    "zeroed": lambda content: bytes(len(content)),
    "halved": lambda content: content[: len(content) // 2],
    "emptied": lambda content: b"",
    "longer": lambda content: content + content,
    "one bit": lambda content: content[:-1] + bytes([content[-1] ^ 128]),
}


def damage(path, kind):
    content = DAMAGE[kind](path.read_bytes())
    with path.open("rb+") as file:  # in place, as a failing disk does it
        file.write(content)
        file.truncate()


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(array_cache, "_CHECKED_WHOLE", 0)


@pytest.fixture(params=["small", "large"])
def either_size(request):
    if request.param == "large":
        request.getfixturevalue("large")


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


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("suffix", [".f16", ".sums"])
def test_a_damaged_array_is_rebuilt_once(either_size, cached, tmp_path, caplog, suffix, kind):
    cached()
    damage(tmp_path / f"a{suffix}", kind)
    for _ in range(2):
        assert cached().tolist() == VALUES.tolist()
        assert caplog.text.count("being rebuilt") == 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.parametrize("suffix", [".u8", ".sums", ".key"])
def test_damaged_images_are_rebuilt_once(either_size, tmp_path, caplog, suffix, kind):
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
    shutil.copy(*list(tmp_path.glob("images/*.key"))[:2])
    assert [studies.key for studies in dataset.studies(Runtime(cache=tmp_path)).values()] == keys


@pytest.mark.parametrize("name", ["a.f16", "a.partial"])
def test_a_file_without_checksums_is_not_trusted(cached, tmp_path, name):
    (tmp_path / name).write_bytes(bytes(VALUES.nbytes))
    assert np.array_equal(cached(), VALUES)


@pytest.mark.parametrize(
    ("name", "kind", "starts"),
    [
        ("a.partial", "longer", [8]),  # as when killed between the rows and their checksums
        ("a.partial", "one bit", [4, 8]),
        ("a.partial", "halved", [4, 8]),
        ("a.partial-sums", "halved", [4, 8]),
        ("a.partial-sums", "zeroed", [0, 4, 8]),
    ],
)
def test_a_build_continues_after_its_last_sound_chunk(cached, tmp_path, name, kind, starts):
    with pytest.raises(OSError, match="No space"):
        cached(full_at=8)
    damage(tmp_path / name, kind)
    cached.starts.clear()
    assert (cached().tolist(), cached.starts) == (VALUES.tolist(), starts)
    assert not list(tmp_path.glob("*.partial*"))


def test_a_large_array_checks_only_the_rows_that_are_read(large, cached, tmp_path):
    cached()
    damage(tmp_path / "a.f16", "one bit")
    cached.starts.clear()
    array = cached()
    assert isinstance(array, np.ndarray)
    assert (len(array), array.shape, array.nbytes) == (10, VALUES.shape, VALUES.nbytes)
    assert np.array_equal(array[np.array([[0, 8]])], VALUES[None, [0, 8]])
    assert not cached.starts
    assert np.array_equal(array[-1], VALUES[-1])
    assert cached.starts == [8]


USES = {
    "slice": lambda a: a[3:],
    "list": lambda a: a[[9, 1], 2],
    "ellipsis": lambda a: a[..., 1],
    "new axis": lambda a: a[None],
    "row mask": lambda a: a[np.arange(10) > 7],
    "whole mask": lambda a: a[VALUES > 50],
    "loop": list,
    "method": lambda a: a.mean(0),
    "view": lambda a: a.reshape(-1).T,
    "operator": lambda a: 1 + a / 2,
    "function": lambda a: np.concatenate([a, a]),
    "take": lambda a: np.take(a, [9], axis=0),
    "copy": copy.deepcopy,
    "pickle": lambda a: pickle.loads(pickle.dumps(a)),
}


@pytest.mark.parametrize("use", USES)
def test_every_use_of_a_large_array_sees_mended_values(large, cached, tmp_path, use):
    cached()
    damage(tmp_path / "a.f16", "zeroed")
    assert np.array_equal(USES[use](cached()), USES[use](VALUES))


def test_commands_that_share_a_damaged_cache_mend_it_once_and_agree(large, cached, tmp_path):
    cached()
    damage(tmp_path / "a.f16", "zeroed")
    cached.starts.clear()
    together = threading.Barrier(3)

    def read(noise):  # as on a GPU, each would compute slightly different values
        array = cached(values=VALUES + noise)
        together.wait(10)
        return array[:].tolist()

    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(read, [0.25, 0.5, 0.75])
    assert others == [first, first]
    assert np.allclose(first, VALUES, atol=0.8)
    assert cached.starts == [0, 4, 8]


def test_an_image_that_changed_meanwhile_is_not_mended_into_the_old_cache(large, tmp_path):
    split = load_dataset(None, write_annotation(tmp_path, (1, 1, 1))).splits["test"]
    studies = split.images(Runtime(cache=tmp_path))
    damage(next(tmp_path.glob("images/*.u8")), "zeroed")
    Image.new("L", (8, 8), 7).save(tmp_path / "images" / split.ids[0] / "0.png")
    with pytest.raises(InputError, match="have changed; repeat"):
        studies.images([0])
    assert (split.images(Runtime(cache=tmp_path)).pixels[0] == 7).all()
