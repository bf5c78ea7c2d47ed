# FORWARD
from metrics.base.plugins import class_digest, imported_files, source_digest  # noqa: F401
