"""The command line. Exit status: 0 done, 1 a run failed or a check did, 2 bad input."""

import io
import logging
import sys
from typing import Annotated, Any

import typer

from bench.cli import machine, models, review, running, scoring, tables
from bench.cli.overview import PROGRAM, TITLE, WIDEST
from metrics.base import console
from metrics.base.cache import disk_full
from metrics.base.errors import InputError

# click's class, or in newer releases typer's private copy of it.
_UsageError: Any = typer.BadParameter.__base__

app = typer.Typer(
    help=TITLE,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": WIDEST},
)
for command in (
    *(running.run, running.sweep, running.ablate),
    *(models.evaluate, models.generate, models.probe, models.export),
    *(scoring.score, scoring.compare, scoring.label),
    *(tables.leaderboard, tables.table, tables.check),
    machine.doctor,
):
    app.command()(command)
app.command("list")(machine.listing)
app.add_typer(review.app, name="review")
app.add_typer(machine.data, name="data")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"cxr-report-bench {version('cxr-report-bench')}")
        raise typer.Exit()


_VERSION = typer.Option("--version", help="Show the version and exit.", callback=_print_version)


@app.callback()
def _before_any_command(version: Annotated[bool, _VERSION] = False) -> None:
    pass


def main(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console may not have "†"
    with console.attached():
        return _run(arguments)


def _run(arguments: list[str]) -> int:
    try:
        return typer.main.get_command(app).main(arguments, PROGRAM, standalone_mode=False) or 0
    except InputError as error:
        message = str(error)
    except OSError as error:
        said = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        message = disk_full(error) or said
    except MemoryError:
        message = "there is not enough memory for this command"
    except _UsageError as error:
        message = f"{error.format_message()} (see {PROGRAM} --help)"
    logging.getLogger("bench").error("%s", message)
    return 2
