# FORWARD
from bench.report.publish import write_markdown, write_new_ablation, write_slices  # noqa: F401
