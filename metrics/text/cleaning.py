# FORWARD
from metrics.text.protocols import UNKNOWN, clean_dcl, clean_r2gen, tokenise_r2gen  # noqa: F401
