"""ReXrank's JSON: made-up files, and its real ones for IU-Xray."""

import json

import pytest

from bench.datasets import load_dataset
from metrics import InputError
from tests.bench.datasets.support import shades, write_image
from tests.support import IU, SHARED, needs_shared

REAL = SHARED / "rexrank" / "ReXRank_IUXray_test.json"


def study(n, **changes):
    paths = [f"/p10/p1000000{n}/s{n}/{place}.jpg" for place in range(3)]
    return {
        "key_image_path": paths[2],
        "image_path": paths,
        "frontal_lateral": ["lateral", "antero-posterior", "postero-anterior"],
        "section_findings": f"Heart {n} is normal.",
        "section_impression": f"Fine {n}.",
        "context": f"Age: 60-70. Indication: Cough {n}. Comparison: Smaller than before.",
    } | changes


STUDIES = {
    "a": study(1),
    "b": study(2, section_findings=float("nan"), context="Indication: fine 2"),
    "c": study(3, section_impression=None, frontal_lateral=["pa"], context=None),
}


@pytest.fixture
def write(tmp_path):
    for n in (1, 2, 3):
        for place in range(3):
            write_image(tmp_path / f"files/p10/p1000000{n}/s{n}/{place}.png", 10 * n + place)

    def call(studies, name="mine.json"):
        (tmp_path / name).write_text(json.dumps(studies))
        return tmp_path / name

    return call


def test_a_file_is_a_test_split(write):
    dataset = load_dataset(None, write(STUDIES))
    assert (dataset.name, list(dataset.splits)) == ("rexrank", ["test"])
    test = dataset.splits["test"]
    assert (test.ids, test.patients) == (["a", "c"], ["p10000001", "p10000003"])
    assert (test.positions, test.indications) == ([("Lateral", "PA"), ()], ["Cough 1.", ""])
    assert shades(test) == [[10, 12], [30, 32]]


def test_the_options(write):
    spec = "rexrank:frontal_first=true,sections=findings+impression"
    test = load_dataset(spec, write(STUDIES)).splits["test"]
    assert test.reports == [
        "Findings: Heart 1 is normal. Impression: Fine 1.",
        "Findings: None Impression: Fine 2.",
        "Findings: Heart 3 is normal. Impression: None",
    ]
    assert test.indications == ["Cough 1.", "", ""]
    assert shades(test) == [[12, 11], [22, 21], [32, 30]]
    assert test.positions[0] == ("PA", "AP")


def test_the_key_image_is_never_dropped(write):
    assert shades(load_dataset("rexrank:max_views=1", write(STUDIES)).splits["test"]) == [
        [12],
        [32],
    ]


def test_mimics_views_are_known(write):
    views = ["left lateral", "Erect", float("nan"), "antero-posterior", "postero-anterior"]
    paths = [f"/p10/p10000001/s1/{place}.jpg" for place in range(5)]
    file = write({"a": study(1, image_path=paths, key_image_path=paths[4], frontal_lateral=views)})
    (positions,) = (
        load_dataset("rexrank:max_views=5,frontal_first=true", file).split("test").positions
    )
    assert positions == ("PA", "AP", "LL", "", "")


def test_a_reference_keeps_the_line_breaks_that_rexrank_scores(write):
    file = write({"a": study(1, section_findings="Heart is\nnormal in size.")})
    scorer = load_dataset(None, file).scorer("test", metrics=["sentence_bleu"])
    score = scorer.score(["Heart is normal in size."], resamples=0).metrics["sentence_bleu_2"]
    # "is" and "normal" are one token there, so 4 of 6 words and 2 of 5 bigrams match.
    assert score.value == pytest.approx((4 / 6 * 2 / 5) ** 0.5)


@pytest.mark.parametrize(
    ("context", "indication"),
    [
        ("Age:60-70.Gender:M.Indication: Fall.\nPain.Comparison: None", "Fall. Pain."),
        ("Age:60-70.Gender:M.", ""),
        ("Age:60-70.Gender:F.Comparison: A film of May.", ""),
        ("Indication: nan Comparison: nan", ""),
        ("Indication: nan.", ""),
        ("Indication: None. Comparison: None.", ""),
    ],
)
def test_only_an_indication_is_given_as_one(write, context, indication):
    test = load_dataset(None, write({"a": study(1, context=context), "b": study(2)})).split("test")
    assert test.indications == [indication, "Cough 2."]


def test_a_scrap_is_tested_on_as_in_rexrank_and_never_trained_on(write):
    splits = {"a": "train", "b": "val", "c": "test"}
    studies = {name: study(1, split=split) for name, split in splits.items()}
    scraps = {f"{name}/": study(2, split=splits[name], section_findings="/") for name in "ac"}
    dataset = load_dataset(None, write(studies | scraps))
    assert [split.ids for split in dataset.splits.values()] == [["a"], ["b"], ["c", "c/"]]


def test_rexgradients_patients_are_named_by_its_ids(write):
    studies = {f"pX_a{n}_s1.2.{n}": study(1, image_path=[f"{n}.png"]) for n in (1, 2)}
    assert load_dataset(None, write(studies)).split("test").patients == ["pX", "pX"]


def test_a_folder_has_a_file_for_each_split(write, tmp_path, caplog):
    assert load_dataset(None, write({"b": study(2)}, "mine_valid.json")).splits["test"].ids == ["b"]
    assert "validation studies alone" in caplog.text
    write({"a": study(1)}, "mine_train.json")
    write({"c": study(3)}, "mine_test.json")
    assert [s.ids for s in load_dataset(None, tmp_path).splits.values()] == [["a"], ["b"], ["c"]]
    write({"d": study(3)}, "other_test.json")
    with pytest.raises(InputError, match="more than one dataset"):
        load_dataset(None, tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"image_path": "a.png"}, "study 'a': Expected `array`"),
        ({"image_path": []}, "no image: 'a'"),
        ({"split": "trian"}, "unknown split 'trian'"),
        ({"section_findings": ""}, "none has findings"),
    ],
)
def test_a_bad_study_is_refused(write, changes, message):
    with pytest.raises(InputError, match=message):
        load_dataset(None, write({"a": study(1, **changes)}))


@needs_shared
def test_the_real_files_are_iu_xrays_test_split(annotation):
    written, ours = json.loads(REAL.read_text()), {r["id"]: r for r in annotation["test"]}
    for path in (REAL, REAL.parent):
        dataset = load_dataset(f"rexrank:images={IU}", path)
        assert (list(dataset.splits), dataset.standard_split) == (["test"], True)
    test = dataset.splits["test"]
    assert test.reports == [ours[name]["report"] for name in test.ids]
    assert test.images.names == [ours[name]["image_path"] for name in test.ids]
    assert test.images.folder() == IU / "images"
    assert sum(map(bool, test.indications)) > 550
    assert not any("Comparison:" in text or "Indication:" in text for text in test.indications)

    spec = f"rexrank:images={IU},sections=findings+impression,frontal_first=true"
    both = load_dataset(spec, REAL).splits["test"]
    assert both.reports == [each["report"] for each in written.values()]
    firsts = [names[0].replace(".jpg", ".png") for names in both.images.names]
    assert firsts == [each["key_image_path"] for each in written.values()]
