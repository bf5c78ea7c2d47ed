"""Options on how files of reports are read, which score, compare and label share."""

from typing import Annotated

from bench.cli.commands.options import option

ReferenceIdColumn = Annotated[
    str | None, option("The references' column of ids, if it is not --id-column.", "NAME")
]
MatchByOrder = Annotated[
    bool, option("Match row for row, whatever ids there are.", None, "--match-by-order")
]
StripMarkup = Annotated[
    bool,
    option(
        "Remove chat tokens, reasoning, Markdown, section headers and echoed prompts.",
        None,
        "--strip-markup",
    ),
]
RestoreProse = Annotated[
    bool,
    option(
        "Give lower-case reports capitals for BERTScore and the like, as is done for runs.",
        None,
        "--restore-prose",
    ),
]
