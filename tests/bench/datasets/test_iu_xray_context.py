"""IU-Xray's indications, view positions and impressions, in each layout."""

import json
from collections import Counter

import numpy as np
import pytest

from bench.datasets import load_dataset
from bench.datasets.images import read_image
from metrics import InputError
from tests.bench.datasets.support import shades
from tests.bench.datasets.test_iu_xray import NUMBERS, PICTURES, archive, picture
from tests.support import IU, SHARED, needs_shared

SOURCES = SHARED / "iu_xray_sources"
VIEWS = {1: "FLL", 2: "LFL", 3: "LFF", 4: "LLF", 5: "FFL"}
NAMES = {"F": "Frontal", "L": "Lateral"}
REPORTS = {
    1: ("Cough", "Heart 1 is normal.", ""),
    2: ("", "Heart 2 is normal.", "Fine 2."),
    3: ("Fever. Impression: Bad 3.", "Heart 3 is normal.", "Bad 3."),
    4: ("Pain; heart 4 is normal", "Heart 4 is normal.", "Fine 4."),
    5: ("Fall", "Heart 5 is normal.", "Fine 5."),
}


def xml(n):
    labelled = zip(("INDICATION", "FINDINGS", "IMPRESSION"), REPORTS[n], strict=True)
    texts = "".join(f'<AbstractText Label="{k}">{text}</AbstractText>' for k, text in labelled)
    images = "".join(f'<parentImage id="CXR{n}_IM-1-{v}"/>' for v in (1, 2, 3))
    return f"<eCitation>{texts}{images}</eCitation>".encode()


def record(n):
    paths = [f"CXR{n}_IM-1/{view}.png" for view in (0, 1)]
    return {"id": f"CXR{n}_IM-1", "report": REPORTS[n][1], "image_path": paths}


ANNOTATION = {
    "annotation.json": json.dumps({s: list(map(record, own)) for s, own in NUMBERS.items()})
}
R2GEN = ANNOTATION | {
    f"images/CXR{n}_IM-1/{v}.png": picture(10 * n + v + 1) for n in VIEWS for v in (0, 1)
}
NLM = {"NLMCXR_reports.tgz": archive({f"ecgen-radiology/{n}.xml": xml(n) for n in REPORTS})}
PROJECTIONS = {
    "indiana_projections.csv": "uid,filename,projection\n"
    + "".join(
        f"{n},{n}_IM-1-{v}.dcm.png,{NAMES[VIEWS[n][v - 1]]}\n" for n in VIEWS for v in (3, 1, 2)
    )
}
KAGGLE = PROJECTIONS | {
    "indiana_reports.csv": "uid,indication,findings,impression\n"
    + "".join(f"{n},{','.join(texts)}\n" for n, texts in REPORTS.items())
}
LAYOUTS = {
    "R2Gen's with NLM's": R2GEN | NLM | PROJECTIONS,
    "R2Gen's with Kaggle's": R2GEN | KAGGLE,
    "NLM's": ANNOTATION | NLM | PROJECTIONS | PICTURES,
    "Kaggle's": ANNOTATION | KAGGLE | {f"{k[3:-4]}.dcm.png": v for k, v in PICTURES.items()},
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_context_and_targets(tmp_path, layout, caplog):
    caplog.set_level("INFO", "bench")
    folder = write(tmp_path, LAYOUTS[layout])
    train, val, test = load_dataset(None, folder).splits.values()
    assert (train.indications, test.indications) == (["Fever.", "Cough"], ["", "Fall"])
    assert val.indications is None
    assert train.positions == [("Lateral", "Frontal"), ("Frontal", "Lateral")]
    assert shades(train) == [[31, 32], [11, 12]]
    assert test.attributes == {"view": ["Lateral+Lateral", "Frontal+Frontal"]}

    train, _, test = load_dataset("iu_xray:frontal_first=true", folder).splits.values()
    assert train.positions == [("Frontal", "Lateral")] * 2
    assert (shades(train), shades(test)) == ([[32, 31], [11, 12]], [[41, 42], [51, 52]])

    both = load_dataset("iu_xray:sections=findings+impression", folder).splits["train"]
    assert both.reports == ["Heart 3 is normal. Bad 3.", "Heart 1 is normal."]
    assert not caplog.text
    assert load_dataset("iu_xray:sections=impression", folder).splits["train"].reports == ["Bad 3."]
    assert "no impression are left out: 1 in train" in caplog.text


def test_reports_that_lie_elsewhere_change_no_identity(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "more", NLM | PROJECTIONS)
    plain = load_dataset(None, write(tmp_path / "iu", R2GEN))
    for place in ("more", "more/NLMCXR_reports.tgz"):
        named = load_dataset(f"iu_xray:reports={place}", "iu")
        assert named.options == {"reports": str(tmp_path / place)}
        assert named.describe() == plain.describe()
        for ours, theirs in zip(named.splits.values(), plain.splits.values(), strict=True):
            assert (ours.ids, ours.reports) == (theirs.ids, theirs.reports)
            assert shades(ours) == shades(theirs)
            assert ours.positions
            assert theirs.positions is theirs.indications is None


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (R2GEN, "sections=impression", "has the findings alone.*reports=PATH"),
        (R2GEN, "frontal_first=true", "indiana_projections.csv"),
        (R2GEN | NLM, "frontal_first=true", "indiana_projections.csv"),
        (R2GEN, "reports=absent", "there is no absent"),
        (R2GEN, "reports=images", "neither NLM's reports nor Kaggle's"),
        (R2GEN, "split_file=annotation.json", "split_file does not apply"),
    ],
)
def test_what_the_files_cannot_give_is_refused(tmp_path, monkeypatch, files, options, message):
    monkeypatch.chdir(write(tmp_path, files))
    with pytest.raises(InputError, match=message):
        load_dataset(f"iu_xray:{options}", tmp_path)


@pytest.mark.slow
@needs_shared
def test_the_real_reports_and_views():
    spec = f"iu_xray:frontal_first=true,sections=impression,reports={SOURCES}"
    nlm, kaggle = load_dataset(spec, IU), load_dataset(f"{spec}/indiana_reports.csv", IU)
    assert nlm.standard_split is True
    assert [len(split.ids) for split in nlm.splits.values()] == [2063, 296, 590]
    differences = Counter()
    for ours, theirs in zip(nlm.splits.values(), kaggle.splits.values(), strict=True):
        assert ours.reports == theirs.reports
        assert ours.positions == theirs.positions
        differences.update(
            b for a, b in zip(ours.indications, theirs.indications, strict=True) if a != b
        )
    assert differences == {"": 3}

    # A chest is nearly its own mirror image from the front, and not from the side.
    def symmetry(name):
        pixels = read_image(IU / "images" / name, 32).astype(float)
        return np.corrcoef(pixels.ravel(), pixels[:, ::-1].ravel())[0, 1]

    train = nlm.splits["train"]
    swapped = [names for names in train.images.names if names[0].endswith("1.jpg")]
    assert len(swapped) > 200
    assert np.mean([symmetry(first) > symmetry(second) for first, second in swapped]) > 0.9
