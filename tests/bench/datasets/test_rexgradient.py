"""A made-up tree in ReXGradient-160K's layout. The real files have not been tried."""

import json

import numpy as np
import pytest
from PIL import Image

from bench.datasets import load_dataset, rexgradient
from metrics import InputError
from tests.bench.datasets.support import context, shades

# Split, patient, date, age and views.
STUDIES = [
    ("train", "pA", 20150101, "007Y", ["AP"]),
    ("valid", "pB", 20150101, None, ["AP"]),
    ("test", "pC", "20161001", "061Y", ["LATERAL", "UNKNOWN", "POSTERO_ANTERIOR"]),
    ("test", "pC", 20160930.0, "011M", ["N/A"]),
]


def file_of(root, split):
    return root / "metadata" / f"{split}_metadata_view_position.json"


@pytest.fixture
def tree(tmp_path):
    root, files = tmp_path / "hub" / "ReXGradient-160K", {}
    (root / "metadata").mkdir(parents=True)
    for n, (split, patient, date, age, views) in enumerate(STUDIES):
        folder = f"deid_png/{patient}/a{n}/studies/1.2.{n}/series/1.3/instances"
        (root / folder).mkdir(parents=True)
        for place in range(len(views)):  # of 16 bits, with a white corner
            pixels = np.full((8, 8), 257 * (10 * n + place) + 1, np.uint16)
            pixels[-1, -1] = 65_000
            Image.fromarray(pixels).save(root / folder / f"1.4.{place}.png")
        files.setdefault(split, {})[f"{patient}_a{n}_1.2.{n}"] = {
            "PatientID": patient,
            "StudyInstanceUid": f"1.2.{n}",
            "PatientSex": "F",
            "PatientAge": age,
            "StudyDate": date,
            "Indication": float("nan") if n == 3 else f"Cough {n}. Impression: Fine {n}.",
            "Findings": f"Heart {n}\nis normal.",
            "Impression": f"Fine {n}.",
            "ImagePath": [f"../{folder}/1.4.{place}.png" for place in range(len(views))],
            "ImageViewPosition": views,
        }
    for split, studies in files.items():
        file_of(root, split).write_text(json.dumps(studies, indent=4))
    return root


def test_the_release_is_found_from_any_of_its_folders(tree):
    for path in (tree.parent, tree, tree / "metadata", file_of(tree, "test")):
        dataset = load_dataset(None, path)
        assert (dataset.name, dataset.standard_split) == ("rexgradient", False)
        assert [shades(split) for split in dataset.splits.values()] == [
            [[0, 0]],
            [[10, 10]],
            [[22, 20], [30, 30]],
        ]
    assert dataset.splits["test"].attributes["age"] == ["61", "0"]
    assert context(dataset, "test") == {
        "pC_a2_1.2.2": (("POSTERO_ANTERIOR", "LATERAL"), "Cough 2.", "Heart 3\nis normal."),
        "pC_a3_1.2.3": (("",), "", None),
    }


def test_the_options(tree, monkeypatch):
    monkeypatch.setattr(rexgradient, "_TEST_STUDIES", 2)
    both = load_dataset("rexgradient:sections=findings+impression", tree)
    assert both.splits["val"].reports == ["Heart 1\nis normal. Fine 1."]
    assert both.standard_split is True
    frontal = load_dataset("rexgradient:unit=image,views=AP+POSTERO_ANTERIOR", tree)
    assert frontal.splits["test"].ids == ["pC_a2_1.2.2_1.4.2"]
    assert frontal.standard_split is False


def test_packed_images_and_images_elsewhere(tree, tmp_path):
    (tree / "deid_png").rename(tmp_path / "deid_png")
    with pytest.raises(InputError, match="tar --zstd"):
        shades(load_dataset(None, tree).splits["val"])
    for place in (tmp_path, tmp_path / "deid_png"):
        assert shades(load_dataset(f"rexgradient:images={place}", tree).splits["val"]) == [[10, 10]]


def test_a_missing_split(tree):
    file_of(tree, "valid").unlink()
    with pytest.raises(InputError, match=r"there is no .*valid_metadata_view_position"):
        load_dataset(None, tree)
    file_of(tree, "train").unlink()
    assert list(load_dataset(None, tree).splits) == ["test"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-20], "not valid JSON"),
        (lambda text: f"[{text}]", "one object, with each study under its id"),
        (lambda text: text.replace('"Findings"', '"Text"'), "'pC_a2_1.2.2'.* `Findings`"),
        (lambda text: text.replace("pC_a3_1.2.3", "pC_a2_1.2.2"), "1 repeated ids"),
    ],
)
def test_a_changed_file_is_refused(tree, change, message):
    file = file_of(tree, "test")
    file.write_text(change(file.read_text()))
    with pytest.raises(InputError, match=message):
        load_dataset(None, tree)


def test_a_date_in_another_form_is_named(tree, caplog):
    file = file_of(tree, "test")
    file.write_text(file.read_text().replace("20161001", "10/01/2016"))
    assert load_dataset(None, tree).splits["test"].dates == ["", "2016-09-30"]
    assert "are not one: '10/01/2016'" in caplog.text
