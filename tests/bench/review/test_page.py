"""The readers' page, in Chromium. All ratings here are simulated."""

import json

import pytest

from bench import read_review
from tests.bench.review.conftest import MARKUP

pytestmark = pytest.mark.slow


@pytest.fixture
def opened(visit, drawn):
    page = visit(drawn.page)
    page.evaluate("localStorage.clear()")
    page.reload()
    begin(page, "one")
    return page


def begin(page, name):
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def boxes(page, letter="A"):
    inputs = page.get_by_label(f"Report {letter}").locator("[type=number]")
    return inputs.evaluate_all("all => all.map(box => box.value)")


def save(page, path):
    with page.expect_download() as started:
        page.keyboard.press("s")
    started.value.save_as(path)
    return json.loads(path.read_text())


def load(page, path):
    page.set_input_files("#file", path)
    page.wait_for_function("() => !document.getElementById('file').value")
    return page.get_by_role("alert", include_hidden=True).text_content()


def test_a_whole_review_from_the_keyboard(opened, drawn, key, tmp_path):
    for study in key["studies"]:
        for letter, report in study["reports"].items():
            if "alphanet" in report["methods"]:
                press(opened, letter)
            press(opened, "Tab 1 2 Enter" if report["methods"] == ["gammanet"] else "Enter")
    assert "12 of 12 finished" in opened.locator("#progress").inner_text()
    save(opened, tmp_path / "one.json")
    methods = read_review(drawn.key, tmp_path).methods
    assert [own["omitted_finding"].value for own in methods.values()] == [0, 0, 12]
    assert [own["errors"].value for own in methods.values()] == [0, 0, 12]
    assert methods["alphanet"]["preferred"].value == pytest.approx(10 / 12)


def test_work_survives_a_reload_and_unrated_is_not_zero(opened, tmp_path):
    press(opened, "n 2 Tab 0 Tab - 1 Enter t")
    opened.reload()
    assert opened.get_by_label("Study").input_value() == "Study 2"
    assert boxes(opened) == ["2", "0", "", "", "", ""]
    ratings = save(opened, tmp_path / "one.json")["studies"]["2"]
    assert list(ratings["A"]["errors"].values()) == [2, 0, None, None, None, None]
    assert all(rating["best"] for rating in ratings.values())


def test_readers_and_tabs_do_not_overwrite_each_other(opened, visit, drawn):
    press(opened, "3")
    second = visit(drawn.page)
    begin(second, "<img src=x onerror=window.ran=1>")
    assert boxes(second)[0] == ""
    press(second, "7")
    second.get_by_role("button", name="Instructions").click()
    second.get_by_role("button", name="Go on as one").click()
    press(second, "Tab 4")
    opened.wait_for_function("() => document.querySelectorAll('[type=number]')[1].value === '4'")
    assert boxes(opened)[:2] == ["3", "4"]


def test_a_file_adds_to_the_work_and_replaces_it_only_with_consent(opened, tmp_path):
    file = tmp_path / "one.json"
    press(opened, "1 Tab 2")
    content = save(opened, file)
    opened.evaluate("localStorage.clear()")
    opened.reload()
    press(opened, "5 Tab Tab 3")
    opened.once("dialog", lambda dialog: dialog.dismiss())
    assert "not loaded" in load(opened, file)
    assert boxes(opened)[:3] == ["5", "", "3"]
    opened.once("dialog", lambda dialog: dialog.accept())
    assert load(opened, file) == ""
    for text, message in [
        (json.dumps(content | {"review": "other"}), "another review"),
        (json.dumps(content).replace('"false_finding": 1', '"false_finding": -1'), "study 1 has"),
        (json.dumps(content | {"studies": {"__proto__": {}}}), "not as this page saves it"),
        (json.dumps(content)[:-9], "damaged"),
    ]:
        file.write_text(text)
        assert message in load(opened, file)
    opened.reload()
    assert boxes(opened)[:3] == ["1", "2", "3"]


def test_a_browser_without_storage_says_so_and_still_saves(opened, tmp_path):
    opened.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    press(opened, "4 n p")
    assert "cannot keep your work" in opened.get_by_role("alert").inner_text()
    assert save(opened, tmp_path / "one.json")["studies"]["1"]["A"]["errors"]["false_finding"] == 4


def test_text_stays_text_and_images_keep_their_shape(opened, drawn, rows):
    first = json.loads((rows / "data" / "annotation.json").read_text())["test"][0]["id"]
    opened.get_by_label("Study").select_option(index=drawn.ids.index(first))
    assert opened.locator(".reference p").inner_text() == MARKUP
    box = opened.get_by_alt_text("View 1").bounding_box()
    assert box["width"] == pytest.approx(2 * box["height"], abs=1) and box["width"] > 512
    press(opened, "z z")
    assert opened.locator("dialog").get_by_alt_text("View 2").bounding_box()["width"] == 1280
    press(opened, "z")
    assert not opened.locator("dialog").is_visible()
    opened.set_viewport_size({"width": 360, "height": 700})
    assert opened.evaluate("document.documentElement.scrollWidth") <= 360
