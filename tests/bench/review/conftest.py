import json

import pytest
from PIL import Image

import bench
from bench.datasets.phantom import phantom
from tests.leaderboards.conftest import browser, visit  # noqa: F401
from tests.support import SMALL, write_annotation

MARKUP = "</script><img src=x onerror=window.ran=1>\nA nodule."


@pytest.fixture(scope="session")
def rows(tmp_path_factory):
    """Three saved rows in `runs`, on wide images in `data`. The first two agree on four studies."""
    folder = tmp_path_factory.mktemp("review")
    data = write_annotation(folder / "data")
    for file in data.rglob("*.png"):
        Image.open(file).resize((300, 150)).save(file)
    content = json.loads((data / "annotation.json").read_text())
    content["test"][0]["report"] = MARKUP
    (data / "annotation.json").write_text(json.dumps(content))
    true = phantom(SMALL).splits["test"].reports
    tokenised = [text.lower().replace(".", " .") for text in true]
    written = {
        "alphanet": true,
        "betanet": tokenised[:4] + [f"there is a mass {n} ." for n in range(8)],
        "gammanet": [f"FINDINGS:\n- Edema, grade {n}\n- No effusion" for n in range(12)],
    }
    for name, reports in written.items():
        options = {"metrics": "rouge,finding_errors", "constant": False, "keep_markup": True}
        bench.score(reports, data=data, name=name, out=folder / "runs", **options)
    return folder


@pytest.fixture(scope="session")
def drawn(rows):
    return bench.draw_review(rows / "runs", out=rows / "review.html", data=rows / "data")


@pytest.fixture
def key(drawn):
    return json.loads(drawn.key.read_text())
