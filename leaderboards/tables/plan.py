# FORWARD
from leaderboards.tables.ablation import PATTERN  # noqa: F401
from leaderboards.tables.ablation import Plan  # noqa: F401
from leaderboards.tables.ablation import Runs  # noqa: F401
from leaderboards.tables.ablation import make_plan  # noqa: F401
from leaderboards.tables.ablation import planned_table  # noqa: F401
