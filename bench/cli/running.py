"""`run`, `ablate` and `sweep`, which share their options."""

import json
import logging
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

import bench
from bench.cli import options
from bench.cli.options import option
from metrics.base.settings import parse_pairs, split_list


def run(
    context: typer.Context,
    methods: Annotated[str, option("Names from `list`, or file.py:ClassName.", "A,B")],
    dataset: options.DatasetName = None,
    data: options.Data = None,
    preset: options.Preset = None,
    seeds: options.Seeds = "0",
    settings: options.Settings = None,
    device: options.Devices = None,
    out: options.Out = options.OUT,
    metrics: options.Metrics = options.ALL_METRICS,
    labeler: options.Labeler = "builtin",
    protocol: options.Protocol = None,
    uncertain: options.Uncertain = 0,
    reference_labels: options.ReferenceLabels = None,
    slurm: options.Slurm = None,
    tensorboard: options.TensorBoard = False,
    constant: Annotated[bool, option("Add the constant-report baselines.")] = True,
    stop_at: options.StopAt = "test",
    folds: options.Folds = None,
) -> None:
    """Train, generate, score and rank. Repeat a command to resume it."""
    results = _shown(bench.run, _arguments(context))
    if any(record.dataset.synthetic for record in results):
        print(
            "These pictures and reports are synthetic. For real X-rays, downloaded from NLM unless "
            "you add --data PATH:\n"
            f"  python -m bench run --methods {methods} --dataset iu_xray"
        )


def ablate(
    context: typer.Context,
    ablation: Annotated[str, typer.Argument(help="A name from `list`, or a TOML file.")],
    method: Annotated[
        str | None, option("Your subclass of the ablation's method.", "FILE.py:CLASS")
    ] = None,
    dataset: options.DatasetName = None,
    data: options.Data = None,
    preset: options.Preset = None,
    seeds: options.Seeds = "0",
    settings: options.Settings = None,
    device: options.Devices = None,
    out: options.Out = options.OUT,
    metrics: options.Metrics = options.ALL_METRICS,
    labeler: options.Labeler = "builtin",
    protocol: options.Protocol = None,
    uncertain: options.Uncertain = 0,
    reference_labels: options.ReferenceLabels = None,
    slurm: options.Slurm = None,
    tensorboard: options.TensorBoard = False,
    folds: options.Folds = None,
) -> None:
    """Run the rows of an ablation that have no result yet, and write its table."""
    _shown(bench.ablate, _arguments(context))


def sweep(
    context: typer.Context,
    methods: Annotated[str, option("Each has its own winner.", "A,B", "--methods", "--method")],
    grid: Annotated[list[str], option("A setting's values. Repeatable.", "KEY=A,B")],
    rank_by: Annotated[
        str | None, option("The validation score that decides. Default: cider.", "METRIC")
    ] = None,
    dataset: options.DatasetName = None,
    data: options.Data = None,
    preset: options.Preset = None,
    seeds: options.Seeds = "0",
    settings: options.Settings = None,
    device: options.Devices = None,
    out: options.Out = options.OUT,
    metrics: options.Metrics = options.ALL_METRICS,
    labeler: options.Labeler = "builtin",
    protocol: options.Protocol = None,
    uncertain: options.Uncertain = 0,
    reference_labels: options.ReferenceLabels = None,
    slurm: options.Slurm = None,
    tensorboard: options.TensorBoard = False,
    stop_at: options.StopAt = "test",
    folds: Annotated[int | None, typer.Option(hidden=True)] = None,  # to be refused with a reason
) -> None:
    """Try a grid of settings, rank them on validation, and test only the winner."""
    values: dict[str, list[str]] = {}
    for text in grid:  # a key that is given twice has the values of both
        ((key, listed),) = parse_pairs([text], "--grid").items()
        values.setdefault(key, []).extend(split_list(listed))
    _shown(bench.sweep, _arguments(context) | {"grid": values})


def _arguments(context: typer.Context) -> dict[str, Any]:
    """A command's options have the names of its function's arguments."""
    given = context.params
    settings, slurm = given["settings"] or [], given["slurm"] or []
    return given | {"settings": parse_pairs(settings, "--set"), "slurm": parse_parameters(slurm)}


def parse_parameters(texts: Sequence[str]) -> dict[str, Any]:
    """`--slurm KEY=VALUE`, with numbers, true, false, lists and objects written as in JSON.

    A parameter that takes a list may also be repeated, once for each item.
    """
    parameters: dict[str, Any] = {}
    for text in texts:
        ((key, written),) = parse_pairs([text], "--slurm").items()
        value = _value(written)
        if key in ("setup", "teardown", "srun_args"):
            value = [*parameters.get(key, []), *(value if isinstance(value, list) else [written])]
        parameters[key] = value
    return parameters


def _value(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return value if isinstance(value, int | list | dict) else text


def _shown(function: "Callable[..., bench.Results]", arguments: dict[str, Any]) -> "bench.Results":
    failure = None
    try:
        results = function(**arguments)
    except bench.RunsFailed as error:
        results, failure = error.results, error.summary
    if results.file:
        print(f"\n{results}\nWrote {results.file}")
    elif results:
        print(f"\n{results}\nStopped at validation. Repeat without --stop-at to go on to test.")
    if failure:
        logging.getLogger("bench").error(failure)
        raise typer.Exit(1)
    return results
