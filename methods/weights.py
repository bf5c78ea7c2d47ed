# FORWARD
from metrics.base.hub import hub_names, is_downloaded, revisions  # noqa: F401
