"""The paragraph that says how a table's numbers were made. Every fact is from the records."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from leaderboards.rows import Board, Row, Tests
from leaderboards.tables.marks import texts_seen
from metrics.core.signature import parts

_PROTOCOLS = {
    "r2gen": "R2Gen's cleaning, with references cut to length and rare words replaced",
    "r2gen-full": "R2Gen's cleaning, with whole references",
    "dcl": "the cleaning in DCL's released code",
    "coco": "the PTB tokenizer",
    "none": "splitting at whitespace alone",
}
_LABELERS = {
    "builtin": "the benchmark's rule-based labeler, which is neither CheXbert nor CheXpert's own",
    "chexbert": "CheXbert",
    "chexpert": "the official CheXpert labeler",
    "command": "an outside program",
    "csv": "a file of saved labels",
}


def paragraph(board: Board, reference: Row | None, tests: Tests, has_quotes: bool) -> str:
    signed = parts(board.signature)
    protocol, labeler = signed.get("protocol", ""), signed.get("labeler", "")
    sentences = [
        f"Scores are on {board.rows[0].first.samples:,} reports of {board.title}.",
        f"Text metrics follow the {protocol} protocol ({_PROTOCOLS.get(protocol, 'unknown')}).",
        f"Findings are labelled by {labeler} "
        f"({_LABELERS.get(labeler.partition('-')[0], 'a plug-in')}), and uncertain findings count "
        f"as {'present' if signed.get('uncertain') == '1' else 'absent'}.",
    ]
    if "truth" in signed:
        sentences.append("The references' findings are taken from a file of labels instead.")
    if folds := board.dataset.folds:
        sentences.append(
            f"All of the dataset's studies were divided into {folds} folds, with each patient in "
            "one fold where patients are known. Each fold was predicted by a model that was "
            "trained and validated on the others, and a run's predictions were pooled and scored "
            "once. Resamples keep a known patient's studies together. "
            "The scores are not comparable with those on the dataset's test split."
        )
    sentences += _training(board.rows)
    tested = [metric for (_, metric), verdict in tests.items() if verdict.sign is not None]
    if reference and tested:
        resamples = reference.first.resampled(tested[0])
        assert resamples is not None
        sentences.append(
            f"Each row is tested against {reference.label} by a two-sided Welch-Satterthwaite t "
            f"test. Its variance is that of the paired difference over {len(resamples):,} "
            "bootstrap resamples of the studies, with a known patient's studies kept together, "
            "plus that of each trained method's mean over its seeds. A mark means p ≤ 0.05 after "
            f"Holm's correction for the table's {len(tested)} tests."
        )
        if alone := [row.label for row in board.rows if row.is_trained and len(row.records) == 1]:
            sentences.append(f"With one run of {_listed(alone)}, there is no test of it.")
        if untested := dict.fromkeys(metric for _, metric in tests if metric not in tested):
            titles = _listed(map(board.heading, untested))
            sentences.append(f"Differences in {titles} are not tested.")
    else:
        sentences.append("No significance test was made.")
    if has_quotes:
        sentences.append(
            "Quoted figures were not measured here, may follow other protocols and labelers, and "
            "are neither ranked nor tested."
        )
    return " ".join(sentences)


def _training(rows: Sequence[Row]) -> list[str]:
    seeds, presets, sentences = defaultdict(list), defaultdict(list), []
    for row in rows:
        seeds[tuple(record.seed for record in row.records)].append(row.label)
        if row.first.preset:
            presets[row.first.preset].append(row.label)
        if source := row.first.trained_on:
            sentences.append(f"{row.label} was trained on {source.source or source.name}.")
        if row.texts_seen:
            sentences.append(f"{row.label} was given {texts_seen(row)}.")
        if row.pretrained_on:
            risk = ", which may hold the scored studies" if row.pretrained_on_these else ""
            sentences.append(f"{row.label} was pretrained on {_listed(row.pretrained_on)}{risk}.")
    for own, names in seeds.items():
        who = "every measured row" if len(seeds) == 1 else _listed(names)
        numbers = _listed("unnumbered" if seed is None else str(seed) for seed in own)
        if len(own) > 1:
            how = f"the mean and standard deviation over seeds {numbers}"
        else:
            how = "one set of predictions" if own == (None,) else f"one run, with seed {numbers}"
        sentences.append(f"For {who} we report {how}.")
    for preset, names in presets.items():
        who = "every measured row" if len(names) == len(rows) else _listed(names)
        sentences.append(f"The {preset} preset was used for {who}.")
    return sentences


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
