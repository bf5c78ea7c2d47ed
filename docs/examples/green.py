"""GREEN (Ostmeier et al., 2024), in an environment of its own that has `green-score`.

    --metrics "command:PYTHON green.py,scores=green+green_unreadable,lower=green_unreadable"

It needs a GPU, and takes the first that is visible. The makers' package runs code that it downloads
with the model. This script has been run only against a stand-in for that package.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

MODEL = "StanfordAIMI/GREEN-radllama2-7b"

# Where the package sees several GPUs, it expects to have been started by torchrun.
os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]

from green_score import GREEN  # noqa: E402 (after the GPU is chosen)

source, target = map(Path, sys.argv[1:])
pairs = [json.loads(line) for line in source.read_text(encoding="utf-8").splitlines()]
references = [pair["reference"] for pair in pairs]
predictions = [pair["prediction"] for pair in pairs]

with tempfile.TemporaryDirectory() as scratch:
    # Its summary, which is not used here, would download a second model after the last pair.
    scorer = GREEN(MODEL, output_dir=scratch, compute_summary_stats=False)
    _, _, scores, _, table = scorer(references, predictions)

with target.open("w", encoding="utf-8") as file:
    for score, answer in zip(scores, table["green_analysis"], strict=True):
        # The package gives 0 to an answer that it cannot parse, so those are counted too.
        unreadable = "[Matched Findings]:" not in answer
        print(json.dumps({"green": float(score), "green_unreadable": int(unreadable)}), file=file)
