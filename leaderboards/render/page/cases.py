# FORWARD
from leaderboards.render.page.data import Case  # noqa: F401
from leaderboards.render.page.data import Cases  # noqa: F401
from leaderboards.render.page.data import Reading  # noqa: F401
from leaderboards.render.page.data import Report  # noqa: F401
from leaderboards.render.page.data import packed  # noqa: F401
