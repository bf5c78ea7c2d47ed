"""METEOR's own Java program, which ours must equal, and hard pairs to compare them on."""

import gzip
import random
import subprocess

import numpy as np

from metrics.text import java
from metrics.text.meteor.language import JAR, _irregular_forms, _wordnet

PIECES = [
    *"aAs15éÉßİΣςЖ肺😀....,,''`--  ",
    *'\u2013\u2014\u2018\u2019\u201c\u201d"()/%<>&;:?$°±µ\x01\xa0\t\u200b',
    *["No", "Nos", "Dr", "pp", "vs", "e.g", "U.S", "1.5", "<unk>", "n't", "DOT", "DOTMULTI"],
    *[" t4 ", " rr ", " an ", " c0 ", " ans "],  # Java gives some of these the same hash
]
ENDINGS = ["s", "es", "ed", "ing", "er", "est", "ly", "ness", "al", "'s"]


def ask(main, arguments, lines):
    command = java.command(JAR, main, *arguments)
    text = "".join(f"{line}\n" for line in lines)
    return subprocess.check_output(command, input=text.encode()).decode().split("\n")[:-1]


def _meteor(lines, table, folder):
    """What pycocoevalcap runs, with a smaller table of paraphrases unless `table` is None."""
    options = ["-", "-", "-stdio", "-l", "en", "-norm"]
    if table is not None:
        (folder / "table.gz").write_bytes(gzip.compress(table, 1))
        options += ["-a", str(folder / "table.gz")]
    return ask("Meteor", options, lines)


def java_statistics(pairs, table=None, folder=None):
    lines = [" ".join(f"SCORE ||| {reference} ||| {text}".split()) for text, reference in pairs]
    return np.array(
        [line.split() for line in _meteor([f"{x} " for x in lines], table, folder)], float
    )


def java_scores(statistics, folder):
    """The score of each row, and then that of them all."""
    line = " ||| ".join(["EVAL", *(" ".join(map(str, row)) for row in statistics.tolist())])
    return list(map(float, _meteor([line], b"", folder)))


def odd_text(rng):
    return "".join(rng.choices(PIECES, k=rng.randint(0, 9)))


def perturbed(reports, count, seed, longest=8):
    """Pairs of related or unrelated texts, each made of up to `longest` reports."""
    rng = random.Random(seed)
    known = " ".join(reports).split()
    words, synsets = _wordnet()
    members = {}
    for word, line in zip(words, synsets, strict=True):
        members.setdefault(line[:8], []).append(word.replace("_", " "))
    senses = dict(zip(words, synsets, strict=True))
    rare = [*rng.sample(words, 3000), *_irregular_forms()]
    edits = [
        lambda word: "",
        lambda word: rng.choice([word.upper(), word.title()]),
        lambda word: f"{word} {rng.choice(known)}",
        lambda word: f"{word} {rng.choice(rare)}",
        lambda word: word.removesuffix("e") + rng.choice(ENDINGS),
        lambda word: rng.choice(members[senses[word][:8]]) if word in senses else word,
        lambda word: word + odd_text(rng),
        lambda word: f"{word} " * rng.randint(2, 4),
    ]

    def draw():
        return " ".join(rng.choices(reports, k=longest if rng.random() < 0.02 else 1))

    def change(text):
        kept, kind = text.split(), rng.random()
        cut = rng.randint(0, len(kept))
        if kind < 0.01:
            return rng.choice(["", " ", ".", odd_text(rng)])
        if kind < 0.08:  # a decoder that is caught in a loop
            kept = kept[:cut] + kept[cut : cut + rng.randint(1, 6)] * rng.randint(2, 25)
        elif kind < 0.16:
            rng.shuffle(kept)
        elif kind < 0.3:
            kept = kept[cut:] + kept[: rng.randint(0, cut)]
        rate = rng.choice([0, 0, 0.05, 0.2, 0.6])
        return " ".join(rng.choice(edits)(word) if rng.random() < rate else word for word in kept)

    texts = [draw() for _ in range(count)]
    return [(change(text if rng.random() < 0.5 else draw()), change(text)) for text in texts]
