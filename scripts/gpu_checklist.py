"""Everything that needs a GPU, in order: the doctor, the GPU tests, the main job on phantom, the
GPU benchmarks, and four methods on IU-Xray. Repeat the command to continue.

Exit status: 0 all done, 1 a step failed, 2 bad input, 3 stopped with steps left.
"""

import argparse
import math
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from scripts.steps import DONE, ROOT, UNFINISHED, Step, run_steps

STAGES = ("doctor", "tests", "phantom", "benchmarks", "iu_xray")
METHODS = ("dcl", "kb_align", "dcl_base", "kb_base")
_BENCH = ("-m", "bench")
_COMPILE_MODES = ("off", "default", "reduce-overhead")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m scripts.gpu_checklist", description=__doc__)
    add = parser.add_argument
    add("--data", type=_folder, help="IU-Xray's folder")
    add("--out", type=Path, help="default: runs/gpu, or runs/gpu-rehearsal")
    add("--minutes", type=float, default=math.inf, help="save and stop within this time")
    add("--seeds", type=int, nargs="+", default=[0, 1, 2], help="default: 0 1 2")
    add("--stages", nargs="+", choices=STAGES, default=STAGES, help="default: all")
    for flag, default in (
        ("--vit", "google/vit-base-patch16-224"),
        ("--resnet", "timm/resnet50.a1_in1k"),
        ("--bert", "google-bert/bert-base-uncased"),
    ):
        add(flag, type=_model, default=default, help=f"a folder or hub name; default: {default}")
    add("--fetch", action="store_true", help="only download the weights, as on a login node")
    add("--rehearse", action="store_true", help="on the CPU, at a tiny size")
    options = parser.parse_args(arguments)
    if not options.minutes > 0:
        parser.error("--minutes must be above 0")
    if "iu_xray" in options.stages and not (options.data or options.rehearse or options.fetch):
        parser.error("give IU-Xray's folder with --data; `python -m bench data fetch` downloads it")
    usual = Path("runs", "gpu-rehearsal" if options.rehearse else "gpu")
    options.out = (options.out or usual).resolve()
    return options


def plan(options: argparse.Namespace) -> Iterator[Step]:
    """The steps of the stages that were asked for."""
    device = "--device=cpu" if options.rehearse else "--device=cuda"
    short = ["--set=epochs=1"] if options.rehearse else []
    if "doctor" in options.stages:
        yield Step("doctor", [*_doctor(options), device])
    if "tests" in options.stages:
        yield Step("tests", ["-m", "pytest", "tests/methods", "-k", "gpu and not pretend"])
    if "phantom" in options.stages:
        run = ["run", "--methods=dcl,kb_align", device, f"--out={options.out / 'phantom'}"]
        yield Step("phantom", [*_BENCH, *run, *short], resumes=True)
    if "benchmarks" in options.stages:
        yield from _benchmarks(options)
    if "iu_xray" in options.stages:
        data = ["--dataset=iu_xray", f"--data={options.data}"] if options.data else []
        # Seed by seed, so that the methods can be compared whenever the time runs out.
        for seed in options.seeds:
            for method in METHODS:
                run = ["run", f"--methods={method}", f"--seeds={seed}", *data, device]
                if options.rehearse:
                    run += ["--preset=tiny", *short]
                else:
                    run += ["--preset=paper", *_weights(options, method)]
                run.append(f"--out={options.out / 'iu_xray'}")
                step = Step(f"{method}-seed{seed}", [*_BENCH, *run], resumes=True)
                yield step
                yield _export(options.out, after=step)


def _doctor(options: argparse.Namespace) -> list[str]:
    weights = [*_weights(options, "dcl"), *_weights(options, "kb_align")]
    return [*_BENCH, "doctor", "--preset=paper", *weights]


def _weights(options: argparse.Namespace, method: str) -> list[str]:
    if method.startswith("dcl"):
        return [
            f"--set={method}.encoder={options.vit}",
            f"--set={method}.text_model={options.bert}",
        ]
    return [f"--set={method}.encoder={options.resnet}"]


def _benchmarks(options: argparse.Namespace) -> Iterator[Step]:
    """One to a step, since a benchmark that is stopped starts again."""
    pytest = ["-m", "pytest", "-o", "addopts="]
    tests = {
        f"{kind}-{method}": f"tests/benchmarks/test_models.py::test_{kind}[{method}]"
        for method in ("dcl", "kb_align", "r2gen")
        for kind in ("generating", "training")
    }
    if options.rehearse:  # they have one size, the papers', so a rehearsal only finds them
        yield Step("benchmarks", [*pytest, *tests.values(), "--collect-only"])
        return
    for title, test in tests.items():
        for mode in _COMPILE_MODES if title.startswith("training") else ["off"]:
            name = f"benchmark-{title}-compile-{mode}"
            figures = f"--benchmark-json={options.out / name}.json"
            yield Step(name, [*pytest, test, figures], environment={"BENCH_COMPILE": mode})


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {text}")
    return Path(text).resolve()


def _model(text: str) -> str:
    return str(Path(text).resolve()) if Path(text).is_dir() else text


def _export(out: Path, after: Step) -> Step:
    """Tables and records of the runs so far. It is repeated if that run's options change."""
    results = out / "results"
    command = ["leaderboard", str(out / "iu_xray"), f"--out={results}"]
    return Step(f"export-{after.key}", [*_BENCH, *command, f"--export={results / 'records'}"])


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    if options.fetch:
        return subprocess.call([sys.executable, *_doctor(options), "--fetch"], cwd=ROOT)
    status = run_steps(list(plan(options)), options.out / "steps", options.minutes * 60)
    if status == DONE:
        print(f"All steps are done. Their results are in {options.out}")
    if status == UNFINISHED:
        print("Stopped with steps left; repeat the command to continue.")
    return status


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
