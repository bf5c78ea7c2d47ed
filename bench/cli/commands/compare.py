# FORWARD
from bench.cli.commands.score import compare  # noqa: F401
