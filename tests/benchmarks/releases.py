"""Made-up trees in the layouts of the large releases, with their row counts and tiny images.

`share` scales the counts. The lengths of texts, ids and paths are about those of the real files.
"""

import csv
import gzip
import hashlib
import json
import os
from itertools import count

import numpy as np
from PIL import Image

from tests.support import made_up_reports

_PICTURES = 256  # a file system limits the links to one file


def physionet(root, share=1.0):
    """377,110 images of 227,835 studies. A quarter have no findings, as in MIMIC-CXR."""
    link = _linker(root, ".jpg")
    split = ["dicom_id,study_id,subject_id,split"]
    metadata = ["dicom_id,subject_id,study_id,Procedure,ViewPosition,Rows,StudyDate,StudyTime"]
    sizes = {"train": (222_758, 368_960), "validate": (1_808, 2_991), "test": (3_269, 5_159)}
    for name, n, views, (indication, findings, impression) in _studies(sizes, share):
        patient, study = 10_000_000 + n * 2 // 7 * 150, 50_000_000 + n
        folder = f"{root}/files/p{patient // 10**6}/p{patient}/s{study}"
        for view in ("LATERAL", "PA")[-views:]:
            key = hashlib.sha1(f"{n}{view}".encode()).hexdigest()
            image = "-".join(key[start : start + 8] for start in range(0, 40, 8))
            link(f"{folder}/{image}.jpg")
            split.append(f"{image},{study},{patient},{name}")
            when = f"{2100 + n % 90}{1 + n % 12:02}{1 + n % 28:02},{n % 24}{n % 60:02}14.531"
            metadata.append(f"{image},{patient},{study},CHEST (PA AND LAT),{view},3056,{when}")
        sections = {"EXAMINATION": "CHEST", "INDICATION": indication, "COMPARISON": "___."}
        sections |= {"FINDINGS": findings} if n % 4 else {}
        sections |= {"IMPRESSION": impression}
        with open(f"{folder}.txt", "w") as file:  # noqa: PTH123 (faster than pathlib)
            file.write(" FINAL REPORT\n" + "".join(f" {k}:  {v}\n \n" for k, v in sections.items()))
    for name, rows in {"split": split, "metadata": metadata}.items():
        content = gzip.compress("\n".join(rows).encode(), 1)
        (root / f"mimic-cxr-2.0.0-{name}.csv.gz").write_bytes(content)


def chexpert_plus(root, share=1.0):
    """223,462 images of 187,711 studies. A quarter have findings, and all an impression."""
    link, sizes = _linker(root, ".png"), {"train": (187_511, 223_228), "valid": (200, 234)}
    with (root / "df_chexpert_plus_240401.csv").open("w", newline="") as file:
        writer = None
        for name, n, views, (history, long, short) in _studies(sizes, share):
            for place, side in enumerate(("Frontal", "Lateral")[:views], 1):
                path = f"{name}/patient{n // 3:05}/study{n % 3 + 1}/view{place}_{side.lower()}"
                link(f"{root}/PNG/{path}.png")
                row = {
                    "path_to_image": f"{path}.jpg",
                    "path_to_dcm": f"{path}.dcm",
                    "frontal_lateral": side,
                    "ap_pa": "AP",
                    "patient_report_date_order": n % 3 + 1,
                    "report": "\n".join([history, long, short] * 2),
                    "section_clinical_history": history,
                    "section_history": "",
                    "section_findings": "" if n % 4 else f"\n{long}\n",
                    "section_impression": f"\n{long if n % 4 else short}\n",
                    "age": f"{n % 90}.0",
                    "recent_bmi": f"{n % 400 / 10}",
                    "split": name,
                }
                for key in ("sex", "race", "ethnicity", "interpreter_needed", "insurance_type"):
                    row[key] = "Unknown"
                if writer is None:
                    (writer := csv.DictWriter(file, row)).writeheader()
                writer.writerow(row)


def rexgradient(root, share=1.0):
    """273,004 images of 160,000 studies."""
    link, files = _linker(root, ".png"), {}
    sizes = {"train": (140_000, 238_968), "valid": (10_000, 17_007), "test": (10_000, 17_029)}
    for name, n, views, (indication, findings, impression) in _studies(sizes, share):
        patient, accession = f"GRDN{n * 2 // 3:012}", f"GRDN{n:012}"
        uid = f"1.2.826.0.1.3680043.8.498.{n:038}"
        folder = f"deid_png/{patient}/{accession}/studies/{uid}/series/{uid}/instances"
        paths = [f"{folder}/{uid}{view}.png" for view in range(views)]
        for path in paths:
            link(f"{root}/{path}")
        files.setdefault(name, {})[f"p{patient}_a{accession}_s{uid}"] = {
            "PatientID": patient,
            "AccessionNumber": accession,
            "StudyInstanceUid": uid,
            "PatientSex": "FM"[n % 2],
            "PatientAge": f"{n % 90:03}Y",
            "StudyDate": f"{2000 + n % 20}{1 + n % 12:02}{1 + n % 28:02}",
            "StudyDescription": "DG CHEST 2V",
            "Indication": indication,
            "Comparison": "None.",
            "Findings": findings,
            "Impression": impression,
            "ImagePath": [f"../{path}" for path in paths],
            "ImageViewPosition": ["LATERAL", "PA"][-views:],
        }
    (root / "metadata").mkdir()
    for name, studies in files.items():
        (root / "metadata" / f"{name}_metadata_view_position.json").write_text(json.dumps(studies))


def _studies(sizes, share):
    """Each one's split, number, count of images, and indication, findings and impression."""
    scaled = {name: max(round(studies * share), 8) for name, (studies, _) in sizes.items()}
    texts = [r.capitalize().replace(" .", ".") for r in made_up_reports(sum(scaled.values()), 0)]
    numbers = count()
    for name, (studies, images) in sizes.items():
        for place in range(scaled[name]):
            n = next(numbers)
            views = (place + 1) * images // studies - place * images // studies
            indication = (
                f"___-year-old with cough and fever for {n} days. // Evaluate for pneumonia."
            )
            yield name, n, views, (indication, texts[n], ".".join(texts[n - 1].split(".")[:2]))


def _linker(root, suffix):
    """A function that makes a file, and its folder, as a hard link to a 16-pixel picture."""
    root.mkdir(parents=True)
    random, turns = np.random.default_rng(0), count()
    for n in range(_PICTURES):
        pixels = random.integers(256, size=(16, 16), dtype=np.uint8)
        Image.fromarray(pixels).save(root / f".{n}{suffix}")

    def link(path):
        os.makedirs(path.rpartition("/")[0], exist_ok=True)  # noqa: PTH103 (faster than pathlib)
        os.link(f"{root}/.{next(turns) % _PICTURES}{suffix}", path)

    return link
