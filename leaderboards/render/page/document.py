# FORWARD
from leaderboards.render.page import Section  # noqa: F401
from leaderboards.render.page import page  # noqa: F401
