# FORWARD
from bench.report.publish import write_markdown, write_new_ablation  # noqa: F401
