"""A running program that answers each line of its input with one line."""

import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread


class LineProgram:
    """Starts `command`, which runs until `close`. Every failure is an `OSError`."""

    def __init__(self, command: Sequence[str]) -> None:
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the process)
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.errors
        )
        self.answers: SimpleQueue[str | None] = SimpleQueue()
        Thread(target=self._read, daemon=True).start()

    def ask(self, lines: Sequence[str], timeout: float) -> list[str]:
        """The answers to `lines`, waiting at most `timeout` seconds for each."""
        # From a thread, because writing blocks for as long as the program does not read.
        Thread(target=self._write, args=(lines,), daemon=True).start()
        return [self._next_answer(timeout) for _ in lines]

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.errors.close()
        assert self.process.stdin is not None
        with suppress(OSError):
            self.process.stdin.close()

    def _next_answer(self, timeout: float) -> str:
        try:
            answer = self.answers.get(timeout=timeout)
        except Empty:
            raise TimeoutError(f"no answer in {timeout:g} seconds") from None
        if answer is None:
            self.errors.seek(0)
            said = self.errors.read(1000).decode(errors="replace").strip()
            raise ChildProcessError(said or "it stopped, and gave no reason")
        return answer

    def _write(self, lines: Sequence[str]) -> None:
        assert self.process.stdin is not None
        with suppress(OSError, ValueError):  # it has stopped, which the reader reports
            self.process.stdin.writelines(f"{line}\n".encode(errors="replace") for line in lines)
            self.process.stdin.flush()

    def _read(self) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as output:
            for line in output:
                self.answers.put(line.decode(errors="replace").rstrip("\r\n"))
        self.answers.put(None)
