"""A program under ReXrank's protocol, which states its key image's brightness.

If OUTSIDE names a folder, it leaves each input there, and misbehaves on the second one in the way
that the file `fault` there says.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path

from PIL import Image, ImageStat

parser = argparse.ArgumentParser()
for option in ("--input_json_file", "--save_json_file"):
    parser.add_argument(option, type=Path, required=True)
parser.add_argument("--img_root_dir", required=True)
arguments = parser.parse_args()
studies, fault = json.loads(arguments.input_json_file.read_text(encoding="utf-8")), None
if "OUTSIDE" in os.environ:
    folder = Path(os.environ["OUTSIDE"])
    earlier = len(list(folder.glob("*.json")))
    (folder / f"{earlier:02}.json").write_text(json.dumps(studies))
    if earlier == 1 and (folder / "fault").exists():
        fault = (folder / "fault").read_text()

for study in studies.values():
    image = Image.open(arguments.img_root_dir + study["key_image_path"])  # as ReXrank's example
    shade = ImageStat.Stat(image).mean[0]
    study["model_prediction"] = f"**Findings:** Shade {shade:.1f} at {image.height}."
if fault == "crash":
    sys.exit("CUDA out of memory")
if fault == "hang":
    time.sleep(600)
if fault == "drop":
    studies.popitem()
if fault == "null":
    study["model_prediction"] = None
text = json.dumps(list(studies.values()) if fault == "list" else dict(reversed(studies.items())))
if fault != "silent":
    arguments.save_json_file.write_text(text[:-5] if fault == "cut" else text)
