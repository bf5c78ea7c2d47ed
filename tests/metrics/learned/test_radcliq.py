import json

import numpy as np
import pytest

from leaderboards.published import rexrank_rows
from metrics import InputError, score
from metrics.core import resampling
from metrics.core.estimate import Estimate
from metrics.learned import bertscore
from metrics.learned.radcliq import radcliq
from tests.metrics.learned.models import write_bert, write_chexbert
from tests.metrics.learned.test_radgraph import SAID, TRUE

PARTS = ["radgraph_yu", "bertscore_f1", "sembscore", "sentence_bleu_2"]


def of(*parts):
    return radcliq(np.array([parts])).values()


def test_known_values():
    assert of(1, 1, 1, 1)["radcliq_v1"] == pytest.approx(-1.440690, abs=1e-6)
    assert of(0.5, 1, 1, 1)["radcliq_v1_inverse"] == pytest.approx(-1.222371, abs=1e-6)
    # v0 was fitted to counts of errors, whose mean it gives at the inputs' means.
    assert of(0.53984, 0.63125, 0.77168, 0.46074)["radcliq_v0"] == pytest.approx(1.6417, abs=1e-4)


def test_rexranks_rows_follow_from_their_own_parts():
    rows = rexrank_rows()
    assert len(rows) == 25
    for row in rows.values():
        found = of(*(row[name] for name in PARTS))["radcliq_v1_inverse"]
        assert found == pytest.approx(row["radcliq_v1_inverse"], abs=0.004)


def test_the_reciprocal_has_no_interval_across_its_pole():
    def interval(*levels):
        statistic = radcliq(np.repeat(np.array(levels * 4)[:, None], 4, 1))
        replicates = resampling.bootstrap([statistic], np.arange(8), 200)
        name = "radcliq_v1_inverse"
        found = Estimate(statistic.values()[name], replicates[name], 8).score()
        return found.low, found.high

    assert interval(0.3, 0.95) == (None, None)
    assert 0 < interval(0.2, 0.4)[0] < 1


def test_rexrank_joins_its_four_parts(tmp_path, monkeypatch):
    write_bert(tmp_path / "bert", layers=5)
    write_chexbert(tmp_path / "chexbert")
    (tmp_path / "saved.json").write_text(json.dumps([SAID, TRUE]))
    monkeypatch.chdir(tmp_path)
    options = "bertscore=bert,chexbert=chexbert/chexbert.pth,annotations=saved.json"
    sides = ["A small effusion."], ["Small left effusion."]
    with pytest.raises(InputError, match="was fitted to"):
        score(*sides, 0, metrics=f"radcliq:{options}")
    made = bertscore.content_digest(tmp_path / "bert" / "model.safetensors")
    monkeypatch.setattr(bertscore, "_DEFAULT_WEIGHTS", made)
    scores = score(*sides, 0, metrics=f"rexrank:{options}")
    for name, expected in of(*(scores[name].value for name in PARTS)).items():
        assert scores[name].value == pytest.approx(expected)
    assert not scores.outputs["radcliq_v1"].higher_is_better
