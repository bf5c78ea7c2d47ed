"""Drawing a review, and reading its files. All ratings here are simulated."""

import base64
import io
import json
import re
import shutil
from itertools import permutations

import numpy as np
import pytest
from PIL import Image

from bench import draw_review, read_review
from bench.review.analysis import alpha, kendall_tau
from bench.review.draw import one_style
from metrics import Score
from metrics.clinical.errors import KINDS
from metrics.text.protocols import clean_r2gen
from tests.support import read_csv

FALSE = {"alphanet": 0, "betanet": 1, "gammanet": 3}


def page_data(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text("utf-8"))[1])


def simulated(key, reader, extra=0):
    """Finds `FALSE` false findings, and `extra` wrong places, and prefers alphanet's report."""

    def rating(methods):
        counts = {"false_finding": FALSE[methods[0]], "wrong_place": extra}
        return {"errors": dict.fromkeys(KINDS, 0) | counts, "best": "alphanet" in methods}

    studies = {
        str(number): {letter: rating(each["methods"]) for letter, each in study["reports"].items()}
        for number, study in enumerate(key["studies"], 1)
    }
    return {"review": key["review"], "reader": reader, "studies": studies}


def saved(folder, *contents):
    for number, content in enumerate(contents):
        (folder / f"{number}.json").write_text(json.dumps(content))
    return [folder / f"{number}.json" for number in range(len(contents))]


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("Heart normal, lungs clear.  No effusion", "Heart normal lungs clear. No effusion."),
        ("FINDINGS: Mild COPD. IMPRESSION: 1. Edema. 2. A mass.", "Mild COPD. Edema. A mass."),
        ("A right-sided PICC (unchanged).", "A right sided PICC unchanged."),
        ("The patient's XXXX are\r\nnormal.", "The patients XXXX are normal."),
        ("No acute findings. Impression on the trachea.", None),
        ("Ribs 4-6 are broken.", None),
    ],
)
def test_prose_and_its_tokens_look_the_same(report, expected):
    assert one_style(report) == one_style(clean_r2gen(report, iu=True)) == (expected or report)


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("## Findings\n**Lungs:** clear\n1) Edema\n2) A mass", "Lungs clear. Edema. A mass."),
        ("a 1 . 5 cm <unk> , since ___", "A 1.5 cm XXXX since XXXX."),
        ("A nodule of <5 mm; ?pneumonia", "A nodule of <5 mm. ?pneumonia."),
        ("A .5 cm nodule at T4.No effusion", "A 0.5 cm nodule at T4. No effusion."),
        ("No acute findings: lungs clear", "No acute findings lungs clear."),
        (" . ", ""),
    ],
)
def test_one_style_keeps_the_meaning(report, expected):
    assert one_style(report) == expected


def test_the_page_tells_nothing_and_the_key_tells_all(drawn, key):
    text, data = drawn.page.read_text("utf-8"), page_data(drawn.page)
    for secret in [*FALSE, *drawn.ids, *key["folders"], key["checksum"], "seed", "rouge"]:
        assert secret not in re.sub(r'"/9j/[^"]*', "", text)
    assert set(data) == {"review", "kinds", "studies"}
    letters = set()
    for sheet, study in zip(data["studies"], key["studies"], strict=True):
        assert set(sheet) == {"pictures", "reference", "reports"}
        assert list(sheet["reports"]) == list(study["reports"]) == sorted(study["reports"])
        for letter, report in sheet["reports"].items():
            is_gammas = study["reports"][letter]["methods"] == ["gammanet"]
            assert bool(re.fullmatch(r"Edema grade \d+\. No effusion\.", report)) == is_gammas
            letters |= {letter} if is_gammas else set()
    assert letters == set("ABC")
    assert sorted(len(study["reports"]) for study in key["studies"]) == [2] * 4 + [3] * 8
    picture = Image.open(io.BytesIO(base64.b64decode(data["studies"][0]["pictures"][0])))
    assert picture.size == (300, 150)


def test_the_key_has_each_studys_own_scores(rows, key):
    file = next(rows.glob("runs/gammanet*/per-study.csv"))
    lines = {line["id"]: line for line in read_csv(file)}
    for study in key["studies"]:
        (own,) = (each for each in study["reports"].values() if each["methods"] == ["gammanet"])
        for name in ("rouge_l", "finding_score"):
            assert own["scores"][name] == pytest.approx(float(lines[study["id"]][name]))


def test_the_seed_gives_the_sample_and_not_the_order(rows, drawn, key, tmp_path):
    def again(name, folders, **options):
        return draw_review(folders, out=tmp_path / f"{name}.html", data=rows / "data", **options)

    same = again("same", sorted((rows / "runs").glob("*/"), reverse=True))
    assert (same.page.read_bytes(), same.key.read_bytes()) == (
        drawn.page.read_bytes(),
        drawn.key.read_bytes(),
    )
    assert again("fewer", rows / "runs", studies=5).ids == drawn.ids[:5]
    assert again("other", rows / "runs", studies=5, seed=1).ids != drawn.ids[:5]

    # The same texts under another name: all that a reader has, and yet another order.
    renamed = shutil.copytree(rows / "runs", tmp_path / "runs")
    file = next(renamed.glob("gammanet*/result.json"))
    file.write_text(file.read_text().replace("gammanet", "zetanet"))
    ours, theirs = (page_data(path)["studies"] for path in (drawn.page, again("z", renamed).page))
    assert [sorted(s["reports"].values()) for s in ours] == [
        sorted(s["reports"].values()) for s in theirs
    ]
    assert ours != theirs


def test_bad_draws_write_and_replace_nothing(bench, refused, rows, tmp_path):
    command = ("review", "draw", rows / "runs", "--data", rows / "data")
    for name in ("review.html", "review-key.json"):
        (tmp_path / name).write_text("mine")
        assert f"{name} exists already" in refused(*command)
        assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
        (tmp_path / name).unlink()
    assert ".html file" in refused(*command, "--out", "key.json")
    assert "holds none" in refused(*command, "nowhere")
    (tmp_path / "a.txt").write_text("Edema.\nNo edema.")
    bench("score", "a.txt", "--references", "a.txt", "--name", "a", "--metrics", "rouge")
    assert "takes a dataset's images" in refused("review", "draw", "runs")
    assert "not scored on the same studies" in refused(*command, "runs")
    assert not list(tmp_path.glob("review*"))


@pytest.mark.slow
def test_runs_show_their_first_seed_and_resample_patients(bench, rows, tmp_path):
    content = json.loads((rows / "data" / "annotation.json").read_text())
    lines = [
        {"id": each["id"], "report": each["report"], "split": split, "patient": f"{split}{n // 3}"}
        | {"images": [str(rows / "data" / "images" / each["image_path"][0])]}
        for split, own in content.items()
        for n, each in enumerate(own)
    ]
    (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, lines)))
    options = ("--seeds", "1,2", "--metrics", "rouge")
    bench("run", "--methods", "random", "--data", "own.jsonl", *options)
    assert "may come to recognise it" in bench("review", "draw", "runs").err
    key = json.loads((tmp_path / "review-key.json").read_text())
    assert key["folders"][key["methods"].index("random")].endswith("seed1")
    for study in key["studies"]:
        study["reports"] = {letter: {"methods": ["betanet"]} for letter in study["reports"]}
    review = read_review("review-key.json", saved(tmp_path, simulated(key, "one")))
    assert review.readers["one"]["errors"] == 12
    assert review.methods["random"]["errors"] == Score(1)  # four patients give no interval


def test_a_draw_starts_no_download(refused, rows, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("pooch.retrieve", lambda *_, **__: pytest.fail("a download was started"))
    row = shutil.copytree(next(rows.glob("runs/alphanet*")), tmp_path / "row")
    record = json.loads((row / "result.json").read_text())
    record["dataset"]["name"] = "iu_xray"
    (row / "result.json").write_text(json.dumps(record))
    assert "give --data PATH" in refused("review", "draw", row)
    assert "--data" in refused("review", "draw", rows / "runs")


def test_errors_and_preferences_go_to_the_right_methods(bench, drawn, key, tmp_path):
    files = saved(tmp_path, simulated(key, "one"), simulated(key, "two", extra=2))
    review = read_review(drawn.key, files)
    found = {
        name: [own[k].value for k in ("errors", "false_finding", "wrong_place", "preferred")]
        for name, own in review.methods.items()
    }
    assert found == {
        "alphanet": pytest.approx([1, 0, 1, 10 / 12]),
        "betanet": pytest.approx([1 + 8 / 12, 8 / 12, 1, 2 / 12]),
        "gammanet": pytest.approx([4, 3, 1, 0]),
    }
    score = review.methods["betanet"]["false_finding"]
    assert 0.25 < score.low < 0.45 and 0.88 < score.high <= 1
    assert review.differences["alphanet", "betanet", "errors"].sign == -1
    assert review.agreement["false_finding"].value == review.reader_taus["one", "two"].value == 1
    assert review.agreement["wrong_place"].value < 0
    assert review.agreement["omitted_finding"].reason == "undefined: nothing varies"
    assert min(review.metric_taus[name].value for name in ("rouge_l", "finding_errors")) > 0.2
    assert review.metric_reports["rouge_l"] == 32
    assert len(review.ratings) == 2 * 12 * 3

    printed = bench("review", "read", drawn.key, tmp_path).out
    assert re.search(r"alphanet minus gammanet +All errors +-3.000 .* alphanet is better", printed)
    assert re.search(r"betanet minus gammanet +All errors .* betanet is better", printed)
    assert re.search(r"alphanet minus gammanet +Preferred .* alphanet is better", printed)
    as_json = json.loads(bench("review", "read", drawn.key, *files, drawn.key, "--json").out)
    assert as_json["methods"]["gammanet"]["errors"]["value"] == 4


def test_unrated_is_not_zero_and_a_study_counts_whole_or_not_at_all(drawn, key, tmp_path):
    partial = simulated(key, "two", extra=2)
    partial["studies"] = {number: partial["studies"][number] for number in ("3", "2", "1")}
    partial["studies"]["3"]["A"]["errors"]["omitted_finding"] = None
    for rating in partial["studies"]["1"].values():
        rating["best"] = False
    files = saved(tmp_path, simulated(key, "one"), partial)
    review = read_review(drawn.key, files)
    assert review.readers["two"] == {"errors": 2, "preferred": 2}
    for own in review.methods.values():
        assert own["wrong_place"].value == pytest.approx(2 / 12)
    alone = read_review(drawn.key, files[1])
    assert (alone.methods["gammanet"]["errors"].value, alone.agreement) == (5, {})
    assert alone.methods["gammanet"]["errors"].low is None
    assert "too few studies" in str(alone)


def test_readers_with_no_study_in_common_have_no_agreement(drawn, key, tmp_path):
    one, two = simulated(key, "one"), simulated(key, "two")
    one["studies"], two["studies"] = {"1": one["studies"]["1"]}, {"2": two["studies"]["2"]}
    review = read_review(drawn.key, saved(tmp_path, one, two))
    assert review.agreement["errors"].reason == "undefined: not rated"
    assert review.reader_taus["one", "two"].value is None


def test_a_reader_counts_once(bench, refused, drawn, key, tmp_path):
    early, whole = simulated(key, " ONE\u0301 "), simulated(key, "ONÉ")
    del early["studies"]["5"]
    files = saved(tmp_path, early, whole, simulated(key, "oné", 1), simulated(key, "two"))
    assert read_review(drawn.key, [*files[:2], files[0]]) == read_review(drawn.key, files[1])
    assert "rates study 1 differently" in refused("review", "read", drawn.key, *files[1:3])
    assert "very same ratings" in bench("review", "read", drawn.key, files[1], files[3]).err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"review": "', '"review": "0', "from another review"),
        ('"reader": "one"', '"reader": " "', "does not name its reader"),
        ('"12":', '"13":', "no report 'A' in study '13'"),
        ('"12":', '"11":', "repeated"),
        ('"C":', '"D":', "no report 'D'"),
        ('"wrong_place"', '"wrong_side"', "unknown error 'wrong_side'"),
        *(
            ('"wrong_place": 0', f'"wrong_place": {v}', "study 1:")
            for v in (-1, 0.5, "NaN", "true")
        ),
        ('"best"', '"Best"', "not as"),
        ("}}}}", "", "not valid JSON"),
    ],
)
def test_a_bad_file_gets_one_line(refused, drawn, key, tmp_path, old, new, message):
    (tmp_path / "bad.json").write_text(json.dumps(simulated(key, "one")).replace(old, new))
    line = refused("review", "read", drawn.key, "bad.json")
    assert message in line and "bad.json" in line


def test_a_wrong_key_or_no_work_gets_one_line(refused, drawn, key, tmp_path):
    good, blank = saved(tmp_path, simulated(key, "one"), simulated(key, "two") | {"studies": {}})
    assert "name the review's key first" in refused("review", "read", good, drawn.key)
    assert "no reader has finished" in refused("review", "read", drawn.key, blank)
    key["studies"].reverse()
    (tmp_path / "key.json").write_text(json.dumps(key))
    assert "has been changed" in refused("review", "read", "key.json", good)


def test_tau_is_scipys_on_every_resample_of_patients():
    from scipy.stats import kendalltau

    from metrics.core.resampling import SEED

    one, other = np.random.default_rng(1).integers(4, size=(2, 40)).astype(float)
    one[::7], patients = np.nan, np.arange(40) // 4
    found, random = kendall_tau(one, other, patients * 3), np.random.default_rng(SEED)
    assert found.value == pytest.approx(kendalltau(one, other, nan_policy="omit")[0])
    for replicate in found.replicates[:5]:
        drawn = np.concatenate(
            [np.flatnonzero(patients == p) for p in random.integers(10, size=10)]
        )
        assert replicate == pytest.approx(
            kendalltau(one[drawn], other[drawn], nan_policy="omit")[0]
        )


def test_a_tau_that_rests_on_one_study_has_no_interval():
    studies = np.arange(30)
    assert kendall_tau((studies == 29) * 1.0, studies * 1.0, studies).interval() == (None, None)


def test_alpha_follows_its_definition():
    random = np.random.default_rng(2)
    values = (random.integers(5, size=30) + random.integers(2, size=(3, 30))).astype(float)
    values[random.random(values.shape) < 0.3] = np.nan
    items = [own for column in values.T if len(own := column[np.isfinite(column)]) > 1]

    def disagreement(own):
        return sum((a - b) ** 2 for a, b in permutations(own, 2)) / (len(own) - 1)

    expected = 1 - sum(map(disagreement, items)) / disagreement(np.concatenate(items))
    assert alpha(values, np.arange(30)).value == pytest.approx(expected)
