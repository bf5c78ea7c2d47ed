"""IU-Xray's layouts, and its download from a server on the loopback."""

import hashlib
import io
import json
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from bench.datasets import download, load_dataset
from methods import Runtime
from tests.support import IU, SHARED, needs_shared

REPORT = """<eCitation><AbstractText Label="IMPRESSION">Other.</AbstractText>
<AbstractText Label="FINDINGS">Report {0} &amp; more.</AbstractText>
<parentImage id="CXR{0}_IM-1-1"/><parentImage id="CXR{0}_IM-1-2"/><parentImage id="CXR{0}_IM-1-3"/>
</eCitation>"""
NUMBERS = {"train": [3, 1], "val": [2], "test": [4, 5]}


def picture(shade):
    Image.new("L", (8, 8), shade).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def archive(files):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as opened:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            opened.addfile(entry, io.BytesIO(content))
    return file.getvalue()


PICTURES = {f"CXR{n}_IM-1-{v}.png": picture(10 * n + v) for n in range(1, 6) for v in (1, 2, 3)}
FILES = {
    "NLMCXR_reports.tgz": archive(
        {f"ecgen-radiology/{n}.xml": REPORT.format(n).encode() for n in range(1, 7)}
    ),
    "NLMCXR_png.tgz": archive({"../../escaped.png": picture(0), **PICTURES}),
    "annotation.json": json.dumps(
        {
            split: [{"id": f"CXR{n}_IM-1", "report": "-", "image_path": ["x"]} for n in numbers]
            for split, numbers in NUMBERS.items()
        }
    ).encode(),
}


def assert_whole(dataset):
    assert dataset.name == "iu_xray"
    for name, numbers in NUMBERS.items():
        split = dataset.splits[name]
        assert split.reports == [f"Report {n} & more." for n in numbers]
        shades = split.images(Runtime()).images(slice(None))[:, :, 0, 0]
        assert np.array_equal(shades, [[10 * n + 1, 10 * n + 2] for n in numbers])


@pytest.fixture
def server(monkeypatch, tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(name := self.path[1:])
            self.send_response(200)
            self.send_header("Content-Length", str(len(served.files[name])))
            self.end_headers()
            self.wfile.write(served.files[name][: 99 if name == served.broken else None])

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.files, served.broken = dict(FILES), None
        served.asked = asked = []
        threading.Thread(target=served.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("BENCH_MIRROR", f"http://127.0.0.1:{served.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "a" / "cache"))
        for name in ("REPORTS", "SPLIT"):
            source = getattr(download, name)
            sha256 = hashlib.sha256(FILES[source.name]).hexdigest()
            monkeypatch.setattr(download, name, source._replace(sha256=sha256))
        yield served
        served.shutdown()


def test_a_broken_download_is_said_and_the_next_one_finishes(bench, refused, server, tmp_path):
    server.broken = "NLMCXR_png.tgz"
    assert "try again" in refused("data", "fetch", "iu_xray", "--out", "deep/iu")
    assert {p.name for p in tmp_path.glob("deep/iu/*")} == FILES.keys() - {server.broken}
    server.broken = None
    done = bench("data", "fetch", "iu_xray", "--out", "deep/iu")
    assert "CC BY-NC-ND 4.0" in done.out
    assert "100%" in done.err
    assert server.asked.count("NLMCXR_reports.tgz") == 1
    assert [p.parent.name for p in tmp_path.rglob("escaped.png")] == ["NLMCXR_png"]
    assert_whole(load_dataset(None, tmp_path / "deep" / "iu"))


@pytest.mark.parametrize(
    ("name", "message"), [("annotation.json", "checksum"), ("NLMCXR_png.tgz", "damaged")]
)
def test_a_wrong_file_is_refused(refused, server, tmp_path, name, message):
    server.files[name] = FILES[name][:-200]
    assert message in refused("data", "fetch", "iu_xray")
    assert not list(tmp_path.rglob("*.png"))


@pytest.mark.parametrize("matches", [True, False])
def test_the_images_unverified_checksum_only_warns(server, tmp_path, monkeypatch, caplog, matches):
    sha256 = hashlib.sha256(FILES["NLMCXR_png.tgz"]).hexdigest()
    if matches:
        monkeypatch.setattr(download, "REPORTED_IMAGES_SHA256", sha256)
    assert len(list(download.fetch_images(tmp_path).glob("CXR*"))) == len(PICTURES)
    assert (sha256 in caplog.text) != matches


@pytest.mark.slow
def test_a_run_fetches_what_it_needs_and_scoring_no_images(bench, server, tmp_path):
    (tmp_path / "mine.txt").write_text("a\nb\n")
    bench("score", "mine.txt", "--dataset", "iu_xray", "--metrics", "bleu")
    assert "NLMCXR_png.tgz" not in server.asked
    bench("run", "--methods", "constant", "--dataset", "iu_xray")
    assert sorted(server.asked) == sorted(FILES)
    assert_whole(load_dataset("iu_xray", None))


@pytest.mark.parametrize("layout", ["archives", "unpacked", "kaggle"])
def test_each_layout_gives_the_same_studies(server, tmp_path, layout):
    files = {name: FILES[name] for name in ("NLMCXR_reports.tgz", "NLMCXR_png.tgz")}
    if layout == "unpacked":
        files = {f"reports/ecgen-radiology/{n}.xml": REPORT.format(n).encode() for n in range(1, 6)}
        files |= PICTURES
    elif layout == "kaggle":
        named = {name[3:-4] + ".dcm.png": content for name, content in PICTURES.items()}
        rows = "".join(f"{name[0]},{name},Frontal\n" for name in reversed(named))
        reports = "".join(f"{n},Report {n} & more.,Other.\n" for n in range(1, 6))
        files = {f"images/images_normalized/{name}": content for name, content in named.items()}
        files["indiana_projections.csv"] = f"uid,filename,projection\n{rows}".encode()
        files["indiana_reports.csv"] = f"uid,findings,impression\n{reports}".encode()
    for name, content in files.items():
        (tmp_path / "iu" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "iu" / name).write_bytes(content)
    assert_whole(load_dataset(None, tmp_path / "iu"))
    assert server.asked == ["annotation.json"]


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("files", ["NLMCXR_reports.tgz", "indiana_*.csv"])
def test_the_real_sources_give_the_standard_split_and_text(tmp_path, files):
    for path in (SHARED / "iu_xray_sources").glob(files):
        shutil.copy(path, tmp_path)
    found = load_dataset(f"iu_xray:split_file={IU / 'annotation.json'}", tmp_path)
    assert found.standard_split is True
    for ours, theirs in zip(
        *(d.splits.values() for d in (found, load_dataset(None, IU))), strict=True
    ):
        assert (ours.ids, ours.reports) == (theirs.ids, theirs.reports)


@pytest.mark.slow
@needs_shared
def test_the_check_on_the_real_data(bench):
    shown = bench("data", "check", "--data", IU).out
    assert "iu_xray (the standard split): 2,069 / 296 / 590" in shown
    assert "47% of the test reports" in shown
