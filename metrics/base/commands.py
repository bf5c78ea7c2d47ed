"""Commands that users give as one line of text."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from metrics.base.errors import InputError, one_line
from metrics.base.source import source_digest
from metrics.base.storage import content_digest, digest

_LAUNCHER = re.compile(r"python[\d.]*|py|bash|sh|env|uv|conda|mamba|docker|podman|apptainer|java")


def split_command(text: str, owner: str) -> list[str]:
    """The program and its arguments. Quotes group words, and a backslash is an ordinary character,
    as Windows paths need. `owner`, such as "the labeler", begins the message for a bad command."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        command = list(lexer)
    except ValueError as error:
        raise InputError(f"{owner}'s command cannot be read: {error}") from error
    if not command:
        raise InputError(f"{owner}'s command is empty")
    return command


def command_digest(command: Sequence[str]) -> str:
    """Of a command, in which a file stands by its content and not by where it lies."""
    program, *arguments = command
    parts = [_argument(argument) for argument in arguments]
    name = Path(program).name.lower().removesuffix(".exe")
    if not _LAUNCHER.fullmatch(name):
        return digest(_argument(shutil.which(program) or program), parts)
    # With no file to go by, as in "python -m package", the environment decides what runs.
    return digest(program if parts == arguments else name.rstrip("0123456789."), parts)


def run_command(command: Sequence[str], limit: float, owner: str, log: Path) -> None:
    """Run it for at most `limit` seconds, with all that it prints going to the file `log`."""
    with log.open("w+b") as output:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            raise InputError(f"{owner} did not start: {one_line(error)}") from error
        try:
            process.wait(limit)
        except subprocess.TimeoutExpired:
            raise InputError(f"{owner} was stopped after {limit:g} s; raise timeout=") from None
        finally:
            _stop(process)
        if process.returncode:
            output.seek(max(0, output.seek(0, os.SEEK_END) - 300))
            said = output.read().decode(errors="replace").strip().splitlines()
            reason = said[-1] if said else "it gave no reason"
            raise InputError(f"{owner} failed with status {process.returncode}: {reason}")


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """With its children: a launcher such as `conda run` would leave the model on the GPU."""
    if process.poll() is None:
        if sys.platform != "win32":
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()


def _argument(text: str) -> str:
    flag, equals, value = text.partition("=") if text.startswith("-") else ("", "", text)
    path = Path(value)
    try:
        if path.is_file():
            return flag + equals + (source_digest if path.suffix == ".py" else content_digest)(path)
    except OSError:  # too long to be a file's name, as a script given inline is
        pass
    return text
