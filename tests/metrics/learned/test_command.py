import sys

import pytest

from metrics import InputError, Scorer, score
from metrics.registry import split_specs
from tests.metrics.learned.models import PREDICTIONS, REFERENCES
from tests.support import ROOT, results

PROGRAM = """
import json, sys, time
pairs = [json.loads(line) for line in open(sys.argv[-2])]
open(sys.argv[0] + ".calls", "a").write(f"{len(pairs)} {sys.argv[1:-2]}\\n")
print("a model's chatter")
rows = [{"Words": len(p["prediction"].split()), "gap": len(p["reference"])} for p in pairs]
CHANGE
open(sys.argv[-1], "w").writelines(json.dumps(row) + "\\n" for row in rows)
"""


def program(tmp_path, change=""):
    (tmp_path / "words.py").write_text(PROGRAM.replace("CHANGE", change))
    return f'command:"{sys.executable}" "{tmp_path / "words.py"}"'


def test_a_program_gives_scores_and_sees_each_pair_once(tmp_path):
    spec = f"""{program(tmp_path)} 1,2 "a,bleu" 'b,lower=c',scores=words+gap,lower=gap,rouge"""
    for _ in range(2):
        scores = score(["a b", "a b", "c d e f g"], ["xy", "xy", "z"], metrics=spec)
        assert (scores["words"].value, scores["gap"].value) == (3, 5 / 3)
    assert [c.higher_is_better for c in scores.outputs.values()] == [True, True, False]
    assert (tmp_path / "words.py.calls").read_text() == "2 ['1,2', 'a,bleu', 'b,lower=c']\n"
    edited = program(tmp_path, "rows = [7] * len(rows)") + """ 1,2 "a,bleu" 'b,lower=c'"""
    assert score(["a b"], ["xy"], metrics=edited)["words"].value == 7


def test_a_command_ends_at_the_next_metric():
    assert split_specs("bleu,command:a 'b,ce' c,d,timeout=3,ce,command:e,f.py:G") == [
        *("bleu", "command:a 'b,ce' c,d,timeout=3", "ce", "command:e", "f.py:G")
    ]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ("sys.exit('out of memory')", "", "failed with status 1: out of memory"),
        ("time.sleep(60)", ",timeout=0.3", "stopped after 0.3 s"),
        ("rows.pop()", "", "gave 5 rows for 6 pairs"),
        ("sys.exit()", "", "wrote nothing"),
        ("rows[1] = float('nan')", "", "line 2: words is 'nan', not a number"),
        ("", ",scores=green", "line 1: green is missing"),
    ],
)
def test_a_programs_failure_is_an_error(tmp_path, change, options, message):
    with pytest.raises(InputError, match=message):
        score(PREDICTIONS, REFERENCES, metrics=program(tmp_path, change) + options)


def test_a_missing_program_is_named_before_any_work():
    with pytest.raises(InputError, match="'no-such-program' was not found"):
        Scorer(REFERENCES, metrics="command:no-such-program")


def test_a_run_stores_no_command_and_never_runs_one(bench, tmp_path, small_phantom):
    bench("run", "--methods=constant", "--dataset=phantom", "--metrics", program(tmp_path))
    (record,) = results(tmp_path / "runs")
    assert record["shuffled"]["words"]["value"] == record["metrics"]["words"]["value"] > 5
    (folder,) = (tmp_path / "runs").glob("constant-*")
    assert not any(b"words.py" in file.read_bytes() for file in folder.glob("*.*"))


STAND_INS = {
    "green": (
        "green_score",
        "import os\n"
        "assert os.environ['CUDA_VISIBLE_DEVICES'] == '2', 'with several GPUs it needs RANK'\n"
        "class GREEN:\n"
        "    def __init__(self, name, output_dir, compute_summary_stats=True):\n"
        "        assert not compute_summary_stats, 'that needs another model'\n"
        "    def __call__(self, refs, hyps):\n"
        "        scores = [len(h) / len(r) for h, r in zip(hyps, refs)]\n"
        "        answers = {'green_analysis': ['[Matched Findings]:'] * len(refs)}\n"
        "        return 0, 0, scores, '', answers\n",
        {"green": 0.75 / 2, "green_unreadable": 0},
    ),
    "ratescore": (
        "RaTEScore",
        "class RaTEScore:\n"
        "    def __init__(self, use_gpu, affinity_matrix): pass\n"
        "    def compute_score(self, said, true):\n"
        "        return [len(a) / len(b) for a, b in zip(said, true) if a]\n",
        {"ratescore": 0.75 / 2},
    ),
}


@pytest.mark.parametrize("name", STAND_INS)
def test_the_examples_with_stand_ins_for_their_packages(tmp_path, monkeypatch, name):
    module, code, expected = STAND_INS[name]
    (tmp_path / f"{module}.py").write_text(code)
    (tmp_path / "torch.py").write_text("class cuda:\n    is_available = bool\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    spec = (
        f'command:"{sys.executable}" "{ROOT}/docs/examples/{name}.py",scores={"+".join(expected)}'
    )
    scores = score(["", "Normal"], ["Opacity.", "Opacity."], 0, metrics=spec).as_json()["metrics"]
    assert {key: each["value"] for key, each in scores.items()} == expected
