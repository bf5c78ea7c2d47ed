from dataclasses import replace

import pytest

import bench
from bench.datasets.phantom import phantom
from metrics import InputError
from metrics.clinical.labelers.rules import RuleLabeler
from metrics.clinical.labels import LABELS, present

HEART = LABELS.index("Cardiomegaly")


def enlarged(reports):
    return present(RuleLabeler().label(reports))[:, HEART].tolist()


def hinted(split):
    hints = ["Swollen ankles." if big else "Cough." for big in enlarged(split.reports)]
    return replace(split, indications=["", *hints[1:]])


def test_it_states_the_finding_that_the_indication_gives_away(tmp_path):
    dataset = phantom((120, 60, 40))
    dataset = replace(dataset, splits={k: hinted(v) for k, v in dataset.splits.items()})
    (record,) = bench.run("indication", dataset=dataset, out=tmp_path, metrics="ce", constant=False)
    (folder,) = tmp_path.glob("indication-*")
    truth = enlarged(dataset.split("test").reports)[1:]
    assert any(truth)
    assert enlarged(list(bench.load_run(folder).predictions.values()))[1:] == truth
    assert record.inputs == ["indication"]
    assert not [file for file in folder.rglob("*.*") if b"ankles" in file.read_bytes()]


def test_a_dataset_without_indications_is_refused(tmp_path):
    with pytest.raises(InputError, match="indication, and the train split"):
        bench.run("indication", dataset=phantom((8, 2, 2)), out=tmp_path, constant=False)
