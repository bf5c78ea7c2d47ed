# FORWARD
from leaderboards.rows import MARK  # noqa: F401
from leaderboards.rows import all_columns  # noqa: F401
from leaderboards.rows import heading  # noqa: F401
from leaderboards.rows import separate_columns  # noqa: F401
