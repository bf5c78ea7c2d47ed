from dataclasses import asdict

import numpy as np
import pytest
import torch

from bench.ablations.ablation import built_in_ablations, load_ablation, plan_ablation
from leaderboards.published import published
from methods.registry import find
from tests.support import results

pytestmark = pytest.mark.usefixtures("small_phantom")
QUICK = ("--set", "epochs=1", "--set", "max_length=8")
OF_NETWORKS = sorted(set(built_in_ablations()) - {"self-critical"})


@pytest.mark.slow
def test_all_six_studies_run_and_share_their_rows(bench, tmp_path):
    assert len(OF_NETWORKS) == 6
    printed = {name: bench("ablate", name, *QUICK).out for name in OF_NETWORKS}
    # 8 of DCL's 13 rows are distinct and apply at this preset, as are 12 of kb_align's 15.
    assert len(results(tmp_path)) == 8 + 12
    assert printed["dcl-components"].count("not applicable") == 2
    for name, text in printed.items():
        table = (tmp_path / "runs" / f"ablation-{name}.md").read_text()
        assert "SYNTHETIC" in text
        assert "quoted" not in table
        assert all(row.name in table for row in load_ablation(name).rows)
    assert "already finished" in bench("run", "--methods", "dcl_base", "--no-constant", *QUICK).err


@pytest.mark.slow
def test_the_self_critical_rows_go_on_from_the_first_and_show_their_length(bench, tmp_path):
    quick = (*QUICK, "--set", "critical_samples=2")
    done = bench("ablate", "self-critical", *quick)
    assert done.err.count("going on from the model of") == 3
    table = (tmp_path / "runs" / "ablation-self-critical.md").read_text()
    for column in ("Length ratio", "Distinct", "Finding score"):
        assert column in table
    assert sorted(len(each["history"]) for each in results(tmp_path)) == [1, 2, 2, 2]

    whole = ("--methods", "kb_align", "--set", "critical_epochs=1", "--out", "whole")
    assert "going on" not in bench("run", *whole, *quick, "--no-constant").err
    (weights,) = tmp_path.glob("whole/*/model/weights.safetensors")
    continued = tmp_path / "runs" / weights.relative_to(tmp_path / "whole")
    assert weights.read_bytes() == continued.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("name", OF_NETWORKS)
def test_every_row_is_a_real_switch(name, task, models):
    study = load_ablation(name)
    entries = [find(row.method) for row in study.rows]
    small = {"encoder": models / "dinov2", "image_size": 64, "width": 32, "feature_dropout": 0}
    if name.startswith("dcl"):
        small["text_model"] = models / "bert"
    losses = []
    for experiment in plan_ablation(
        study, entries, "lite", "phantom", {e.name: small for e in entries}
    ):
        method = experiment.entry.cls(experiment.config)
        data, network = method.set_up(task), method.network.eval()
        for start in (0, 8):  # the first step fills the retrieval queue that the second reads
            torch.manual_seed(0)
            loss = network(data.batch(np.arange(start, start + 8)))["loss"].item()
        losses.append((sum(p.numel() for p in network.parameters()), loss))
    assert len(set(losses)) == len(study.rows)


@pytest.mark.parametrize("name", sorted(set(OF_NETWORKS) - {"kb-memory"}))
def test_every_paper_row_finds_its_published_figures(name):
    study = load_ablation(name)
    dataset = "mimic_cxr" if name == "dcl-clinical" else "iu_xray"
    for row in study.rows:
        figures = published(study.paper, study.table, dataset, row.published)
        assert set(figures) == (set() if row.name.startswith("Control") else set(study.metrics))


STUDY = """title = "Mine"
method = "constant"
metrics = ["bleu_1"]
rows = [{ name = "one", set = { candidates = 1 } }, { name = "drawn", method = "random" }]
"""


@pytest.mark.slow
def test_a_users_study(bench, tmp_path):
    (tmp_path / "mine.toml").write_text("\ufeff" + STUDY, encoding="utf-8", newline="\r\n")
    assert asdict(load_ablation("mine.toml").rows[0])["set"] == {"candidates": 1}
    lines = bench("ablate", "mine.toml", "--seeds", "0,1").out.splitlines()
    assert any(line.startswith("drawn") and "±" in line for line in lines)
    assert len(results(tmp_path)) == 4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("candidates", "candidate", "did you mean 'candidates'"),
        ("metrics", "metric", "did you mean 'metrics'"),
        ("bleu_1", "bleu1", "did you mean 'bleu_1'"),
        ("drawn", "one", "repeated"),
        ('name = "one", ', "", "field `name` - at `$.rows[0]`"),
        ('"Mine"', "Mine", "line 1"),
        ('"Mine"', "3", "Expected `str`, got `int` - at `$.title`"),
    ],
)
def test_a_bad_study_is_refused(refused, tmp_path, old, new, message):
    (tmp_path / "mine.toml").write_text(STUDY.replace(old, new))
    assert message in refused("ablate", "mine.toml")
    assert "did you mean 'kb-size'" in refused("ablate", "kb_size")
