import json
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from bench.datasets import load_dataset
from methods.models.dcl import knowledge
from methods.models.dcl.knowledge import find_triplets, joined_to_graph, share_entering
from methods.models.dcl.triplets import read_entities, read_triplets
from metrics import InputError
from metrics.text.protocols import tokenise_r2gen
from tests.support import IU, SHARED, make_method, needs_shared

REPORT = "small opacities in the left lungs may represent pneumonia . no pleural effusion ."


@pytest.fixture
def triplets(task, tmp_path):
    def call(**sources):
        for key, content in sources.items():
            if not isinstance(content, str):
                sources[key] = tmp_path / f"{key}.json"
                sources[key].write_text(json.dumps(content))
        one = replace(task, ids=["a"], reports=[REPORT], raw_reports=[REPORT.capitalize()])
        found, record = find_triplets(make_method("dcl", **sources).config, one)
        return found[0], record

    return call


def test_built_in_rules(triplets):
    found, record = triplets()
    assert found == [
        ("opacity", "located_at", "lung"),
        ("pneumonia", "located_at", "lung"),
        ("opacity", "suggestive_of", "pneumonia"),
        ("small", "modify", "opacity"),
        ("left", "modify", "lung"),
        ("effusion", "located_at", "pleural"),
    ]
    assert (record["entities"], record["triplets"]) == ("builtin", "builtin")


def test_entities_from_a_file(triplets):
    found, record = triplets(
        entities={"a": {"ANATOMY": ["Left Lungs"], "OBSERVATION": ["pneumonia"]}}
    )
    assert found == [("pneumonia", "located_at", "left lungs")]
    assert record["entities"] == "entities.json"


@pytest.mark.parametrize(("offline", "downloads"), [(False, "absent files"), (True, "nothing")])
def test_entities_from_stanza(triplets, monkeypatch, offline, downloads):
    def pipeline(language, package, processors, download_method, **_):
        assert download_method == downloads
        assert (language, package, processors) == ("en", "mimic", {"ner": "radiology"})
        named = {"pleural": "ANATOMY", "Effusion": "OBSERVATION", "may": "UNCERTAINTY"}
        entities = [SimpleNamespace(text=text, type=kind) for text, kind in named.items()]
        return SimpleNamespace(bulk_process=lambda texts: [SimpleNamespace(entities=entities)])

    methods = SimpleNamespace(NONE="nothing", REUSE_RESOURCES="absent files")
    stanza = SimpleNamespace(Pipeline=pipeline, DownloadMethod=methods)
    monkeypatch.setitem(sys.modules, "stanza", stanza)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", offline)
    found, record = triplets(entities="stanza")
    assert (found, record["entities"]) == ([("effusion", "located_at", "pleural")], "stanza")


def test_triplets_from_dcls_file_survive_parsing(triplets):
    stored = ["air-fluid level#located_at#Lung", "#2 rib#modify#bone"]
    found, record = triplets(triplets=[{"id": "a", "entity": [], "triplet": stored}])
    assert found == [("air-fluid level", "located_at", "lung"), ("#2 rib", "modify", "bone")]
    assert record["triplets"] == "dcl:triplets.json"


def test_triplets_from_radgraph_need_both_ends_in_the_report(triplets):
    entities = {
        "1": {"tokens": "Effusion", "relations": [["located_at", "2"], ["located_at", "3"]]},
        "2": {"tokens": "lungs", "relations": []},
        "3": {"tokens": "spine", "relations": []},
    }
    found, record = triplets(triplets={"p1/s1.txt": {"text": "", "entities": entities}})
    assert found == [("effusion", "located_at", "lungs")]
    assert record["triplets"] == "radgraph:triplets.json"


def annotated(place):
    effusion = {"tokens": "Effusion ", "relations": [["located_at", "2"]]}
    return {"entities": {"1": effusion, "2": {"tokens": place, "relations": []}}}


def test_radgraphs_test_file_counts_what_either_labeler_marked_once(tmp_path):
    reports = {
        "a": {"text": "", "labeler_1": annotated("base"), "labeler_2": annotated("base")},
        "b": {"text": "", "labeler_1": annotated("base"), "labeler_2": annotated("lung")},
    }
    (tmp_path / "test.json").write_text(json.dumps(reports, indent=1))
    assert read_triplets(tmp_path / "test.json") == {
        ("effusion", "located_at", "base"): 2,
        ("effusion", "located_at", "lung"): 1,
    }


@pytest.mark.parametrize("lines", [1, 3])
def test_radgraph_xl_counts_tokens_from_the_start_of_the_report(tmp_path, lines):
    report = {
        "doc_key": 0,
        "sentences": [["Clear", "."], [" Small ", "nodule", "in", "Lower", "lobe", "."]],
        "ner": [[], []],
        "relations": [[], [[2, 2, 3, 3, "modify"], [3, 3, 5, 6, "located_at"]]],
    }
    (tmp_path / "xl.jsonl").write_text(f"{json.dumps(report)}\r\n\r\n" * lines, "utf-8-sig")
    assert read_triplets(tmp_path / "xl.jsonl") == {
        ("small", "modify", "nodule"): lines,
        ("nodule", "located_at", "lower lobe"): lines,
    }


def test_a_bad_line_of_json_lines_is_named(tmp_path):
    (tmp_path / "xl.jsonl").write_text(f'{json.dumps(annotated("base"))}\n\n{{"sentences": [')
    with pytest.raises(InputError, match="line 3: not valid JSON"):
        read_triplets(tmp_path / "xl.jsonl")


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"entities": {"b": {"ANATOMY": []}}}, "lacks 1 training studies: 'a'"),
        ({"entities": {"a": {"ANATOMY": "lung"}}}, "not an entity file"),
        ({"entities": {"a": {"ANATOMY": ["knee"]}}}, "could never grow"),
        ({"triplets": [{"id": "a", "triplet": ["a-located_at-b"]}]}, "subject#relation#object"),
        ({"triplets": {"a": 1}}, "neither RadGraph"),
        ({"triplets": {"a": {"text": ""}}}, "neither RadGraph"),
        ({"triplets": {"sentences": [["a"]], "relations": [[[0, 0, 1, 1, "modify"]]]}}, "neither"),
        ({"triplets": "absent.json"}, "cannot read absent.json"),
    ],
)
def test_bad_knowledge_is_refused(triplets, sources, message):
    with pytest.raises(InputError, match=message):
        triplets(**sources)


@needs_shared
def test_stanzas_real_output_gives_the_papers_entities(task):
    path, rows = (
        SHARED / "entities" / "stanza_train.json",
        load_dataset("iu_xray", IU).splits["train"],
    )
    real = replace(task, ids=rows.ids, reports=tokenise_r2gen(rows.reports, iu=True))
    _, record = find_triplets(make_method("dcl", entities=path).config, real)
    assert set(read_entities(path)) == set(rows.ids)
    assert record["distinct_entities"] == 739
    assert record["triplets_per_report"] > 5


def test_cached_triplets_are_the_same_and_follow_the_reports(task, tmp_path, monkeypatch):
    config = make_method("dcl").config
    assets, table = knowledge.training_knowledge(config, task, tmp_path)
    other = replace(task, reports=task.reports[::-1])
    assert knowledge.training_knowledge(config, other, tmp_path)[1].equal(table.flip(0))
    monkeypatch.setattr(knowledge, "find_triplets", lambda *_: pytest.fail("found twice"))
    again = knowledge.training_knowledge(config, task, tmp_path)
    assert again[0] == assets
    assert again[1].equal(table)


@pytest.mark.parametrize("damage", [lambda b: bytes(len(b)), lambda b: b[: len(b) // 2]])
def test_damaged_triplets_are_found_again_with_a_note(task, tmp_path, caplog, damage):
    config = make_method("dcl").config
    assets, table = knowledge.training_knowledge(config, task, tmp_path)
    path = tmp_path / "triplets.sqlite"
    path.write_bytes(damage(path.read_bytes()))
    again = knowledge.training_knowledge(config, task, tmp_path)
    assert again[0] == assets
    assert again[1].equal(table)
    assert f"{path} is damaged" in caplog.text
    caplog.clear()
    assert knowledge.training_knowledge(config, task, tmp_path)[0] == assets
    assert not caplog.text


def test_synonyms_bring_triplets_into_the_graph():
    given = [("old", "modify", "callus"), ("callus", "located_at", "ribs"), ("x", "modify", "y")]
    joined = joined_to_graph(given)
    assert joined == [("callus", "located_at", "bone"), given[0], given[2]]
    assert (share_entering([given]), share_entering([joined])) == (0, 2 / 3)


def test_marked_negation_tells_a_finding_from_its_denial(triplets):
    found, _ = triplets(negation="marked")
    assert {target for subject, _, target in found if subject == "present"} == {
        "opacity",
        "pneumonia",
    }
    assert not any("effusion" in triplet for triplet in found)
    assert any("effusion" in triplet for triplet in triplets()[0])
