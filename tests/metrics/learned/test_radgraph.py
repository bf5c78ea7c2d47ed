import json
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metrics import InputError, Scorer, make_reward, score
from metrics.learned.radgraph import _unpacked, f1_scores, graph_of
from tests.metrics.learned.models import PREDICTIONS, REFERENCES, write_radgraph

LEVELS = ["radgraph_simple", "radgraph_partial", "radgraph_complete"]


def annotation(text, *entities):
    keys = ("tokens", "label", "relations")
    numbered = {str(n): dict(zip(keys, e, strict=True)) for n, e in enumerate(entities, 1)}
    return {"text": text, "entities": numbered}


TRUE = annotation(
    "Small left effusion .",
    ("Small", "OBS-DP", [["modify", "3"]]),
    ("left", "ANAT-DP", []),
    ("effusion", "OBS-DP", [["located_at", "2"]]),
)
SAID = annotation(
    "A small effusion .", ("small", "OBS-DP", [["modify", "2"]]), ("effusion", "OBS-DP", [])
)


def test_the_four_scores_of_a_worked_example():
    said, true = graph_of(SAID), graph_of(TRUE)
    assert f1_scores(said, true) == pytest.approx([0.4, 0, 0.4, 0.2])
    assert f1_scores(said, true, lowercase=True) == pytest.approx([0.8, 0.4, 0.4, 0.2])
    assert f1_scores(true, true) == [1, 1, 1, 1]
    lone = graph_of(annotation("", ("clear", "OBS-DP", [])))
    assert f1_scores(lone, lone) == [1, 1, 1, 0.5]
    assert f1_scores([], []) == [0, 0, 0, 0]


@st.composite
def annotations(draw):
    count = draw(st.integers(0, 5))
    targets = st.sampled_from([str(n + 1) for n in range(count or 1)])
    relations = st.lists(st.tuples(st.sampled_from(["modify", "located_at"]), targets), max_size=2)
    entity = st.tuples(st.sampled_from(["a", "A", "b"]), st.sampled_from("XY"), relations)
    return annotation("", *(draw(entity) for _ in range(count)))


@given(annotations(), annotations())
def test_three_scores_equal_the_makers_reward(said, true):
    rewards = pytest.importorskip("radgraph.rewards", reason="the radgraph extra is not installed")
    expected = rewards.compute_reward(said, true, "all")
    assert f1_scores(graph_of(said), graph_of(true))[:3] == pytest.approx(expected)


@pytest.mark.slow
def test_the_annotator_from_a_folder_an_archive_or_saved_output(tmp_path, capsys):
    predictions = [*PREDICTIONS[:-1], ""]
    _, rows, said, true = write_radgraph(tmp_path)(hyps=predictions, refs=REFERENCES)
    assert len({tuple(row) for row in rows}) == 3
    (tmp_path / "saved.json").write_text(json.dumps(said + true))
    folder = (tmp_path / "radgraph").rename(tmp_path / "weights")
    with tarfile.open(tmp_path / "weights.tar.gz", "w:gz") as archive:
        archive.add(folder, ".")
    capsys.readouterr()
    signatures = []
    for option in (f"radgraph={folder}", f"radgraph={folder}.tar.gz"):
        reward = make_reward(f"radgraph:{option}", {"radgraph_partial": 1})
        np.testing.assert_allclose(reward(predictions, REFERENCES), rows[1])
        del reward
    for option in (f"radgraph={folder}", f"radgraph={folder}.tar.gz", f"annotations={tmp_path}/s*"):
        scores = score(predictions, REFERENCES, 0, metrics=f"radgraph:{option}")
        assert [scores[name].value for name in LEVELS] == pytest.approx(np.mean(rows, 1))
        signatures.append(scores.outputs["radgraph_yu"].signature)
    assert signatures[0] == signatures[1] != signatures[2]
    assert not capsys.readouterr().out
    other = score(predictions, REFERENCES, 0, metrics=f"radgraph:radgraph-xl,radgraph={folder}")
    assert "not the weights of the model radgraph-xl" in other["radgraph_xl_yu"].reason


def test_saved_annotations_are_found_by_their_text(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"0": TRUE}))
    (tmp_path / "b.jsonl").write_text(json.dumps(SAID))
    spec = f"radgraph:annotations={tmp_path}/*.json*"
    scorer = Scorer(["Small left effusion."] * 2, metrics=spec)
    assert scorer.score(["A small\neffusion.", ""], 0)["radgraph_simple"].value == 0.2
    assert "lack 1 of the texts" in scorer.score(["Other.", ""], 0)["radgraph_simple"].reason


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"text": "x"}], "annotation 1 is not in RadGraph's form"),
        ([annotation("x", ("x", "OBS-DP", [["modify", "7"]]))], "not in RadGraph's form"),
        ([annotation("x", ("X", "OBS-DP", []))], "an entity not in its text"),
        ([TRUE, SAID | {"text": TRUE["text"]}], "annotation 2 differs"),
        ([annotation("x", ("x", "Observation::uncertain", []))], "model=radgraph-xl"),
    ],
)
def test_bad_annotations_are_refused(tmp_path, content, message):
    (tmp_path / "a.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        Scorer(REFERENCES, metrics=f"radgraph:annotations={tmp_path / 'a.json'}")


def test_an_archive_is_unpacked_without_tarfiles_filter_and_stays_in_its_folder(
    tmp_path, monkeypatch
):
    monkeypatch.delattr(tarfile.TarFile, "extractall")  # before 3.11.4, it takes no filter
    (file := tmp_path / "file").write_text("weights")
    (tmp_path / "link").symlink_to(file)
    for name, inside in (("good.tgz", "./vocabulary/a.txt"), ("bad.tgz", "../a.txt")):
        with tarfile.open(tmp_path / name, "w:gz") as archive:
            archive.add(tmp_path / "link", "link")
            archive.add(file, inside)
    folder = _unpacked(tmp_path / "good.tgz", "radgraph")
    assert [path.name for path in folder.iterdir()] == ["vocabulary"]
    assert (folder / "vocabulary" / "a.txt").read_text() == "weights"
    with pytest.raises(ValueError, match="outside its folder"):
        _unpacked(tmp_path / "bad.tgz", "radgraph")
