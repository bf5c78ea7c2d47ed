# FORWARD
from leaderboards.tables.table import advantage_notes  # noqa: F401
from leaderboards.tables.table import advantages  # noqa: F401
from leaderboards.tables.table import chart_key  # noqa: F401
from leaderboards.tables.table import chart_name  # noqa: F401
from leaderboards.tables.table import mark_notes  # noqa: F401
from leaderboards.tables.table import marked  # noqa: F401
from leaderboards.tables.table import marks  # noqa: F401
from leaderboards.tables.table import one_seed_note  # noqa: F401
from leaderboards.tables.table import texts_seen  # noqa: F401
from leaderboards.tables.table import verdict_notes  # noqa: F401
