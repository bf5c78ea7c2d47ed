# FORWARD
from leaderboards.tables.ranking import sweep_table  # noqa: F401
