import json
import shutil

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache

from metrics import InputError, Scorer, make_reward, score
from metrics.base.cache import cache_folder
from metrics.learned import base, bertscore
from metrics.learned.bertscore import DEFAULT_MODEL
from tests.metrics.learned.models import PREDICTIONS, REFERENCES, write_bert
from tests.support import SHARED, needs_shared

NAMES = ["bertscore_precision", "bertscore_recall", "bertscore_f1"]
needs_weights = pytest.mark.skipif(
    not isinstance(try_to_load_from_cache(DEFAULT_MODEL, "model.safetensors"), str),
    reason=f"{DEFAULT_MODEL} is not in the Hugging Face cache",
)


def plain(folder):
    return f"bertscore:{folder},rescale=false"


def f1(spec, predictions=PREDICTIONS):
    return score(predictions, REFERENCES, 0, metrics=spec)["bertscore_f1"].value


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
@pytest.mark.parametrize(("layer", "idf"), [(2, False), (3, True)])
def test_each_pair_equals_the_makers_package(bert, tmp_path, layer, idf):
    import bert_score

    baseline = tmp_path / "baseline.tsv"
    baseline.write_text("LAYER,P,R,F\n0,0,0,0\n1,0,0,0\n2,0.1,0.2,0.3\n3,0.4,0.5,0.6\n")
    options = {"lang": "en", "rescale_with_baseline": True, "baseline_path": str(baseline)}
    theirs = bert_score.score(PREDICTIONS, REFERENCES, str(bert), layer, idf=idf, **options)
    spec = f"bertscore:{bert},layer={layer},idf={idf},baseline={baseline}"
    for name, expected in zip(NAMES, theirs, strict=True):
        reward = make_reward(spec, {name: 1}, corpus=REFERENCES)
        np.testing.assert_allclose(reward(PREDICTIONS, REFERENCES), expected, atol=1e-5)
    assert f1(spec) == pytest.approx(theirs[2].mean().item(), abs=1e-5)


@pytest.mark.slow
@needs_weights
@needs_shared
def test_real_weights_give_rexranks_figure(bench):
    predictions = SHARED / "predictions" / "cvt2distilgpt2.csv"
    references = SHARED / "rexrank" / "ReXRank_IUXray_test.json"
    done = bench("score", predictions, "--references", references, "--metrics=bertscore", "--json")
    found = json.loads(done.out)["metrics"]["bertscore_f1"]["value"]
    assert found == pytest.approx(0.482016, abs=1e-5)


def test_an_empty_report_scores_zero_and_spacing_does_not_count(bert):
    reward = make_reward(plain(bert))
    assert reward(["", " No  acute disease.\r\n"], [REFERENCES[4]] * 2) == pytest.approx([0, 1])


def test_each_text_is_encoded_once_and_then_read_from_disk(bert, encoded):
    scorer = Scorer(REFERENCES, metrics=plain(bert))
    first = scorer.score(PREDICTIONS)["bertscore_f1"]
    assert scorer.shuffled(PREDICTIONS)["bertscore_f1"].value < first.value
    scorer.compare(PREDICTIONS, {"reversed": PREDICTIONS[::-1]}, resamples=9)
    assert sum(encoded) == len({*PREDICTIONS, *REFERENCES})
    base._in_use.clear()
    encoded.clear()
    assert f1(plain(bert)) == first.value
    assert not encoded


def test_scores_stay_right_when_vectors_cannot_be_kept(bert, tmp_path, monkeypatch):
    expected = Scorer(REFERENCES, metrics=plain(bert)).shuffled(PREDICTIONS)["bertscore_f1"].value
    (tmp_path / "file").touch()
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr(bertscore, "_KEPT_BYTES", 5000)
    found = Scorer(REFERENCES, metrics=plain(bert)).shuffled(PREDICTIONS)["bertscore_f1"].value
    assert found == pytest.approx(expected, abs=1e-6)


def test_a_damaged_cache_gives_the_same_score(bert):
    reward = make_reward(plain(bert))
    expected = f1(plain(bert))
    (file,) = (cache_folder() / "metrics").iterdir()
    content = file.read_bytes()
    value = reward(PREDICTIONS, REFERENCES)[:1].tobytes()
    assert content.count(value) == 1
    for damaged in (content.replace(value, bytes(8)), b"x" * 5000, content[:5000]):
        file.write_bytes(damaged)
        assert f1(plain(bert)) == pytest.approx(expected, abs=1e-6)


def test_the_signature_follows_the_weights_and_not_their_place(bert, tmp_path, empty_hub):
    def signature(spec):
        return Scorer(REFERENCES, metrics=spec).outputs["bertscore_f1"].signature

    repository = empty_hub / "models--some--model"
    shutil.copytree(bert, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("a" * 40)
    assert signature(plain("some/model")) == signature(plain(bert))
    write_bert(tmp_path / "other", seed=1)
    others = [plain(tmp_path / "other"), f"{plain(bert)},layer=1", f"{plain(bert)},idf=true"]
    assert len({signature(spec) for spec in [plain(bert), *others]}) == 4
    assert len({f1(spec) for spec in [plain(bert), *others]}) == 4


def test_weights_that_cannot_be_had_give_missing_scores_with_reasons(empty_hub):
    scores = score(PREDICTIONS, REFERENCES, 0, metrics="rexrank,f1chexbert")
    assert [name for name, each in scores.metrics.items() if each.value] == ["sentence_bleu_2"]
    assert "distilroberta-base; name a folder" in scores["bertscore_f1"].reason
    assert "chexbert=FILE" in scores["sembscore"].reason
    assert "RadGraph" in scores["radcliq_v1"].reason


def test_a_model_with_missing_weights_or_its_own_code_is_not_scored(bert, tmp_path):
    config = json.loads((bert / "config.json").read_text())
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    for change, reason in (({"num_hidden_layers": 4}, "lacks 16 weights"), (own, "cannot load")):
        folder = shutil.copytree(bert, tmp_path / "model", dirs_exist_ok=True)
        (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
        (folder / "config.json").write_text(json.dumps(config | change))
        assert reason in score(PREDICTIONS, REFERENCES, 0, metrics=plain(folder))[NAMES[2]].reason
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("options", "message"), [("", "no baseline"), (",rescale=false,layer=4", "has 3 layers")]
)
def test_impossible_options_are_refused(bert, options, message):
    with pytest.raises(InputError, match=message):
        f1(f"bertscore:{bert}{options}")
