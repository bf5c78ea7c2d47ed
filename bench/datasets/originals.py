# FORWARD
from bench.datasets.image_cache import original_of_file, originals_of_pixels  # noqa: F401
