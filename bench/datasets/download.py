"""IU-Xray's files: downloaded, checked and unpacked."""

import logging
import os
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from filelock import FileLock

from metrics.base.cache import cache_folder
from metrics.base.errors import InputError, one_line
from metrics.base.storage import file_digest

_log = logging.getLogger(__name__)

LICENCE = (
    "IU-Xray is the Indiana University Chest X-ray Collection, from NLM's Open-i (Demner-Fushman "
    "et al., JAMIA 2016), licensed CC BY-NC-ND 4.0: no commercial use, and no derived copies."
)


class Source(NamedTuple):
    name: str
    base: str
    sha256: str | None


_NLM = "https://openi.nlm.nih.gov/imgs/collections"
IMAGES = Source("NLMCXR_png.tgz", _NLM, None)
# Others publish this sum, and it has not been checked against NLM's file. So a mismatch is only a
# warning: were the sum wrong, a refusal would lock everyone out.
REPORTED_IMAGES_SHA256 = "baf3abfe19ba5d58efe69002aed1e71aa2e6d5efb3238db9adcac210ad44bdf2"
REPORTS = Source(
    "NLMCXR_reports.tgz", _NLM, "8fb6de7eec73d8c3665067ad4bb003ccd57f971ae316d2642e1627ac7268667a"
)
SPLIT = Source(
    "annotation.json",
    "https://raw.githubusercontent.com/wjhou/ORGan/5412c81e0e08ccb6cb068be6e9da07bf969a4400"
    "/data/iu_xray",
    "56cdca10b3a0be7500da93dd7df5f99e6d6d4ef4d68ba318a75f22e59e422b13",
)


def default_folder() -> Path:
    return cache_folder() / "iu_xray"


def fetch(source: Source, folder: Path) -> Path:
    """The file in `folder`, downloaded if it is absent. A broken download leaves nothing."""
    if (path := folder / source.name).exists():
        return path
    import pooch

    url = f"{os.environ.get('BENCH_MIRROR', source.base).rstrip('/')}/{source.name}"
    pooch.get_logger().setLevel(logging.WARNING)
    if source is REPORTS:
        _log.info(LICENCE)
    _log.info(f"downloading {url}")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 20, timeout=60)
        pooch.retrieve(url, source.sha256, source.name, folder, downloader=downloader)
    except (OSError, ValueError) as error:
        wrong = "does not match the known hash" in str(error)
        cause = "its checksum is not the known one" if wrong else one_line(error, 140)
        raise InputError(
            f"cannot download {url} ({cause}); try again, or put the file in {folder} yourself"
        ) from error
    return path


def fetch_all(name: str, folder: Path) -> Path:
    if name != "iu_xray":
        raise InputError(f"only iu_xray can be downloaded, not {name!r}")
    for source in (REPORTS, SPLIT):
        fetch(source, folder)
    fetch_images(folder)
    return folder


def fetch_images(folder: Path) -> Path:
    target = folder / IMAGES.name.removesuffix(".tgz")
    return target if target.exists() else unpack_images(fetch(IMAGES, folder), target)


def members(archive: Path, suffix: str) -> Iterator[tuple[str, IO[bytes]]]:
    """The plain files with this suffix, by bare name: no path in an archive is ever followed."""
    try:
        with tarfile.open(archive) as opened:
            for member in opened:
                name = PurePosixPath(member.name.replace("\\", "/")).name
                wanted = name.endswith(suffix) and not name.startswith(".") and ":" not in name
                if member.isfile() and wanted and (file := opened.extractfile(member)):
                    yield name, file
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise _damaged(archive, error) from error


def unpack_images(archive: Path, target: Path) -> Path:
    """`target` appears only once it is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            _log.info(f"unpacking {archive} into {target}")
            partial = target.with_name(f".{target.name}.partial")
            partial.mkdir(exist_ok=True)
            try:
                for name, file in members(archive, ".png"):
                    with (partial / name).open("wb") as copy:
                        shutil.copyfileobj(file, copy)
                _compare_with_reported_sum(archive)
                partial.replace(target)
            except (tarfile.TarError, EOFError, zlib.error) as error:
                raise _damaged(archive, error) from error
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return target


def _compare_with_reported_sum(archive: Path) -> None:
    if (found := file_digest(archive)) != REPORTED_IMAGES_SHA256:
        _log.warning(
            f"{archive} has the SHA-256 {found}, and others report "
            f"{REPORTED_IMAGES_SHA256} for NLM's file. It unpacked without error and is used; "
            "if it did not come from NLM, get it again"
        )


def _damaged(archive: Path, error: Exception) -> InputError:
    return InputError(f"{archive} is damaged; delete it and get it again ({one_line(error, 80)})")
