"""Whole commands at ten times the usual size, and past each limit. Times are CPU seconds."""

import gzip
import json
import os
import random
import resource
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from openpyxl import Workbook
from PIL import Image

from tests.leaderboards import records
from tests.support import ROOT, made_up_reports

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the peak is in Linux's units")
# A child's own peak: that which the kernel gives its parent starts from the parent's.
COMMAND = """
import re, sys
from bench.cli import main
status = main(sys.argv[1:])
open("peak", "w").write(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
sys.exit(status)
"""


def started(folder, *arguments, **options):
    """Python with an empty cache in `folder`, and the CPU seconds that it took."""
    own = {"PYTHONPATH": str(ROOT), "BENCH_CACHE": str(folder / "cache")}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, *arguments]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | own, capture_output=True, text=True, **options
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done, sum(after[:2]) - sum(before[:2])


def test_help_beside_a_bare_start(benchmark, report, tmp_path):
    def pairs():
        commands = ["-m", "bench", "--help"], ["-c", "pass"]
        return [[started(tmp_path, *c, check=True)[1] for c in commands] for _ in range(21)]

    ours, bare = np.median(benchmark.pedantic(pairs), 0)
    report(ms=1000 * ours, bare_ms=1000 * bare, ratio=ours / bare)


def reports(count, seed):
    """Distinct, and of about 55 words, as MIMIC-CXR's findings are."""
    texts = zip(made_up_reports(count, seed), made_up_reports(count, seed + 100), strict=True)
    joined = (f"{one} {other}".split()[:62] for one, other in texts)
    return [" ".join(words).capitalize().replace(" .", ".") for words in joined]


def scoring(folder, count, command="score", systems=("a.txt",)):
    for seed, name in enumerate(("true.txt", *systems)):
        (folder / name).write_text("\n".join(reports(count, seed)))
    return [command, *systems, "--references", "true.txt"]


def comparing(folder, count):
    return scoring(folder, count, "compare", ("a.txt", "b.txt"))


def checking(folder, count):
    """Ten studies share each image, or the cache would take 17 GB."""
    draw = np.random.default_rng(0)
    for number in range(count // 10):
        Image.fromarray(draw.integers(256, size=(16, 16), dtype=np.uint8)).save(
            folder / f"{number}.png"
        )
    lines = ["id,patient,split,images,report"]
    for row, text in enumerate(reports(count, 0)):
        split = ("test", "val", *["train"] * 18)[row // 10 % 20]
        lines.append(f's{row},p{row // 5},{split},{row // 10}.png,"{text}"')
    (folder / "manifest.csv").write_text("\n".join(lines))
    return ["data", "check", "--data", "manifest.csv"]


def ranking(folder, count):
    """Five seeds of each of a twentieth as many methods, under four settings."""
    draw = random.Random(0)
    made = [
        replace(
            records.record("any", draw.randrange(5, 55), number % 5),
            method=f"method{number // 20}",
            experiment=str(number // 5),
            overrides={"width": number // 5 % 4},
        )
        for number in range(count)
    ]
    records.write([records.record("constant", 0), *made[1:]], folder / "runs")
    return ["leaderboard", "runs"]


@pytest.mark.parametrize(
    ("prepare", "usual"), [(scoring, 4000), (comparing, 4000), (checking, 27_000), (ranking, 100)]
)
def test_ten_times_the_size(benchmark, report, tmp_path, prepare, usual):
    def cost(count):
        (folder := tmp_path / str(count)).mkdir()
        done, seconds = started(folder, "-c", COMMAND, *prepare(folder, count))
        assert done.returncode == 0, done.stderr
        megabytes = int((folder / "peak").read_text()) * 1024 / 1e6
        shutil.rmtree(folder)
        return seconds, megabytes

    small, large = cost(usual), benchmark.pedantic(cost, (10 * usual,))
    report(seconds=small[0], large_seconds=large[0], time_ratio=large[0] / small[0])
    report(mb=small[1], large_mb=large[1], memory_ratio=large[1] / small[1])
    assert large[1] <= 12 * small[1]


def long():
    return "No pleural effusion. " * 5_000_000  # 100 MB


def deep(depth=1_000_000):
    return "[" * depth + "]" * depth


def workbook(path):
    book = Workbook()
    book.active.append(["report"])
    book.active.append(["No edema. " * 3000])
    book.save(path)


def picture(path):
    Image.new("1", (30_000, 30_000)).save(path)
    rows = [f"{split},{split},a.png,No edema." for split in ("train", "val", "test")]
    path.with_name("m.csv").write_text("\n".join(["id,split,images,report", *rows]))


def expanding(path):
    path.write_bytes(gzip.compress(long().encode()) * 30)


def row(**cells):
    return json.dumps({"id": 1, "images": "a.png", "report": "No edema."} | cells)


SCORE, CHECK = "score {} --references true.txt", "data check --data {}"
GRID = " ".join(f"--grid {key}={','.join(map(str, range(1, 1000)))}" for key in "abcd")
# The command, its file, what makes the file's text or writes it, and a part of the refusal.
PAST_A_LIMIT = {
    "text": (SCORE, "a.txt", lambda _: long(), "character limit"),
    "CSV": (SCORE, "a.csv", lambda _: f"report\n{long()}", "limit"),
    "JSON": (SCORE, "a.json", lambda _: json.dumps([long()]), "character limit"),
    "JSON Lines": (SCORE, "a.jsonl", lambda _: json.dumps({"report": long()}), "character limit"),
    "Excel": (SCORE, "a.xlsx", workbook, "character limit"),
    "gzip": (SCORE, "a.txt.gz", expanding, "memory"),
    "reference": ("score true.txt --references {}", "a.txt", lambda _: long(), "character limit"),
    "label": ("label {} --out b.csv", "a.txt", lambda _: long(), "character limit"),
    "manifest's report": (CHECK, "m.jsonl", lambda _: row(report=long()), "character limit"),
    "indication": (CHECK, "m.jsonl", lambda _: row(indication=long()), "character limit"),
    "nested JSON": (SCORE, "a.json", lambda _: deep(), "nested too deeply"),
    "nested JSON Lines": (SCORE, "a.jsonl", lambda _: deep(), "nested too deeply"),
    "nested row": (SCORE, "a.json", lambda _: '[{"a":' * 400 + "1" + "}]" * 400, "a.json"),
    "nested record": ("leaderboard {}", "result.json", lambda _: deep(), "nested too deeply"),
    "nested images": (CHECK, "m.jsonl", lambda _: row(images=deep()), "m.jsonl"),
    "nested ablation": ("ablate {}", "a.toml", lambda _: f"a = {deep()}", "nested too deeply"),
    "nested table": ("table {}", "a.toml", lambda _: f"a = {deep()}", "nested too deeply"),
    "pixels": ("run --methods nearest --data m.csv", "a.png", picture, "pixels"),
    "folds": ("run --methods random --folds 1000000000", "a", str, "20"),
    "trials": (f"sweep --methods dcl {GRID}", "a", str, "1,000"),
    "slices": (
        "score {0} --references {0} --by site",
        "a.csv",
        lambda _: "report,site\n" + "".join(f"No edema.,h{n}\n" for n in range(40_000)),
        "50",
    ),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_a_refusal_within_2_gb(benchmark, report, tmp_path, limit):
    command, name, make, message = PAST_A_LIMIT[limit]
    (tmp_path / "true.txt").write_text("No edema.\n")
    if text := make(tmp_path / name):
        (tmp_path / name).write_text(text)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2_000_000_000,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    arguments = (tmp_path, "-m", "bench", *command.format(name).split())
    done, seconds = benchmark.pedantic(started, arguments, {"preexec_fn": cap})
    shutil.rmtree(tmp_path)
    assert done.returncode == 2, f"{seconds} s: {done.stderr[-400:]}"
    assert message in (line := done.stderr.splitlines()[-1][:2000])
    assert len(line) < 1000
    report(seconds=seconds)
