"""The case browser: what goes into it, and how it behaves in Chromium."""

import base64
import io
import shutil
from dataclasses import replace

import pytest
from PIL import Image

from bench.datasets import download
from bench.datasets.phantom import phantom
from bench.report.cases import make_cases, reader
from bench.runs.folder import RunFolder
from bench.runs.reopen import reopen
from bench.runs.search import find_records
from leaderboards.record import DatasetInfo
from leaderboards.render.page import Section, page
from leaderboards.render.page.data import Case, Cases, Reading
from leaderboards.rows import make_boards
from methods import Prediction
from metrics import InputError
from metrics.clinical.errors import find_errors
from metrics.clinical.labelers import load_labeler
from tests.leaderboards.records import AWKWARD, DATASET, METRICS, record, write
from tests.support import SMALL, write_annotation

read = reader(load_labeler(), 0)
MARKUP = "</script><img src=x onerror=window.ran=1> A nodule."
ODD_ID = "p 1/s#2&case=<b>%"


def reading(text, true, scores=(1, 2)):
    return Reading(read(text), list(scores), find_errors(text, true))


def picture(shade, size=(256, 256)):
    file = io.BytesIO()
    Image.new("L", size, shade).save(file, "JPEG")
    return file.getvalue()


def saved(folder, board, studies):
    cases = Cases([row.label for row in board.rows], ["cider", "length_error"], studies, [])
    path = folder / "page.html"
    path.write_text(page([Section(board, "key", cases)], {}), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    (board,) = make_boards([record("good", 40), record(AWKWARD, 25)])
    texts = {  # the reference, and then each row's report
        "one": ("A nodule and edema.", "A nodule. No edema. An effusion.", "A nodule and edema."),
        ODD_ID: ("The lungs are clear.", "The lungs are clear. " * 80, MARKUP),
        "three": ("There is edema.", "There is edema.", ""),
    }
    studies = [
        Case(name, [picture(80 * n)], read(true), [reading(t, true, [n, n]) for t in reports])
        for n, (name, (true, *reports)) in enumerate(texts.items())
    ]
    return saved(tmp_path_factory.mktemp("cases"), board, studies)


def listed(opened):
    options = opened.get_by_label("Studies").locator("option").all_text_contents()
    return [text.rpartition(" · ")[2] for text in options]


def shown(opened):
    """The id in the heading, in the list and under the picture, and the picture itself."""
    opened.evaluate("new Promise(done => setTimeout(done))")
    name = opened.locator(".case h5").inner_text()
    assert opened.get_by_label("Studies").input_value() == name
    encoded = opened.get_by_alt_text(f"View 1 of {name}").get_attribute("src").partition(",")[2]
    return name, base64.b64decode(encoded)


@pytest.mark.slow
def test_findings_are_judged_against_the_reference(visit, path):
    card = visit(path).locator(".readings .reading").first
    tags = ["right: Lung Lesion", "invented: Pleural Effusion", "missed: Edema"]
    assert card.locator(".tag").all_inner_texts() == tags


@pytest.mark.slow
def test_errors_are_marked_at_their_phrases_in_both_texts(visit, tmp_path):
    true = (
        "🫁 Small left pleural effusion.\nThe heart is normal, but there is a nodule. A granuloma."
    )
    said = "🫁🫁 Large right pleural effusion.\n\nNo nodule, but a pneumothorax. A granuloma."
    studies = [Case("one", [picture(9, (256, 128))], read(true), [reading(said, true)])]
    opened = visit(saved(tmp_path, make_boards([record("good", 40)])[0], studies))
    texts = opened.locator(".readings p")
    assert texts.all_inner_texts() == [said, true]
    ours, theirs = (
        dict(
            text.locator("mark").evaluate_all("all => all.map(m => [m.dataset.kinds, m.innerText])")
        )
        for text in texts.all()
    )
    both = "Wrong place, Wrong severity"
    assert (ours[both], theirs[both]) == (
        "Large right pleural effusion",
        "Small left pleural effusion",
    )
    assert (ours["False finding"], theirs["Omitted finding"]) == ("pneumothorax", "nodule")
    assert texts.first.locator(".stated").all_inner_texts() == ["granuloma"]
    box = opened.locator(".study img").bounding_box()
    assert box["width"] == 2 * box["height"]


@pytest.mark.slow
def test_cases_are_filtered_searched_and_sorted(visit, path):
    opened = visit(path)
    part = opened.locator("[data-part=cases]")
    for label, choice, expected in [
        ("Order", "CIDEr, best first", ["three", ODD_ID, "one"]),
        ("Order", "Length error ↓, best first", ["one", ODD_ID, "three"]),
        ("Error", "False finding", ["one", ODD_ID]),
        ("Error", "Omitted finding", ["one", "three"]),
        ("Error", "Wrong place", []),
        ("Error", "Any", ["one", ODD_ID, "three"]),
        ("Verdict", "invented", ["one", ODD_ID]),
        ("Verdict", "missed", ["one", "three"]),
        ("Method", "good", ["one"]),
        ("Finding", "Lung Lesion", []),
        ("Verdict", "Any", ["one"]),
        ("Method", "Any", ["one", ODD_ID]),
    ]:
        part.get_by_label(label, exact=True).select_option(choice)
        assert listed(opened) == expected, choice
    part.get_by_label("Search").fill("ONERROR")
    assert listed(opened) == [ODD_ID]
    assert MARKUP in opened.locator(".reading.matches").inner_text()


@pytest.mark.slow
def test_an_address_and_back_show_the_right_study(visit, path):
    opened = visit(path)
    opened.get_by_role("button", name="Next").click()
    address = opened.evaluate("location.hash")
    opened.get_by_role("button", name="Next").click()
    opened.go_back()
    assert shown(opened) == (ODD_ID, picture(80))
    opened.goto(path.as_uri() + "?elsewhere")
    opened.go_back()
    assert shown(opened) == (ODD_ID, picture(80))
    opened.go_back()
    assert shown(opened) == ("one", picture(0))

    linked = visit(path, address)
    assert shown(linked) == (ODD_ID, picture(80))
    assert 0 < linked.locator(".case h5").bounding_box()["y"] < 800
    linked.goto(path.as_uri() + "#board=key&case=gone")
    linked.get_by_text("The study gone is not among").wait_for()


@pytest.mark.slow
def test_filters_are_steps_in_the_history_and_links_keep_them(visit, path):
    opened = visit(path)

    def state(page):
        name, fields = shown(page)[0], ("Verdict", "Search")
        return *(page.get_by_label(k, exact=True).input_value() for k in fields), listed(page), name

    assert "holds 3 of the 60 studies" in opened.locator("#key-cases").inner_text()
    opened.get_by_label("Verdict", exact=True).select_option("missed")
    opened.get_by_role("button", name="Next").click()
    missed = ("missed", "", ["one", "three"], "three")
    assert opened.locator("output").inner_text() == "2 of 2 that match, among 3"
    for link in (opened.locator(".case h5 a"), opened.get_by_role("link", name="Ranking")):
        assert state(visit(path, link.get_attribute("href"))) == missed

    opened.get_by_label("Search").press_sequentially("nodule")
    opened.goto(path.as_uri() + "?elsewhere")
    for expected in [
        ("missed", "nodule", ["one"], "one"),
        missed,
        ("missed", "", ["one", "three"], "one"),
        ("Any", "", ["one", ODD_ID, "three"], "one"),
    ]:
        opened.go_back()
        assert state(opened) == expected


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 360])
def test_next_stays_under_the_pointer(visit, path, width):
    opened = visit(path, "#board=key&case=one", width)
    button = opened.get_by_role("button", name="Next")
    box = button.bounding_box()
    for expected in (ODD_ID, "three", "three"):
        opened.mouse.click(box["x"] + 5, box["y"] + 5)
        assert (shown(opened)[0], button.bounding_box()) == (expected, box)
    assert opened.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.slow
def test_a_large_page_draws_one_case_at_a_time(visit, tmp_path):
    rows = [replace(record("good", 40), method=f"m{n}", experiment=str(n)) for n in range(50)]
    reports = [reading(text, "No finding.") for text in DATASET.splits["test"].reports[:50]]
    studies = [Case(f"s{n}", [picture(9)], read("No finding."), reports) for n in range(500)]
    opened = visit(saved(tmp_path, make_boards(rows)[0], studies), "#board=key&case=s499")
    assert shown(opened)[0] == "s499"
    assert (opened.locator("img").count(), opened.locator(".reading").count()) == (1, 51)


@pytest.mark.usefixtures("small_phantom")
@pytest.mark.parametrize(("labeler", "uncertain"), [("builtin", 1), ("builtin:chexpert", 0)])
def test_cases_follow_the_boards_protocol_and_labeler(bench, tmp_path, labeler, uncertain):
    split = phantom(SMALL).splits["test"]
    reports = ["Possible pneumonia.", "Tiny apical ptx.", *split.reports[:1:-1]]
    (tmp_path / "mine.txt").write_text("\n".join(reports))
    options = ("--labeler", labeler, "--uncertain", uncertain, "--protocol", "dcl")
    metrics = ("--metrics", f"rouge,cider,ce,{METRICS[-1]}")
    bench("score", "mine.txt", "--dataset", "phantom", "--name", "mine", *options, *metrics)
    records = find_records([tmp_path / "runs"])
    (board,) = make_boards(records.values())

    cases = make_cases(board, records, None, 100)
    assert [case.id for case in cases.studies] == split.ids
    assert cases.metrics == ["rouge_l", "cider", "length_error"]
    for place, metric in enumerate(cases.metrics):
        total = sum(case.readings[0].scores[place] for case in cases.studies)
        assert total / len(split.ids) == pytest.approx(board.rows[0].mean(metric))
    assert cases.studies[0].readings[0].report.findings == ("Pneumonia",) * uncertain

    (file,) = tmp_path.glob("runs/*/per-study.csv")
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match="not as scoring wrote it"):
        make_cases(board, records, None, 1)
    file.unlink()
    assert make_cases(board, records, None, 1).metrics == ["rouge_l", "cider"]


@pytest.mark.usefixtures("small_phantom")
def test_cases_are_judged_by_the_labels_that_were_scored(bench, tmp_path):
    ids = phantom(SMALL).splits["test"].ids
    (tmp_path / "mine.txt").write_text("Edema and cardiomegaly.\n" * len(ids))
    truth = "".join(f"{name},{place % 2},1\n" for place, name in enumerate(ids))
    (tmp_path / "truth.csv").write_text("id,Edema,Fracture\n" + truth)
    options = ("--reference-labels", "truth.csv", "--metrics", "ce")
    bench("score", "mine.txt", "--dataset", "phantom", "--name", "mine", *options)
    records = find_records([tmp_path / "runs"])
    (board,) = make_boards(records.values())
    cases = make_cases(board, records, None, 100)
    for place, case in enumerate(cases.studies):
        assert case.reference.findings == ("Edema",) * (place % 2) + ("Fracture",)
        assert case.readings[0].report.findings == ("Edema",)  # the file has no Cardiomegaly

    next(tmp_path.glob("runs/*/per-study.csv")).unlink()
    assert "No per-study.csv" in " ".join(make_cases(board, records, None, 1).notes)


@pytest.mark.slow
@pytest.mark.usefixtures("small_phantom")
def test_cases_and_slices_reach_each_board_that_can_have_them(bench, visit, monkeypatch, tmp_path):
    monkeypatch.setattr("leaderboards.render.plots.figures", lambda board: {})  # to save time
    (tmp_path / "mine.txt").write_text("\n".join(phantom(SMALL).splits["test"].reports))
    for source in (("--dataset", "phantom"), ("--references", "mine.txt")):
        bench("score", "mine.txt", *source, "--name", "mine", "--metrics", "rouge")
    done = bench("leaderboard", "runs", "--cases", 2, "--by", "length:30")
    assert "no cases of mine.txt" in done.err
    opened = visit(tmp_path / "runs" / "leaderboard.html")
    board = opened.locator("article", has_text="This page holds 2 of the 12 studies")
    assert "30 or more words" in board.locator("[data-part=slices] thead").inner_text()
    assert "Reference length" in board.get_by_label("Divide by").inner_text()


@pytest.mark.slow
def test_only_cases_put_reports_and_images_in_the_page(bench, refused, tmp_path):
    data = write_annotation(tmp_path / "data")
    bench("run", "--methods", "random", "--data", data, "--metrics", "rouge")
    sentence = phantom(SMALL).splits["test"].reports[0].split(".")[0]
    for arguments in ([], ["--cases", 2]):
        bench("leaderboard", "runs", *arguments)
        text = (tmp_path / "runs" / "leaderboard.html").read_text(encoding="utf-8")
        assert (sentence in text, '"/9j/' in text) == (bool(arguments),) * 2  # how a JPEG starts

    shutil.move(data, tmp_path / "moved")
    assert "no longer at" in refused("leaderboard", "runs", "--cases", 2)
    bench("leaderboard", "runs", "--cases", 2, "--data", "moved")

    file = tmp_path / "moved" / "annotation.json"
    file.write_text(file.read_text().replace(sentence, "Corrected since"))
    for option in (("--cases", 2), ("--by", "length:9")):
        assert "not those that were" in refused("leaderboard", "runs", *option, "--data", "moved")


@pytest.fixture
def no_downloads(monkeypatch, tmp_path):
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("pooch.retrieve", lambda *_, **__: pytest.fail("a download was started"))


@pytest.mark.usefixtures("no_downloads")
def test_cases_never_start_a_download(refused, tmp_path):
    each = replace(record("a", 5), dataset=DatasetInfo("iu_xray", "test"))
    RunFolder(write([each], tmp_path / "runs") / "0").write_predictions(["1"], [Prediction("a")])
    assert "give --data PATH" in refused("leaderboard", "runs", "--cases", 3)

    (tmp_path / "kaggle").mkdir()
    (tmp_path / "kaggle" / "indiana_reports.csv").touch()
    assert "no annotation.json" in refused("leaderboard", "runs", "--cases", 3, "--data", "kaggle")
    assert not list(tmp_path.glob("runs/leaderboard.*"))


@pytest.mark.usefixtures("no_downloads")
def test_an_earlier_download_is_used_only_if_it_is_whole(monkeypatch):
    monkeypatch.setattr("bench.runs.reopen.DataSource.load", lambda *_: DATASET)
    scored = [replace(record("a", 5), dataset=DatasetInfo("iu_xray", "test"))]
    download.default_folder().mkdir(parents=True)
    for source in (download.REPORTS, download.SPLIT, download.IMAGES):
        with pytest.raises(InputError, match="--data"):
            reopen(scored, [], None)
        (download.default_folder() / source.name).touch()
    assert reopen(scored, [], None) is DATASET
