import json
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from bench.datasets import load_dataset
from methods.models.dcl import knowledge
from methods.models.dcl.entities import read_entities
from methods.models.dcl.triplets import find_triplets
from metrics import InputError
from metrics.text.cleaning import tokenise_r2gen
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


def test_entities_from_stanza(triplets, monkeypatch):
    def pipeline(language, package, processors, **_):
        assert (language, package, processors) == ("en", "mimic", {"ner": "radiology"})
        named = {"pleural": "ANATOMY", "Effusion": "OBSERVATION", "may": "UNCERTAINTY"}
        entities = [SimpleNamespace(text=text, type=kind) for text, kind in named.items()]
        return SimpleNamespace(bulk_process=lambda texts: [SimpleNamespace(entities=entities)])

    monkeypatch.setitem(sys.modules, "stanza", SimpleNamespace(Pipeline=pipeline))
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


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"entities": {"b": {"ANATOMY": []}}}, "lacks 1 training studies: 'a'"),
        ({"entities": {"a": {"ANATOMY": "lung"}}}, "not an entity file"),
        ({"entities": {"a": {"ANATOMY": ["knee"]}}}, "could never grow"),
        ({"triplets": [{"id": "a", "triplet": ["a-located_at-b"]}]}, "subject#relation#object"),
        ({"triplets": {"a": 1}}, "neither RadGraph"),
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
