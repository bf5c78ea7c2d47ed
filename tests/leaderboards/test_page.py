import shutil

import pytest

from bench.evaluation.cases import read
from tests.leaderboards.records import AWKWARD

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")


def test_findings_are_judged_against_the_reference():
    reading = read("m", "A nodule. No edema. An effusion.", "A nodule and edema.")
    assert [verdict for _, verdict in reading.sentences] == ["right", "", "invented"]
    assert reading.findings == [
        ("Lung Lesion", "right"),
        ("Edema", "missed"),
        ("Pleural Effusion", "invented"),
    ]


@pytest.mark.skipif(BROWSER is None, reason="chromium is not installed")
@pytest.mark.usefixtures("small_phantom")
def test_the_page_in_a_browser(bench, tmp_path):
    from playwright.sync_api import sync_playwright

    report = "<img src=x onerror=window.ran=1> A nodule."
    (tmp_path / "mine.txt").write_text(f"{report}\n" * 12)
    bench("run", "--methods", "random,nearest")
    bench("score", "mine.txt", "--dataset", "phantom", "--name", AWKWARD, "--metrics", "bleu,ce")
    bench("leaderboard", "runs", "--cases", 3)

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        faults, requests = [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "runs" / "leaderboard.html").as_uri())

        table = page.locator("table").first
        assert f"{AWKWARD} †" in table.locator("td:first-child").all_inner_texts()
        for descending in (True, False):
            table.get_by_role("button", name="ROUGE-L").click()
            *shown, last = table.locator("td:nth-child(5)").all_inner_texts()
            assert (shown, last) == (sorted(shown, reverse=descending), "n/a")

        case = page.locator(".case:visible")
        assert report in case.inner_text()
        page.get_by_role("button", name="Previous").click()
        assert case.locator("img").first.get_attribute("alt") == "View 1 of phantom-test-0011"
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert page.evaluate("window.ran") is None
        assert not faults
        assert len([url for url in requests if not url.startswith("data:")]) == 1
