"""`bench data`."""

from pathlib import Path
from typing import Annotated

import typer

from bench.cli.commands import options
from bench.progress import Progress, say
from metrics.base.errors import InputError

data = typer.Typer(help="Download or check a dataset.", rich_markup_mode=None)


@data.command()
def fetch(
    name: Annotated[str, typer.Argument(help="iu_xray; the others cannot be downloaded.")],
    out: Annotated[Path | None, options.option("Default: the cache.", "DIR")] = None,
) -> None:
    """Download IU-Xray from NLM, with R2Gen's split."""
    from bench.datasets import download

    if name != "iu_xray":
        raise InputError(f"only iu_xray can be downloaded, not {name!r}")
    folder = out or download.default_folder()
    for source in (download.REPORTS, download.SPLIT):
        download.fetch(source, folder)
    download.fetch_images(folder)
    print(download.LICENCE)
    where = f" --data {out}" if out else ""
    print(f"It is in {folder}; use it with --dataset iu_xray{where}")


@data.command()
def check(dataset: options.DatasetName = None, data: options.Data = None) -> None:
    """Report counts and leaks between splits. Exit with status 1 if an image cannot be read."""
    from bench.datasets import audit, load_dataset
    from bench.datasets.image_cache import BadImages, cache_folder
    from leaderboards.render.formats import printable
    from methods.interface import Runtime

    loaded, studies, faults = load_dataset(dataset, data), None, {}
    print(*audit.facts(loaded), *audit.context(loaded), sep="\n", flush=True)
    try:
        studies = loaded.studies(Runtime(cache=cache_folder(), progress=Progress()))
    except BadImages as error:
        faults = error.faults
    leaks = audit.leaks(loaded, studies)
    lines = [f"warning: {line}" for line in leaks]
    if len(loaded.splits) > 1:
        has_patients = all(split.patients for split in loaded.splits.values())
        checked = {"patient": has_patients, "study": True, "image": bool(studies)}
        if not leaks:
            lines.append(f"no {' or '.join(filter(checked.get, checked))} is in two splits")
        if not has_patients:
            lines.append("patients are not named, so one may be in two splits")
    if studies:
        images = " / ".join(f"{len(each.pixels):,}" for each in studies.values())
        lines.append(f"{images} images, all readable; {studies['test'].views.shape[1]} to a study")
    print(*map(printable, [*lines, *faults.values()]), sep="\n", flush=True)
    if faults:
        say(f"error: {len(faults):,} of the images cannot be read")
        raise typer.Exit(1)
