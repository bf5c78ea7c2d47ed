"""RaTEScore (Zhao et al., 2024), in an environment of its own that has `RaTEScore` and medspacy.

    --metrics "command:PYTHON ratescore.py"

This script has been run only against a stand-in for the makers' package.
"""

import json
import sys
from pathlib import Path

import torch
from RaTEScore import RaTEScore

source, target = map(Path, sys.argv[1:])
pairs = [json.loads(line) for line in source.read_text(encoding="utf-8").splitlines()]
scorer = RaTEScore(use_gpu=torch.cuda.is_available(), affinity_matrix="long")

# The package skips a text that has no sentence, which would shift every later score. Such a pair
# gets 0 here, and any other skip stops the script.
rows = [row for row, pair in enumerate(pairs) if all(len(t.strip()) >= 3 for t in pair.values())]
found = scorer.compute_score(
    [pairs[row]["prediction"] for row in rows], [pairs[row]["reference"] for row in rows]
)
scores = dict(zip(rows, found, strict=True))

with target.open("w", encoding="utf-8") as file:
    for row in range(len(pairs)):
        print(float(scores.get(row, 0)), file=file)
