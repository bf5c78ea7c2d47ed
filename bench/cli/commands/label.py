# FORWARD
from bench.cli.commands.score import label  # noqa: F401
