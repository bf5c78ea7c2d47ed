"""`bench doctor`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from bench.cli.commands import options
from metrics.base.settings import parse_pairs

if TYPE_CHECKING:
    from bench.doctor import Check


def doctor(
    methods: Annotated[
        str, options.option("Names from `list`, or file.py:ClassName.", "A,B")
    ] = "dcl,kb_align",
    preset: Annotated[
        str | None,
        options.option("Default: paper with a GPU, else compact.", "NAME"),
    ] = None,
    settings: options.Settings = None,
    device: options.Device = None,
    metrics: options.Metrics = options.ALL_METRICS,
    labeler: options.Labeler = "builtin",
    fetch: Annotated[
        bool, options.option("Download the weights that are absent.", None, "--fetch")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Say what works here, before you queue a job. Exits with 1 if `run` would fail."""
    from bench.api import tools

    def show(check: "Check") -> None:
        print(f"{check.status:<7} {check.name}: {check.detail}", flush=True)
        if check.remedy:
            print(f"{'':<7} remedy: {check.remedy}")

    checks = tools.diagnose(
        methods,
        preset=preset,
        settings=parse_pairs(settings or [], "--set"),
        device=device,
        metrics=metrics,
        labeler=labeler,
        fetch=fetch,
        show=None if as_json else show,
    )
    failed = [check.name for check in checks if check.status == "failed"]
    if as_json:
        print(json.dumps({"ok": not failed, "checks": list(map(asdict, checks))}, indent=1))
    elif failed:
        print(f"\nA run would fail here: see {', '.join(failed)}.")
    else:
        print("\nNothing was found that would stop a run.")
    if failed:
        raise typer.Exit(1)
