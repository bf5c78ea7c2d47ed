import json
import random
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from metrics.clinical.findings import Finding, extract_findings, vocabulary
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import LABELS
from metrics.clinical.mesh import study_number
from tests.support import IU, SHARED, needs_shared, read_csv

HERE = Path(__file__).parent
SENTENCES = {row["report"]: row["findings"] for row in read_csv(HERE / "finding_sentences.csv")}
HARD = [row["report"] for name in HERE.glob("hard_*.csv") for row in read_csv(name)]


def written(report):
    return "; ".join(
        ", ".join(
            filter(
                None,
                [
                    found.name,
                    found.presence != "present" and found.presence,
                    found.side,
                    *found.zones,
                    found.severity,
                    found.size_mm and f"{found.size_mm:g} mm",
                    found.change,
                    found.misplaced and "misplaced",
                ],
            )
        )
        for found in extract_findings(report)
    )


def test_sentences_in_the_style_of_inpatient_reports():
    assert {report: written(report) for report in SENTENCES} == SENTENCES


def test_lower_case_and_spaces_around_punctuation_change_nothing():
    def tokenised(report):
        return f"{report.lower()} ".replace(", ", " , ").replace(". ", " . ")

    assert {report: written(tokenised(report)) for report in SENTENCES} == SENTENCES


@pytest.mark.parametrize(
    ("report", "texts"),
    [
        ("Clear lungs. Small left effusion, no edema.", ["Small left effusion", "no edema"]),
        ("A scar in the right lower lung zone is seen.", ["scar in the right lower lung zone"]),
        ("The heart is mildly enlarged.", ["heart is mildly enlarged"]),
        ("HISTORY: Edema.\nFINDINGS: **Mild** left\nedema", ["Mild** left\nedema"]),
        ("İİ patient's 1.5-cm nodule/mass", ["1.5-cm nodule", "mass"]),
        ("s/p fall – r/o ptx. Old rib fx.", ["Old rib fx"]),
        ("No evidence of:\n- effusion\n- edema\nScoliosis.", ["effusion", "edema", "Scoliosis"]),
        ("xxxx atelectasisscarring . mild edema .", ["atelectasisscarring"] * 2 + ["mild edema"]),
        ("Lungs clear. CTR 0.62.", ["CTR 0.62"]),
        ("", []),
    ],
)
def test_a_span_is_in_the_report_as_it_was_given(report, texts):
    assert [report[found.start : found.end] for found in extract_findings(report)] == texts


def test_any_jumble_of_words_has_spans_inside_it():
    draw, words = random.Random(0), " ".join(SENTENCES).split()
    for _ in range(500):
        starts = (draw.randrange(len(words)) for _ in range(4))
        report = " ".join(word for at in starts for word in words[at : at + draw.randint(1, 6)])
        assert all(0 <= each.start < each.end <= len(report) for each in extract_findings(report))


def test_leaving_out_denials_changes_nothing_else():
    for report in (*SENTENCES, *HARD, "The heart size is normal. CTR 0.52."):
        kept = [
            each for each in extract_findings(report) if each.presence != "absent" or each.change
        ]
        assert extract_findings(report, denials=False) == kept


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("Pneumothorax", "pneumothorax"),
        ("Atelectasis", "atelectasis"),
        ("Support Devices", "device"),
    ],
)
def test_negation_and_doubt_are_the_labelers(label, name):
    def presence(report):
        said = {f.presence for f in extract_findings(report) if name in vocabulary.lineage(f.name)}
        return 1 if "present" in said else -1 if "uncertain" in said else 0

    labels = load_labeler().label(HARD)[:, LABELS.index(label)].tolist()
    expected = [value if value in (1, -1) else 0 for value in labels]
    assert [
        report for report, value in zip(HARD, expected, strict=True) if presence(report) != value
    ] == []


@pytest.mark.parametrize(
    ("finding", "urgency"),
    [
        (Finding("pneumothorax", severity="mild"), 1),
        (Finding("pleural effusion", severity="mild"), 0.25),
        (Finding("pleural effusion"), 0.5),
        (Finding("pleural effusion", severity="severe"), 1),
        (Finding("picc"), 0.25),
        (Finding("picc", misplaced=True), 1),
        (Finding("osteophyte", severity="severe"), 0),
    ],
)
def test_urgency_rises_with_severity_and_misplacement(finding, urgency):
    assert finding.urgency == urgency


def test_the_hierarchies():
    assert vocabulary.lineage("pneumonia")[-1] == "opacity"
    assert vocabulary.zones_agree(["base"], ["lower"]) and vocabulary.zones_agree([], ["apex"])
    assert not vocabulary.zones_agree(["apex"], ["base", "middle"])


def test_the_vocabulary_names_only_what_it_defines():
    regions = {zone.region for zone in vocabulary.ZONES.values()}
    for term in vocabulary.TERMS.values():
        assert {term.urgency, term.if_mild, term.if_severe} <= {None, 0, 0.25, 0.5, 1}
        assert {*term.misplaced_in, *term.mesh_in} <= vocabulary.ZONES.keys()
        assert set(term.regions) <= regions
    for zone in vocabulary.ZONES.values():
        assert {*zone.beside, zone.parent} - {""} <= vocabulary.ZONES.keys()


SEVERITIES = {"small": "mild", "large": "severe"} | {grade: grade for grade in vocabulary.GRADES}


def mesh_figures(fifths):
    """Agreement with the codes of IU-Xray's training studies, in this range of their fifths.

    The rules were developed on the first four. Do not read the errors of the last.

    A study has a heading or not, and has one side for it: left and right make bilateral.
    """
    training = json.loads((IU / "annotation.json").read_text())["train"]
    numbers = sorted({int(study_number(study["id"])) for study in training})
    random.Random(0).shuffle(numbers)
    rows = {int(r["uid"]): r for r in read_csv(SHARED / "iu_xray_sources" / "indiana_reports.csv")}
    coded = {number: defaultdict(set) for number in numbers}
    for number in numbers:
        for code in rows[number]["MeSH"].split(";"):
            heading, *qualifiers = map(str.strip, code.split("/"))
            coded[number][heading].update(qualifiers)
    cases = Counter(heading for study in coded.values() for heading in study)
    common = {heading for heading in cases if cases[heading] >= 10} - {"normal", "No Indexing"}

    def side(said):
        sides = said & {"left", "right", "bilateral"}
        return {"bilateral"} if len(sides) > 1 else sides

    start, end = (len(numbers) * fifth // 5 for fifth in fifths)
    total, sides, grades, both = 0, [], [], 0
    for number in numbers[start:end]:
        found, codes = defaultdict(set), coded[number]
        for each in extract_findings(f"{rows[number]['findings']} {rows[number]['impression']}"):
            if each.presence != "absent":
                for heading in vocabulary.mesh_headings(each.name, each.zones):
                    found[heading] |= {each.side, *(each.severity or "").split(" to ")}
        total += len(common & found.keys()) + len(common & codes.keys())
        for heading in common & found.keys() & codes.keys():
            both += 1
            if side(codes[heading]):
                sides.append(side(codes[heading]) == side(found[heading]))
            if severities := {SEVERITIES[q] for q in codes[heading] if q in SEVERITIES}:
                grades.append(bool(severities & found[heading]))
    return {
        "headings": len(common),
        "f1": 2 * both / total,
        "side": (sum(sides), len(sides)),
        "severity": (sum(grades), len(grades)),
    }


@needs_shared
@pytest.mark.parametrize(
    ("fifths", "f1", "side", "severity"), [((0, 4), 0.91, 0.97, 0.95), ((4, 5), 0.9, 0.95, 0.99)]
)
def test_agreement_with_the_mesh_codes(fifths, f1, side, severity):
    """The figures of docs/findings.md, rounded down."""
    figures = mesh_figures(fifths)
    assert figures["f1"] >= f1
    assert figures["side"][0] >= side * figures["side"][1]
    assert figures["severity"][0] >= severity * figures["severity"][1]


def test_a_phrase_that_ends_its_sentence_spans_only_written_words():
    (finding,) = extract_findings("Calcified granuloma in the airspace.")
    assert finding.name == "calcified granuloma"
