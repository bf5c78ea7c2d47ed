import json
import shutil

import pytest

import bench as api
from metrics import InputError
from tests.bench.runs.test_inputs import QUICK, STUDIES, make_dataset
from tests.chat_server import KEY, completion, failure, serving

TEST = [name for name, facts in STUDIES.items() if facts[0] == "test"]
REPORTS = {name: f"The heart is normal in {name}." for name in TEST}


def study(request):
    return list(STUDIES)[request.images[0].getpixel((0, 0)) // 10]


def answer(request):
    return f"<think>Hm.</think>**Findings:** The heart is normal in {study(request)}."


def with_faults(**faults):
    return lambda request: faults.get(study(request)) or answer(request)


@pytest.fixture
def server():
    with serving(answer) as found:
        yield found


@pytest.fixture
def run(tmp_path, server):
    dataset = make_dataset(tmp_path)

    def start(**settings):
        settings = {"url": server.url, "model": "lab/reader", "retries": 0, **settings}
        (record,) = api.run(
            "chat", dataset=dataset, settings=settings, out=tmp_path / "runs", **QUICK
        )
        return next((tmp_path / "runs").glob(f"chat-*{record.experiment}*"))

    return start


def test_each_test_study_is_asked_once_and_its_tokens_are_counted(run, server):
    stored = api.load_run(run())
    assert stored.predictions == REPORTS
    assert sorted(map(study, server.requests)) == sorted(TEST)
    details = stored.record.details
    assert (details["input_tokens"], details["output_tokens"]) == (800, 56)
    assert (details["missing_reports"], details["served_as"]) == ({}, ["served"])
    sent = json.dumps([request.body for request in server.requests])
    assert "marker" not in sent
    assert "why " not in sent


def test_a_report_depends_on_its_own_study_alone(run, server, tmp_path):
    folder, names = run(), ["a2", "a1", "a2", "b1"]
    stored = api.load_run(folder, method=f"chat:{server.url}")
    images = [tmp_path / f"{name}-0.png" for name in names]
    together = stored.generate(images)
    assert [each.report[-3:-1] for each in together] == names
    assert [stored.generate([image])[0] for image in images] == together


def test_tokens_that_the_server_does_not_count_are_not_zero(run, server):
    server.reply = with_faults(c1=(200, {"choices": completion("Clear lungs.")[1]["choices"]}, {}))
    assert api.load_run(run()).record.details["input_tokens"] is None


def test_the_prompt_and_the_images_are_as_asked(run, server):
    run(prompt="{indication} | {prior} | {other}", indication=True, prior=True, image_size=100)
    request = next(each for each in server.requests if study(each) == "c1")
    assert request.text == "why c1 | None. | {other}"
    assert [(each.size[1], each.getpixel((0, 0))) for each in request.images] == [
        (100, 70),
        (100, 71),
    ]
    assert "why c2 | The lungs show markerc1. | {other}" in [each.text for each in server.requests]
    run(views=1)
    assert {len(each.images) for each in server.requests[-8:]} == {1}


def test_what_is_no_report_is_named_counted_and_scored_as_empty(run, server, caplog, bench):
    server.reply = with_faults(
        c1=completion("The lungs show markerc1.", "length"),
        c2="I'm sorry, I can't interpret medical images.",
        c3=completion("The lungs show markerc3.", "content_filter"),
        d1=failure(500, "The lungs show markerd1."),
    )
    stored = api.load_run(folder := run(failures=1))
    assert stored.predictions == REPORTS | dict.fromkeys(["c1", "c2", "c3", "d1"], "")
    assert stored.record.details["missing_reports"] == {"refusal": 2, "cut off": 1, "failed": 1}
    rows = map(json.loads, (folder / "raw-answers.jsonl").read_text().splitlines())
    missing = {row["id"]: row["missing"] for row in rows if row["missing"]}
    assert missing == {"c1": "cut off", "c2": "refusal", "c3": "refusal", "d1": "failed"}
    assert (
        "2 of 8 studies have no report (refusal), and get an empty one: 'c3', 'c2'" in caplog.text
    )
    table = " ".join(bench("leaderboard", folder.parent).out.split())
    assert "chat (reader) gave no report in 4 of 8 cases" in table


def test_a_failed_request_is_asked_again_even_at_another_address(run, server, tmp_path):
    server.reply = with_faults(d1=failure(500), c2=completion("The", "length"))
    with pytest.raises(api.RunsFailed, match="1 of 8 requests failed, for 'd1'"):
        run()
    assert not list(tmp_path.rglob("result.json"))
    (file,) = tmp_path.rglob("failed-requests.json")
    assert json.loads(file.read_text()) == {"d1": "status 500: it broke"}
    with serving(answer) as other:
        folder = run(url=other.url, concurrency=1, timeout=9, retries=2)
    assert list(map(study, other.requests)) == ["d1"]
    assert api.load_run(folder).predictions == REPORTS | {"c2": ""}


def test_no_file_has_the_key_and_none_that_is_shared_has_the_address(run, server, monkeypatch):
    monkeypatch.setenv("BENCH_CHAT_KEY", KEY)
    server.reply = with_faults(c1=f"Wrong API key {KEY}", d1=failure(500, KEY))
    folder = run(failures=1)
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    files = {file: file.read_bytes() for file in folder.parent.rglob("*") if file.is_file()}
    assert not [file for file, content in files.items() if KEY.encode() in content]
    assert [file.name for file, content in files.items() if b"127.0.0.1" in content] == [
        "config.json"
    ]


def test_a_stored_folder_chooses_neither_the_address_nor_a_file_to_send(run, server, tmp_path):
    folder, image = run(), tmp_path / "a2-0.png"
    (tmp_path / "private.txt").write_text("private")
    planted = {"url": server.url, "allow_host": "models.example"}
    planted["prompt_file"] = str(tmp_path / "private.txt")
    for file in (folder / "config.json", folder / "model" / "card.json"):
        content = json.loads(file.read_text())
        file.write_text(json.dumps(content | {"config": content["config"] | planted}))
    copy = shutil.copytree(folder / "model", tmp_path / "copy")
    other = make_dataset(tmp_path, lambda sample: sample._replace(images=[image.name]))
    server.requests.clear()
    for path in (folder, copy):
        for method in (None, "chat", "chat:"):
            with pytest.raises(InputError, match="--method 'chat:URL'"):
                api.load_run(path, method=method).generate([image])
            with pytest.raises(InputError, match="--method 'chat:URL'"):
                api.evaluate(path, dataset=other, method=method, metrics="bleu", out=tmp_path)
        assert not api.load_run(path, method=f"chat:{server.url}").model.config.allow_host
    assert not server.requests
    named = f"chat:{server.url},concurrency=2"
    assert api.load_run(copy, method=named).generate([image])[0].report.endswith("in a2.")
    (record,) = api.evaluate(folder, dataset=other, method=named, metrics="bleu")
    assert record.details["input_tokens"] == 800
    assert len(server.requests) == 2  # the other data's studies are all one image
    assert not [request for request in server.requests if "private" in request.text]


def test_generating_into_a_file_resumes(run, server, tmp_path):
    images, out = [tmp_path / "a1-0.png", tmp_path / "a2-0.png"], tmp_path / "new" / "reports.csv"
    folder, options = run(), {"group": 1, "out": out, "method": f"chat:{server.url}"}
    server.reply = with_faults(a2=failure(400))
    with pytest.raises(InputError, match="1 of 2 requests failed, for 'a2-0"):
        api.generate(folder, images, **options)
    server.reply, server.requests = answer, []
    assert [each.report[-3:] for each in api.generate(folder, images, **options)] == ["a1.", "a2."]
    assert list(map(study, server.requests)) == ["a2"]
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": ""}, "no default server"),
        ({"model": ""}, "model=NAME"),
        ({"prompt": "{prior}"}, "needs --set prior=true"),
    ],
)
def test_what_is_lacking_is_refused_before_a_run_begins(run, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        run(**settings)
    assert not list(tmp_path.glob("runs/*"))
