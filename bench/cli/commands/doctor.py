"""`bench doctor`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from bench.cli.commands import options


def doctor(
    methods: Annotated[
        str, options.option("Names from `list`, or file.py:ClassName.", "A,B")
    ] = "dcl,kb_align",
    preset: Annotated[
        str | None,
        options.option("Default: paper with a GPU, else lite.", "NAME"),
    ] = None,
    settings: options.Settings = None,
    device: options.Device = None,
    fetch: Annotated[
        bool, options.option("Download the weights that are absent.", None, "--fetch")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Say what works here, before you queue a job. Exits with 1 if `run` would fail."""
    from bench.doctor import examine

    checks = []
    for check in examine(methods, preset, device, settings or [], fetch):
        checks.append(check)
        if not as_json:
            print(f"{check.status:<7} {check.name}: {check.detail}", flush=True)
            if check.remedy:
                print(f"{'':<7} remedy: {check.remedy}")
    failed = [check.name for check in checks if check.status == "failed"]
    if as_json:
        print(json.dumps({"ok": not failed, "checks": list(map(asdict, checks))}, indent=1))
    elif failed:
        print(f"\nA run would fail here: see {', '.join(failed)}.")
    else:
        print("\nNothing was found that would stop a run.")
    if failed:
        raise typer.Exit(1)
