"""`compare`: which reports are one system, and what its verdicts are about."""

import json
import shutil

import pytest

from bench import api
from metrics import InputError
from tests.support import made_up_reports

REFERENCES = made_up_reports(60, 0)
OPTIONS = ("--references", "refs.txt", "--metrics", "bleu,rouge")


def system(right, seed):
    return REFERENCES[:right] + made_up_reports(60 - right, seed)


@pytest.fixture(autouse=True)
def files(tmp_path):
    """Method b is far better than a. The seeds of c differ by more than c differs from a."""
    (tmp_path / "refs.txt").write_text("\n".join(REFERENCES))
    for name, rights in {"a": (0, 1, 2), "b": (40, 41, 42), "c": (30, 1, 2)}.items():
        for seed, right in enumerate(rights):
            (tmp_path / f"{name}{seed}.txt").write_text("\n".join(system(right, seed + 1)))


def compared(bench, *systems):
    found = json.loads(bench("compare", *systems, *OPTIONS, "--json").out)
    return [row for row in found["differences"] if row["metric"] == "rouge_l"]


def test_single_files_get_a_verdict_about_those_files(bench):
    b, same = compared(bench, "a0.txt", "b0.txt", "a0.txt")
    assert (b["system"], b["system_seeds"], same["p"]) == ("b0.txt", None, 1)
    assert b["p_holm"] < 0.05 and 0 < b["detectable"] < b["difference"]
    out = bench("compare", "a0.txt", "b0.txt", *OPTIONS).out
    assert out.count("these reports are better") == 5
    assert all(word in out for word in ("bleu_1", "bleu_2", "bleu_3", "Detectable", "Holm"))
    assert bench("compare", "a0.txt", "a0.txt", *OPTIONS).out.count("identical here") == 5
    assert "very reports in a0.txt and b0.txt" in out


def test_seeds_count_in_a_verdict(bench):
    (lucky,) = compared(bench, "a0.txt", "c0.txt")
    b, c = compared(bench, "a0.txt,a1.txt,a2.txt", "b?.txt", "c*.txt")
    assert (b["baseline_seeds"], b["system_seeds"]) == (3, 3)
    assert max(lucky["p_holm"], b["p_holm"]) < 0.05 < c["p"]


def test_python_takes_paths_or_reports(bench):
    (expected,) = compared(bench, "a?.txt", "b?.txt")
    sides = {"a": ["a0.txt", "a1.txt", "a2.txt"], "b": [system(40 + i, i + 1) for i in range(3)]}
    (row,) = api.compare(sides, REFERENCES, metrics="rouge").differences
    assert (row.system, row.p) == ("b", pytest.approx(expected["p"]))
    (row,) = api.compare([system(0, 1), system(40, 1)], REFERENCES, metrics="rouge").differences
    assert (row.system, row.system_seeds) == ("system 2", None)


def test_saved_rows_are_pooled_by_their_records(bench, tmp_path):
    for name in "ab":
        for seed in range(3):
            api.score(f"{name}{seed}.txt", "refs.txt", metrics="rouge", name=name, seed=seed)
    (expected,) = compared(bench, "a?.txt", "b?.txt")
    folders = sorted(tmp_path.glob("runs/*"))
    for systems in (["runs"], folders, ["runs/a-*", "runs/b-*"], [folders[0], "runs"]):
        assert compared(bench, *systems) == [expected | {"system": "b"}]
    for folder in folders[:3]:
        shutil.copytree(folder, tmp_path / "copy" / folder.name)
    (copy,) = compared(bench, "runs/a-*", "copy")
    assert (copy["baseline_seeds"], copy["system_seeds"], copy["p"]) == (3, 3, 1)
    with pytest.raises(InputError, match="more than one system"):
        api.compare({"x": "runs", "y": "copy"}, "refs.txt")


@pytest.mark.slow
@pytest.mark.usefixtures("small_phantom")
def test_a_trained_method_needs_two_seeds(bench, tmp_path):
    bench("run", "--methods", "random", "--seeds", "0,1", "--metrics", "rouge")
    first, second = sorted(tmp_path.glob("runs/random-*"))
    (row,) = api.compare([first, second], metrics="rouge").differences
    assert (row.no_verdict, row.p, row.low) == ("one seed", None, None)
    assert "--seeds 0,1,2" in bench("compare", first, second, "--metrics", "rouge").out
    row = api.compare(["runs"], metrics="rouge").differences[-1]
    assert (row.system, row.system_seeds, row.baseline_seeds) == ("random", 2, None)
    assert row.p is not None


@pytest.mark.parametrize(
    ("systems", "message"),
    [
        ("a?.txt", "at least two"),
        ("a0.txt,./a0.txt b0.txt", "the same reports"),
        ("a0.txt,absent.txt b0.txt", "cannot read absent.txt"),
        ("z*.txt b0.txt", "cannot read z*.txt"),
        ("a0.txt,. b0.txt", "both files and folders"),
        (". b0.txt", "give a pattern"),
    ],
)
def test_mistakes_get_one_line(refused, systems, message):
    assert message in refused("compare", *systems.split(), *OPTIONS)
