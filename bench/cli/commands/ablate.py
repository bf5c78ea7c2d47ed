"""`bench ablate`."""

from typing import Annotated

import typer

from bench.cli.commands import options


def ablate(
    study: Annotated[str, typer.Argument(help="A name from `list`, or a TOML file.")],
    dataset: options.DatasetName = None,
    data: options.Data = None,
    preset: options.Preset = None,
    seeds: options.Seeds = "0",
    settings: options.Settings = None,
    device: options.Devices = None,
    out: options.Out = options.OUT,
    slurm: options.Slurm = None,
) -> None:
    """Run the rows of an ablation study that have no result yet, and write its table."""
    from bench.ablations.spec import load_study
    from bench.evaluation.publish import write_ablation, write_markdown
    from bench.launch import schedule
    from bench.runs.experiment import assign_settings, parse_seeds, plan_study
    from leaderboards.render import formats
    from leaderboards.rows import Row
    from leaderboards.tables.plan import make_plan
    from methods.registry import find
    from metrics.base.storage import write_json

    seed_list, loaded = parse_seeds(seeds), load_study(study)
    entries = [find(variant.method) for variant in loaded.rows]
    changes = assign_settings(entries, settings or [])
    setup = schedule.set_up(dataset, data, preset, device, out, slurm)
    plan = plan_study(loaded, entries, setup.preset, setup.runner.dataset.name, changes)
    jobs = [(experiment, seed) for seed in seed_list for experiment in plan if experiment]

    records = schedule.run_all(setup, jobs)
    results: list[Row | str] = []
    for variant, experiment in zip(loaded.rows, plan, strict=True):
        own = tuple(r for job, r in zip(jobs, records, strict=True) if r and job[0] is experiment)
        results.append(
            Row(variant.name, own) if own else "failed" if experiment else "not applicable"
        )
    if any(records):
        file = out / f"ablation-{loaded.name}.json"
        write_json(file, make_plan(loaded, results))
        table = write_ablation(out, file, filter(None, records))
        write_markdown(out)
        print(f"\n{formats.plain(table)}\nWrote {file.with_suffix('.md')}")
    schedule.exit_if_any_failed(records)
