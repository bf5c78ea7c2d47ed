"""The Java programs that ship inside pycocoevalcap."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from metrics.base.errors import InputError, one_line


def unavailable() -> str | None:
    """Why the Java programs cannot run here, or None if they can."""
    if shutil.which("java") is None:
        return "Java is not installed (for example: apt install default-jre-headless)"
    return None if find_spec("pycocoevalcap") else "pycocoevalcap is not installed"


def command(jar: str, main: str, *arguments: str) -> list[str]:
    """The command line for a class in one of pycocoevalcap's jars."""
    spec = find_spec("pycocoevalcap")
    assert spec is not None and spec.submodule_search_locations is not None
    path = Path(next(iter(spec.submodule_search_locations))) / jar
    # METEOR reads and prints with the default charset and number format.
    locale = ["-Dfile.encoding=UTF-8", "-Duser.language=en", "-Duser.country=US"]
    return ["java", "-Xmx2G", *locale, "-cp", os.fspath(path), main, *arguments]


def ptb_tokenise(texts: Sequence[str]) -> list[str]:
    """pycocoevalcap's PTB tokenisation of one-line texts: lower case, punctuation dropped."""
    if reason := unavailable():
        raise InputError(f"the coco protocol needs Java's PTB tokenizer, but {reason}")
    from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS, STANFORD_CORENLP_3_4_1_JAR

    # Its own wrapper writes into site-packages, which is often read-only, and has no time-out.
    program = command(
        f"tokenizer/{STANFORD_CORENLP_3_4_1_JAR}",
        "edu.stanford.nlp.process.PTBTokenizer",
        "-preserveLines",
        "-lowerCase",
    )
    try:
        output = subprocess.run(
            program,
            input="".join(f"{text}\n" for text in texts).encode(),
            capture_output=True,
            check=True,
            timeout=120 + len(texts) / 100,
        ).stdout
    except subprocess.SubprocessError as error:
        raise InputError(f"the PTB tokenizer failed: {one_line(error)}") from error
    lines = output.decode().removesuffix("\n").split("\n")
    if len(lines) != len(texts):
        raise InputError(f"the PTB tokenizer returned {len(lines)} lines for {len(texts)} reports")
    return [" ".join(w for w in line.split() if w not in PUNCTUATIONS) for line in lines]
