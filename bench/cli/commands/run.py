"""`bench run`."""

from typing import Annotated

from bench.cli.commands import options


def run(
    methods: Annotated[str, options.option("Names from `list`, or file.py:ClassName.", "A,B")],
    dataset: options.DatasetName = None,
    data: options.Data = None,
    preset: options.Preset = None,
    seeds: options.Seeds = "0",
    settings: options.Settings = None,
    device: options.Devices = None,
    out: options.Out = options.OUT,
    slurm: options.Slurm = None,
    constant: Annotated[bool, options.option("Add the constant-report baseline.")] = True,
) -> None:
    """Train, generate, score and rank. Repeat a command to resume it."""
    from bench.evaluation.publish import write_markdown
    from bench.launch import schedule
    from bench.runs.experiment import assign_settings, configure, find_methods, parse_seeds
    from leaderboards.render import formats
    from leaderboards.rows import make_boards
    from leaderboards.tables import ranking

    seed_list, entries = parse_seeds(seeds), find_methods(methods)
    changes = assign_settings(entries, settings or [])
    setup = schedule.set_up(dataset, data, preset, device, out, slurm)
    name = setup.runner.dataset.name
    experiments = [configure(entry, setup.preset, name, changes[entry.name]) for entry in entries]
    jobs = [(experiment, seed) for seed in seed_list for experiment in experiments]
    if constant and "constant" not in changes:
        jobs.append((configure(find_methods("constant")[0], setup.preset, name, {}), 0))

    records = schedule.run_all(setup, jobs)
    if done := [record for record in records if record]:
        for board in make_boards(write_markdown(out)):
            if board.signature == done[0].signature:
                print(f"\n{formats.plain(ranking.ranking(board))}")
                print(formats.plain(ranking.further_scores(board)))
        print(f"Wrote {out / 'leaderboard.md'}")
    if setup.runner.dataset.synthetic:
        print(
            "These pictures and reports are synthetic. For real X-rays, downloaded from NLM unless "
            "you add --data PATH:\n"
            f"  python -m bench run --methods {methods} "
            "--dataset iu_xray"
        )
    schedule.exit_if_any_failed(records)
