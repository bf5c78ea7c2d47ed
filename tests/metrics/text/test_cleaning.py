import pytest
from hypothesis import given
from hypothesis import strategies as st

from metrics import InputError
from metrics.text.protocols import Protocol, clean_dcl, clean_r2gen, frequent_words, tokenise_r2gen
from tests.support import SHARED, needs_java, needs_shared

# Input, then R2Gen's IU result, its MIMIC result (None if the same), and DCL's.
VECTORS = [
    (
        "Heart size normal. Lungs are clear.",
        "heart size normal . lungs are clear .",
        None,
        "heart size normal lungs are clear",
    ),
    (
        "1. No edema. 2. Right-sided 1.5 cm nodule, stable.",
        "no edema . right-sided 15 cm nodule stable .",
        None,
        "1 no edema 2 right-sided 1 5 cm nodule, stable",
    ),
    (
        "Fracture of T11. No effusion.",
        "fracture of t1no effusion .",
        None,
        "fracture of t11 no effusion",
    ),
    (
        "Fracture of rib 3. No change.",
        "fracture of rib . no change .",
        None,
        "fracture of rib 3 no change",
    ),
    ("Tip at T2. Stable.", "tip at t2 . stable .", None, "tip at t2 stable"),
    (
        "PA/lateral views (XXXX): a < b; 50%.",
        "palateral views xxxx a b 50 .",
        None,
        "pa/lateral views xxxx a < b 50%",
    ),
    (
        "No edema.\nNo  effusion since ___. ",
        "no edema no effusion since .",
        "no edema . no effusion since .",
        "no edema no effusion since ___",
    ),
    ("Clear. . Normal....", "clear . . normal .", None, "clear normal"),
    ("", ".", None, ""),
]


@pytest.mark.parametrize(("raw", "iu", "mimic", "dcl"), VECTORS)
def test_cleaning_matches_the_originals(raw, iu, mimic, dcl):
    assert clean_r2gen(raw, iu=True) == iu
    assert clean_r2gen(raw, iu=False) == (mimic or iu)
    assert clean_dcl(raw) == dcl


@given(st.lists(st.text("aB1. ,/-<>_\n", min_size=1, max_size=30), min_size=1, max_size=4))
def test_tokenising_twice_changes_nothing(reports):
    once = tokenise_r2gen(reports, iu=True)
    assert tokenise_r2gen(once, iu=True) == once


def test_a_tokenised_file_passes_through_with_its_unknowns_and_cut_reports():
    reports = ["no <unk> effusion .", "clear . cut short", "no stop at all", ""]
    assert tokenise_r2gen(reports, iu=True) == reports


def test_one_raw_report_does_not_spoil_its_tokenised_neighbours():
    reports = ["no <unk> effusion", "No effusion.", "no effusion"]
    assert tokenise_r2gen(reports, iu=True) == [
        "no <unk> effusion",
        "no effusion .",
        "no effusion .",
    ]


@pytest.mark.parametrize(("dataset", "kept", "threshold"), [("iu_xray", 59, 3), (None, 99, 10)])
def test_only_references_are_cut_and_mapped(dataset, kept, threshold):
    protocol = Protocol("r2gen", dataset, ["Common."] * threshold + ["Rare."] * (threshold - 1))
    report = "Rare " + "common " * 120
    assert protocol.references([report])[0].split() == ["<unk>"] + ["common"] * (kept - 1)
    assert protocol.predictions([report])[0].split() == ["rare"] + ["common"] * 120 + ["."]


def test_r2gen_needs_training_reports():
    with pytest.raises(InputError, match="r2gen-full"):
        Protocol("r2gen", None, None)


@needs_java
def test_coco_equals_pycocoevalcaps_tokenizer():
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    reports = ["A 1.5 cm (left) nodule; can't tell.", "", "PA/lateral, right-sided: 50%.", "Clear."]
    theirs = PTBTokenizer().tokenize({i: [{"caption": r}] for i, r in enumerate(reports)})
    assert Protocol("coco", None, None).predictions(reports) == [theirs[i][0] for i in range(4)]


@needs_shared
def test_iu_vocabulary_and_references(annotation):
    training = [record["report"] for record in annotation["train"]]
    assert len(frequent_words(tokenise_r2gen(training, iu=True), 3)) == 760
    references = Protocol("r2gen", "iu_xray", training).references(
        [record["report"] for record in annotation["test"]]
    )
    assert references == (SHARED / "predictions" / "aamn_gts.csv").read_text().splitlines()
