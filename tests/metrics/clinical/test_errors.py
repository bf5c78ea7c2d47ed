import json
import re

import numpy as np
import pytest

import metrics
from metrics import Scorer, find_errors, make_reward
from metrics.clinical.errors import KINDS, finding_errors
from metrics.constant import best_constants
from metrics.scorer import per_study
from tests.support import SHARED, needs_shared

FALSE, OMITTED, PLACE, SEVERITY, INVENTED, UNCOMPARED = KINDS
NORMAL = "The lungs are clear. Normal heart size. No effusion or pneumothorax."


def score(prediction, reference):
    return finding_errors([prediction], [reference]).values()["finding_score"]


def kinds(prediction, reference):
    return [error.kind for error in find_errors(prediction, reference)]


@pytest.mark.parametrize(
    ("reference", "prediction"),
    [
        (NORMAL, "No acute disease."),
        ("Mild cardiomegaly.", "The heart is slightly enlarged. No pneumothorax. Bones intact."),
        ("Pleural effusion.", "Small left pleural effusion."),
        ("Small left effusion.", "Small left effusion. Impression: left pleural effusion."),
        ("Small left and small right pleural effusions.", "Small bilateral effusions."),
        ("Left basilar opacity, likely atelectasis.", "Left lower lobe atelectasis."),
        ("Right basilar opacity may be atelectasis or pneumonia.", "Right basilar atelectasis."),
        ("Right upper lobe consolidation.", "Right upper lobe pneumonia."),
        ("Nodule of 12 mm in the left apex.", "1.3 cm left upper lobe nodule."),
        ("Endotracheal tube 4 cm above the carina.", "ET tube ends 5 cm above the carina."),
        ("Unchanged cardiomegaly.", "Cardiomegaly is stable."),
        ("No interval change. Cardiomegaly.", "Stable cardiomegaly."),
        ("Support devices are in place.", "ET tube and NG tube are in place."),
        ("New right effusion.", "Increased right effusion."),
        ("The chest tube has been removed.", "Interval removal of the chest tube."),
        ("Cardiomegaly.", "No prior study is available for comparison. Cardiomegaly."),
    ],
)
def test_a_paraphrase_or_added_detail_costs_nothing(reference, prediction):
    assert find_errors(prediction, reference) == []
    assert score(prediction, reference) == 1


@pytest.mark.parametrize(
    ("reference", "prediction", "expected"),
    [
        (NORMAL, "Right pneumothorax.", [FALSE]),
        ("Cardiomegaly. Left effusion.", "Cardiomegaly. No effusion.", [OMITTED]),
        ("Right lower lobe pneumonia.", "Right basilar opacity.", [OMITTED]),
        ("Left basilar opacity, atelectasis versus pneumonia.", NORMAL, [OMITTED]),
        ("Pulmonary nodules. Bibasilar opacities.", "Pulmonary nodules.", [OMITTED]),
        ("Right upper lobe nodule.", "Left basilar atelectasis.", [FALSE, OMITTED]),
        ("Endotracheal tube in place.", "Nasogastric tube in place.", [FALSE, OMITTED]),
        ("The left effusion has resolved.", "Left effusion.", [FALSE]),
        ("Left pneumothorax.", "Right pneumothorax.", [PLACE]),
        ("Left pneumothorax.", "Pneumothorax.", [PLACE]),
        ("Left apical nodule. Left basilar nodule.", "Left apical nodule.", [OMITTED]),
        ("Left effusion.", "Left effusion. Right effusion.", [FALSE]),
        ("Bilateral effusions.", "Left effusion.", [PLACE]),
        ("Left upper lobe nodule.", "Left lower lobe nodule.", [PLACE]),
        ("Small left and large right effusions.", "Small right and large left effusions.", [PLACE]),
        ("ET tube in the right main bronchus.", "ET tube in good position.", [PLACE]),
        ("ET tube 7 cm above the carina.", "ET tube 3 cm above the carina.", [PLACE]),
        ("Severe pulmonary edema.", "Mild pulmonary edema.", [SEVERITY]),
        ("Large effusion.", "Effusion.", [SEVERITY]),
        ("5 mm nodule.", "9 mm nodule.", [SEVERITY]),
        ("Small left and large right effusions.", "Small bilateral effusions.", [SEVERITY]),
        ("Small left effusion.", "Large right effusion.", [PLACE, SEVERITY]),
        ("Cardiomegaly.", "Stable cardiomegaly.", [INVENTED]),
        (NORMAL, f"No change since the prior study. {NORMAL}", [INVENTED]),
        ("Cardiomegaly and edema.", "Stable cardiomegaly and stable edema.", [INVENTED]),
        ("Worsening edema.", "Improving edema.", [INVENTED]),
        (NORMAL, f"The chest tube has been removed. {NORMAL}", [INVENTED]),
        ("Worsening edema.", "Pulmonary edema.", [UNCOMPARED]),
        (f"No interval change. {NORMAL}", NORMAL, [UNCOMPARED]),
        ("The pneumothorax has resolved.", NORMAL, [UNCOMPARED]),
    ],
)
def test_each_error_is_counted_under_its_kind(reference, prediction, expected):
    assert kinds(prediction, reference) == expected
    assert score(prediction, reference) < score(reference, reference) == 1


def test_an_error_points_into_both_texts():
    prediction, reference = "Heart normal.\n  Left effusion. A nodule.", "Right pleural effusion."
    false, place = find_errors(prediction, reference)
    assert "nodule" in prediction[slice(*false.prediction)]
    assert false.reference is None
    assert "effusion" in prediction[slice(*place.prediction)]
    assert "effusion" in reference[slice(*place.reference)]
    assert place.reason == "pleural effusion: the left, where the reference has the right"


def test_the_score_follows_urgency_and_the_number_of_errors():
    reference = "Large left pneumothorax. Cardiomegaly. Degenerative changes of the spine."
    falling = [
        reference,
        "Large left pneumothorax. Cardiomegaly.",
        "Large left pneumothorax.",
        "Cardiomegaly.",
        NORMAL,
        "Right basilar atelectasis.",
        "Right basilar atelectasis. Rib fracture.",
    ]
    assert (np.diff([score(text, reference) for text in falling]) < 0).all()


def test_studies_are_pooled_so_that_normal_ones_pay_nothing():
    references = ["Cardiomegaly.", "Pneumothorax.", NORMAL, NORMAL]
    assert finding_errors([NORMAL] * 4, references).values()["finding_score"] == 0
    found = finding_errors(["Cardiomegaly.", NORMAL, "Cardiomegaly.", NORMAL], references).values()
    assert found["finding_score"] == pytest.approx(0.6 / (0.6 + 1 + 0.6))
    assert found["finding_score_abnormal"] == pytest.approx(0.6 / (0.6 + 1))
    assert (found[FALSE], found[OMITTED], found["finding_errors"]) == (0.25, 0.25, 0.5)


@pytest.mark.parametrize("timid", ["Possible opacity.", "Minimal opacity."])
def test_hedging_or_understating_everything_gains_nothing(timid):
    references = ["Opacity.", NORMAL, NORMAL, "Cardiomegaly."]
    plain, hedged = (
        finding_errors([text] * 4, references).values()["finding_score"]
        for text in ("Opacity.", timid)
    )
    assert 0 < hedged < plain


@pytest.mark.parametrize("text", ["", "nan", "the the the .", "I'm sorry, I can't help with that."])
def test_what_is_no_report_earns_nothing(text):
    assert score(text, NORMAL) == score(text, "Cardiomegaly.") == 0
    assert finding_errors([text, NORMAL], [NORMAL] * 2).values()["finding_score"] == 0.5


def test_another_language_has_no_score():
    texts = [
        "Derrame pleural izquierdo sin otros hallazgos.",
        "Pulmones sin alteraciones visibles.",
    ]
    assert metrics.score(texts, texts, metrics="finding_errors")["finding_score"].value is None


def test_the_reward_is_the_score_of_each_study():
    references = ["Left effusion.", NORMAL, "Cardiomegaly."]
    predictions = ["Right effusion.", NORMAL, "the the"]
    alone = list(map(score, predictions, references))
    assert make_reward("finding_errors")(predictions, references).tolist() == alone
    columns = per_study(Scorer(references, metrics="finding_errors"), predictions)
    assert columns["finding_score"] == alone
    assert columns["finding_score_abnormal"] == [alone[0], None, 0]
    assert columns[PLACE] == [1, 0, 0]


def test_the_best_constant_names_the_common_finding_as_it_is_usually_said():
    references = ["Small left effusion."] * 6 + ["Rib fracture."] + [NORMAL] * 5
    scorer = Scorer(references, metrics="finding_errors")
    constant = best_constants(scorer, scorer.score(references))["finding_score"]
    assert find_errors(constant.report, references[0]) == []
    assert constant.lead.value == pytest.approx(1 - constant.value)


def test_the_command_prints_each_count(bench, tmp_path):
    (tmp_path / "said.txt").write_text("Left effusion.\nLeft pneumothorax.\nCardiomegaly.\n")
    (tmp_path / "true.txt").write_text(f"Right effusion.\nRight pneumothorax.\n{NORMAL}\n")
    out = bench("score", "said.txt", "--references=true.txt", "--metrics=finding_errors").out
    counts = [int(re.search(rf"{title} +(\d+) ", out)[1]) for title in (*KINDS.values(), "All")]
    assert counts == [1, 0, 2, 0, 0, 0, 3]


@needs_shared
def test_radjudge_cases_that_need_no_patient_context():
    groups = json.loads((SHARED / "radjudge" / "cases.json").read_text())
    cases = [case for group in groups for case in group["tests"] if case["id"][0] != "2"]
    failed = set()
    for case in cases:
        scores = {k: score(c["text"], case["ground_truth"]) for k, c in case["candidates"].items()}
        for a, relation, b in re.findall(r"(C\d) ([>=]) (C\d)", str(case["expected_ranking"])):
            gap = scores[a] - scores[b]
            if not (gap > 0.01 if relation == ">" else abs(gap) <= 0.01):
                failed.add(case["id"])
    assert len(cases) == 27
    assert len(failed) <= 3, failed


DENIAL = re.compile(r"\b(no|not|without|negative|free|clear|resol\w+|remov\w+)\b", re.IGNORECASE)
COMMON = "cardiomegaly|effusion|opacit|atelecta|nodule|granuloma|fracture|edema|emphysema|hernia"
PRIOR = "prior|previous|stable|interval|again|compar|change|persist|remain|new|improv|creas|similar"


def sentences(report):
    return re.split(r"(?<=\.)\s+", report)


def exchange(**words):
    """Exchanges each pair of words, in the sentences that deny nothing."""
    words |= {other: word for word, other in words.items()}
    pattern = re.compile(rf"\b({'|'.join(words)})\b", re.IGNORECASE)
    return lambda report: " ".join(
        each if DENIAL.search(each) else pattern.sub(lambda found: words[found[0].lower()], each)
        for each in sentences(report)
    )


def drop_a_finding(report):
    stated = [s for s in sentences(report) if re.search(COMMON, s.lower()) and not DENIAL.search(s)]
    return report.replace(stated[0], "Normal mediastinum.") if stated else report


def invent_a_prior(report):
    return (
        report if re.search(PRIOR, report.lower()) else f"{report} Unchanged from the prior study."
    )


@needs_shared
@pytest.mark.parametrize(
    ("kind", "corrupt"),
    [
        (PLACE, exchange(left="right")),
        (SEVERITY, exchange(small="large", mild="severe", mildly="severely", minimal="extensive")),
        (OMITTED, drop_a_finding),
        (INVENTED, invent_a_prior),
    ],
    ids=["sides", "severity", "dropped", "prior"],
)
def test_corrupted_reports_of_iu_xray_are_counted_under_the_right_kind(kind, corrupt, annotation):
    reports = {" ".join(row["report"].split()) for row in annotation["train"] + annotation["val"]}
    changed = [report for report in reports if corrupt(report) != report]
    statistic = finding_errors(list(map(corrupt, changed)), changed)
    each = statistic.finish(statistic.rows)
    lowered, counted = (each["finding_score"] < 1).sum(), (each[kind] > 0).sum()
    print(f"{kind}: {len(changed)} changed, {lowered} lowered, {counted} counted under it")
    assert lowered >= counted > 0.85 * len(changed)
