# FORWARD
from bench.ablations.ablation import built_in_ablations, load_ablation, plan_ablation  # noqa: F401
