"""SmolVLM under ReXrank's inference protocol. It needs torch, torchvision and transformers."""

import argparse
import json
from pathlib import Path

from PIL import Image
from transformers import pipeline

parser = argparse.ArgumentParser()
for option in ("--input_json_file", "--save_json_file", "--img_root_dir"):
    parser.add_argument(option, type=Path, required=True)
arguments = parser.parse_args()

model = pipeline("image-text-to-text", model="HuggingFaceTB/SmolVLM-256M-Instruct", dtype="float32")
model.processor.image_processor.do_image_splitting = False

studies = json.loads(arguments.input_json_file.read_text(encoding="utf-8"))
for study in studies.values():
    image = Image.open(arguments.img_root_dir / study["key_image_path"]).convert("RGB")
    question = f"{study['context']} Write the findings of this chest X-ray.".strip()
    content = [{"type": "image", "image": image}, {"type": "text", "text": question}]
    chat = [{"role": "user", "content": content}]
    (answer,) = model(text=chat, max_new_tokens=60, return_full_text=False)
    study["model_prediction"] = answer["generated_text"]
arguments.save_json_file.write_text(json.dumps(studies), encoding="utf-8")
