"""The page's answers and its layout, in Chromium."""

import shutil
import subprocess
from dataclasses import replace
from itertools import permutations

import pytest

from bench.runs.search import find_records
from leaderboards.render.page import Section, page, scores
from leaderboards.rows import against, make_boards
from leaderboards.tables.slices import pooled_slices
from metrics.core.scores import Column, Score
from metrics.registry import available
from tests.leaderboards.records import AWKWARD, field, record, seeds, without_findings_resamples
from tests.support import ROOT

pytestmark = pytest.mark.slow

RESULTS = ROOT / "leaderboards" / "results"
ENDS_SCRIPT = "</script><!--<script>window.ran=1</script>"
CHART = "canvas => Chart.getChart(canvas)"


def saved(folder, *boards):
    sections = [Section(board, f"board{number}") for number, board in enumerate(boards)]
    path = folder / "page.html"
    path.write_text(page(sections, {"good": "a <b>good</b> one"}), encoding="utf-8")
    return path


def lines(table):
    """The visible rows' cells, as one line of text each."""
    return table.locator("tbody tr:visible").evaluate_all(
        "rows => rows.map(r => [...r.cells].map(c => c.innerText.replace(/\\s+/g, ' ').trim()))"
    )


def named(opened, name):
    return opened.get_by_role("region", name=name, exact=True)


@pytest.fixture(scope="module")
def board():
    wordy = replace(record("constant", 20), experiment="wordy", overrides={"select": "cider"})
    return make_boards([*field(), wordy, *seeds(ENDS_SCRIPT, 10, 10)])[0]


@pytest.fixture(scope="module")
def path(board, tmp_path_factory):
    return saved(tmp_path_factory.mktemp("page"), board)


@pytest.fixture(scope="module")
def lite():
    return make_boards(find_records([RESULTS / "lite"]).values())[0]


@pytest.fixture(scope="module")
def lite_page(lite, tmp_path_factory):
    return saved(tmp_path_factory.mktemp("lite"), lite)


@pytest.fixture(scope="module")
def widest():
    """The README's board, which has many rows and further metrics."""
    return make_boards(find_records([RESULTS / "leaderboard"]).values())[0]


@pytest.fixture(scope="module")
def widest_page(widest, tmp_path_factory):
    return saved(tmp_path_factory.mktemp("widest"), widest)


def test_every_pair_has_the_interval_that_python_computes(visit, board, path):
    opened = visit(path)
    shown = opened.locator("[data-part=compare]").evaluate(
        """part => {
            const [a, b] = part.querySelectorAll("select"), found = {};
            for (a.selectedIndex = 0; a.selectedIndex >= 0; a.selectedIndex++) {
                for (b.selectedIndex = 0; b.selectedIndex >= 0; b.selectedIndex++) {
                    b.dispatchEvent(new Event("change"));
                    const rows = [...part.querySelector("tbody")?.rows ?? []];
                    found[[a.selectedIndex, b.selectedIndex]] = rows.map(row =>
                        [row.cells[1].textContent, row.cells[2].lastChild.textContent]);
                }
            }
            return found;
        }"""
    )
    verdicts = {1: "A is better", -1: "B is better", 0: "No clear difference"}
    for (a, one), (b, other) in permutations(enumerate(board.rows), 2):
        tests = against([one], other, board.headline)
        for metric, (verdict, ends) in zip(board.headline, shown[f"{a},{b}"], strict=True):
            test = tests[one.label, metric]
            expected = pytest.approx((test.low, test.high), abs=0.0006)
            assert tuple(map(float, ends.strip("[]").split(","))) == expected
            assert verdict == verdicts[test.sign * board.direction(metric)]


def test_a_lower_score_wins_where_lower_is_better(visit, tmp_path):
    opened = visit(saved(tmp_path, *make_boards(field(), "length_error")))
    assert lines(named(opened, "Ranking"))[0][0] == "1 good"
    differences = {line[0]: line for line in lines(named(opened, "Differences"))}
    assert differences["Length error ↓"][1] == "A is better"
    assert differences["Length error ↓"][2].startswith("-")
    assert "Lower is better" in opened.locator("#board0-about").inner_text()


def test_without_resamples_there_is_no_verdict(visit, tmp_path):
    opened = visit(saved(tmp_path, *make_boards(map(without_findings_resamples, field()))))
    differences = {line[0]: line[1] for line in lines(named(opened, "Differences"))}
    assert (differences["F1 findings"], differences["CIDEr"]) == ("No verdict", "A is better")
    assert "no answer either way, on F1 findings" in opened.locator(".answer").inner_text()
    assert lines(named(opened, "Ranking"))[0][5].count("?") == 1


def test_one_seed_gets_no_verdict(visit, tmp_path):
    opened = visit(saved(tmp_path, *make_boards([record("good", 40), record("constant", 0)])))
    assert {line[1] for line in lines(named(opened, "Differences"))} == {"No verdict"}
    assert "--seeds 0,1,2" in opened.locator("[data-part=compare]").inner_text()


def test_a_star_is_for_beating_every_constant(visit, path):
    rows = named(visit(path), "Ranking").locator("tbody tr")
    marks = {
        name: rows.filter(has_text=name).locator("td").first.locator("abbr").all_inner_texts()
        for name in ("good", ENDS_SCRIPT, "weak")
    }
    assert marks == {"good": ["*"], ENDS_SCRIPT: [], "weak": []}


def test_the_first_row_is_the_best_whether_or_not_it_is_a_variant(visit, tmp_path):
    variant = replace(record("weak", 50), experiment="tuned", overrides={"size": 2})
    reader = replace(variant, experiment="reads", overrides={"text": 1}, inputs=["indication"])
    records = [record("good", 40), record("weak", 1), variant, reader]
    opened = visit(saved(tmp_path, *make_boards(records, "rouge_l")))
    table = named(opened, "Ranking")

    def names():
        return table.locator(".name:visible").all_inner_texts()

    assert names() == ["weak (size=2)", "weak (text=1) ¶", "good", "weak †"]
    opened.get_by_role("button", name="one row for each method").click()
    table.get_by_role("button", name="Length error").click()
    assert names() == ["weak (size=2)", "weak (text=1) ¶", "good"]
    table.get_by_role("button", name="Length error").click()
    assert names() == ["weak †", "good", "weak (text=1) ¶"]


def test_a_comparison_has_a_link_and_a_place_in_the_history(visit, path):
    opened = visit(path)

    def state(page):
        page.evaluate("new Promise(done => setTimeout(done))")
        menus = [page.get_by_label(name, exact=True).input_value() for name in "AB"]
        return *menus, page.locator(".answer b").first.inner_text()

    first = state(opened)
    opened.get_by_label("A", exact=True).select_option("weak")
    opened.get_by_label("B", exact=True).select_option(AWKWARD)
    link = opened.get_by_role("link", name="Link to this comparison").get_attribute("href")
    linked = visit(path, link)
    assert state(linked) == state(opened) == ("weak", AWKWARD, AWKWARD)
    assert 0 < linked.locator(".answer").bounding_box()["y"] < 800
    opened.go_back()
    opened.go_back()
    assert state(opened) == first == state(visit(path, "#board=board0&a=gone"))


def test_after_back_every_menu_says_what_is_shown(visit, path):
    opened = visit(path)
    part = opened.locator("[data-part=slices]")
    part.get_by_label("Divide by").select_option("Reference length")
    opened.goto(path.as_uri() + "?elsewhere")
    opened.go_back()
    opened.evaluate("new Promise(done => setTimeout(done, 50))")
    is_chosen = part.get_by_label("Divide by").input_value() == "Reference length"
    assert is_chosen == ("words" in part.locator("thead").inner_text())


def test_the_chosen_epoch_is_shown(visit, tmp_path):
    history = [{"epoch": epoch, "loss": 1 / epoch} for epoch in (1, 2, 3)]
    records = [
        replace(each, history=history, details={"best_epoch": epoch})
        for each, epoch in zip(seeds("good", 40, 41), (2, 3), strict=True)
    ]
    opened = visit(saved(tmp_path, *make_boards(records)))
    part = opened.locator("[data-part=training]")
    assert "good epoch 2, 3" in part.locator(".legend").inner_text()
    sizes = f"{CHART}.getDatasetMeta(0).data.map(point => point.options.radius)"
    assert part.locator("canvas").evaluate(sizes) == [2, 6, 2]
    opened.get_by_text("Gains and cost").click()
    assert lines(named(opened, "Gains and cost"))[0][-3] == "2, 3"


def test_every_built_in_metric_explains_its_columns(widest):
    said = dict(scores.column_lines(widest))
    assert said["F1 findings (mesh)"].startswith(said["F1 findings"])
    one = record("good", 40)
    for name in available().keys() - {"rexrank"}:
        outputs = {"new": Column("New", True, True, f"metric:{name}")}
        each = replace(one, metrics={"new": Score(1.0)}, outputs=outputs)
        if name not in ("meteor", "rouge", "cider"):  # their one score has a line of its own
            said[name] = dict(scores.column_lines(make_boards([each])[0]))["New"]
    assert not [title for title, line in said.items() if "plug-in" in line]


def test_names_and_descriptions_stay_text(visit, path):
    about = visit(path).locator("#board0-about").inner_text()
    assert all(text in about for text in (AWKWARD, ENDS_SCRIPT, "a <b>good</b> one"))


def test_boards_with_one_row_or_no_clinical_scores(visit, tmp_path):
    bare = replace(record("good", 40), per_label={}, roc={}, history=[], slices=[])
    opened = visit(saved(tmp_path, *make_boards([bare], "meteor"), *make_boards(field())))
    text = opened.locator("#board0").inner_text()
    for sentence in ("needs two rows", "no clinical scores", "hold no slices", "no report or"):
        assert sentence in text
    assert opened.locator("#board1 canvas").count() == 5
    targets = "links => links.every(link => document.getElementById(link.hash.slice(1)))"
    assert opened.locator("header a").evaluate_all(targets)
    opened.locator("#board1").get_by_role("link", name="How did training go?").click()
    assert 0 <= opened.locator("#board1-training").bounding_box()["y"] < 200


def test_slices_have_their_counts_intervals_and_gaps(visit, board, path):
    opened = visit(path)
    table = named(opened, "Scores on each slice")
    normal, abnormal = (each for each in record(AWKWARD, 25).slices if each.by == "normal")
    assert f"{normal.samples} reports" in table.locator("thead").inner_text()
    opened.locator("[data-part=slices]").get_by_label("Score", exact=True).select_option("ROUGE-L")
    shown = {line[0]: line[1:] for line in lines(table)}
    values = [normal["rouge_l"], abnormal["rouge_l"], normal.gaps["abnormal"]["rouge_l"]]
    assert [cell.lstrip("+") for cell in shown[AWKWARD]] == [
        f"{score.value:.3f} [{score.low:.3f}, {score.high:.3f}]" for score in values
    ]
    mean, low, high, _ = pooled_slices(board.rows[0])[1]["metrics"]["rouge_l"].values()
    assert shown["good"][1] == f"{mean:.3f} [{low:.3f}, {high:.3f}]"


def test_both_aucs_are_named_and_every_row_has_its_own_curve(visit, lite, lite_page):
    guided = next(row for row in lite.rows if row.label == "guided")
    opened = visit(lite_page)
    part = opened.locator("[data-part=findings]")
    *_, from_reports, from_probabilities = lines(named(opened, "Scores for each finding"))
    areas = [curve["auc"] for k, curve in guided.first.roc["curves"].items() if k != "micro"]
    assert from_reports[:2] == ["AUC from reports", f"{guided.mean('roc_auc_macro'):.2f}"]
    assert from_probabilities[:2] == ["AUC from probabilities", f"{sum(areas) / len(areas):.2f}"]

    part.get_by_text("Choose rows").click()
    part.get_by_role("button", name="All", exact=True).click()
    part.get_by_role("button", name="Cardiomegaly").click()
    shown = {line[0]: line[4] for line in lines(named(opened, "Scores for the chosen finding"))}
    assert list(shown) == [row.label for row in lite.rows]
    assert shown["guided"] == f"{guided.first.per_label['Cardiomegaly']['roc_auc']:.3f}"
    looks = part.locator("canvas").evaluate(
        f"{CHART}.data.datasets.slice(0, -1).map(each => each.borderColor + each.borderDash)"
    )
    assert len(set(looks)) == len(lite.rows)


def test_the_tables_fit_a_laptop(visit, widest_page):
    opened = visit(widest_page)
    opened.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    boxes = opened.locator("#board0-ranking .scroll")
    assert boxes.evaluate_all("all => all.every(box => box.scrollWidth <= box.clientWidth)")


@pytest.mark.parametrize("width", [1280, 900])
def test_the_rankings_headings_stick(visit, widest_page, width):
    opened = visit(widest_page, width=width)
    opened.set_viewport_size({"width": width, "height": 500})
    table = named(opened, "Ranking")
    table.evaluate("box => new Promise(done => requestAnimationFrame(() => setTimeout(done, 50)))")
    table.locator("tbody th").last.evaluate("cell => cell.scrollIntoView({block: 'end'})")
    heading, first = (
        table.locator(f"{part} th").first.bounding_box() for part in ("thead", "tbody")
    )
    assert first["y"] < -1 < heading["y"] < 100


def test_a_phone_keeps_labels_and_headers(visit, lite_page):
    opened = visit(lite_page, width=360)
    assert opened.evaluate("document.documentElement.scrollWidth") <= 360
    assert opened.locator("[data-part=intervals] canvas").evaluate(
        """canvas => {
            const { ctx, data, scales } = Chart.getChart(canvas);
            ctx.font = "12px system-ui";
            return scales.y.ticks.length === data.labels.length &&
                data.labels.flat().every(line => ctx.measureText(line).width < scales.y.width - 8);
        }"""
    )
    table = named(opened, "Ranking")
    table.evaluate("box => box.scrollTo(9999, 9999)")
    box = table.bounding_box()
    assert table.locator("thead th").last.bounding_box()["y"] == pytest.approx(box["y"], abs=1)
    assert table.locator("tbody th").last.bounding_box()["x"] == pytest.approx(box["x"], abs=1)


@pytest.mark.parametrize("key", ["Tab", "Shift+Tab"])
def test_the_keyboards_focus_is_never_hidden(visit, lite_page, key):
    opened = visit(lite_page, width=360)
    reached = set()
    for _ in range(60):
        opened.keyboard.press(key)
        name, is_seen = opened.evaluate(
            """() => {
                const node = document.activeElement, box = node.getBoundingClientRect();
                const y = (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2;
                const isOnTop = [box.left + 3, box.right - 3].every(
                    x => node.contains(document.elementFromPoint(x, y)));
                const isRinged = getComputedStyle(node).outlineStyle !== "none";
                return [node.innerText.slice(0, 30), node === document.body || isOnTop && isRinged];
            }"""
        )
        assert is_seen, name
        reached.add(name)
    assert {"Distinct", "Support Devices"} <= reached


def test_dark_mode_reaches_the_charts(visit, lite_page):
    opened = visit(lite_page, color_scheme="dark")
    paper = "getComputedStyle(document.body).backgroundColor"
    ink = "Chart.getChart(document.querySelector('canvas')).options.scales.y.ticks.color"
    assert opened.evaluate(f"[{paper}, {ink}]") == ["rgb(18, 23, 30)", "#e4e9ef"]
    opened.emulate_media(color_scheme="light")
    opened.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    assert opened.evaluate(f"[{paper}, {ink}]") == ["rgb(255, 255, 255)", "#18212c"]


def test_print_loses_no_column_or_row_and_breaks_no_number(visit, widest_page):
    opened = visit(widest_page, width=700, color_scheme="dark")
    opened.get_by_role("button", name="one row for each method").click()
    opened.emulate_media(media="print")
    opened.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert opened.locator("th, td, canvas").evaluate_all(
        "all => all.every(n => n.checkVisibility() && n.getBoundingClientRect().right <= 700.5)"
    )
    broken = """cells => cells.flatMap(cell => [...cell.childNodes]).filter(node => {
        const range = new Range();
        range.selectNodeContents(node);
        return new Set([...range.getClientRects()].map(box => box.top)).size > 1;
    }).map(node => node.textContent)"""
    assert opened.locator("td[data-number]").evaluate_all(broken) == []
    assert opened.evaluate("getComputedStyle(document.body).color") == "rgb(24, 33, 44)"


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
def test_every_printed_sheet_of_the_ranking_has_its_headings(visit, tmp_path):
    rows = [replace(record("good", 40), experiment=str(n), overrides={"n": n}) for n in range(45)]
    visit(saved(tmp_path, *make_boards(rows))).pdf(path=tmp_path / "page.pdf", format="A4")
    command = ["pdftotext", "-raw", tmp_path / "page.pdf", "-"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    first, second, *_ = (" ".join(sheet.split()) for sheet in printed.split("\f"))
    assert "(n=9)" not in first
    for text in (first, second.partition("(n=9)")[0]):
        assert all(heading in text for heading in ("Rank and method", "CIDEr", "Distinct"))
