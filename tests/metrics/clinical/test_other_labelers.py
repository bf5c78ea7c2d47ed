import shlex
import shutil
import sys

import numpy as np
import pytest
import torch

from metrics import LABELS, InputError, load_labeler
from tests.support import SHARED, needs_shared, read_csv

# Stands in for the official program: the same flags and files, an older column name, the columns
# in another order, and the same ways to break.
PROGRAM = f"""
import argparse, csv
parser = argparse.ArgumentParser()
parser.add_argument("--reports_path"); parser.add_argument("--output_path")
flags = parser.parse_args()
names = [n.replace("Lung Opacity", "Airspace Opacity") for n in {LABELS[::-1]!r}]
with open(flags.output_path, "w", newline="") as out:
    writer = csv.writer(out)
    writer.writerow(["Reports", *names])
    for (report,) in filter(None, csv.reader(open(flags.reports_path))):
        assert report and "crash" not in report, "the parser gave up"
        writer.writerow([report, *("-1.0" if n.split()[-1] in report else "" for n in names)])
"""


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "label.py").write_text(PROGRAM)
    monkeypatch.setenv("CHEXPERT_PYTHON", sys.executable)
    return tmp_path


@pytest.mark.parametrize("form", ["official", "command"])
def test_the_official_labeler_keeps_rows_in_place(checkout, form):
    command = shlex.join([sys.executable, str(checkout / "label.py")])
    labeler = load_labeler(f"{form}:{checkout if form == 'official' else command}")
    labels = labeler.label(['An "Opacity",\n\nfaint', "", "Edema", "Edema"])
    found = [[LABELS[column] for column in np.flatnonzero(row == -1)] for row in labels]
    assert found == [["Lung Opacity"], [], ["Edema"], ["Edema"]]


def test_a_name_follows_the_program_and_not_where_it_lies(checkout, tmp_path_factory):
    (checkout / "phrases").mkdir()
    (checkout / "phrases" / "edema.txt").write_text("edema\n")
    moved = shutil.copytree(checkout, tmp_path_factory.mktemp("else where") / "copy")

    def names(folder, *flags):
        command = shlex.join([sys.executable, str(folder / "label.py"), *flags])
        return [load_labeler(spec).name for spec in (f"official:{folder}", f"command:{command}")]

    official, command = names(checkout)
    assert names(moved) == [official, command]
    assert names(moved, "--strict")[1] != command
    (moved / "phrases" / "edema.txt").write_text("oedema\n")
    assert names(moved)[0] != official
    (checkout / "label.py").write_text(PROGRAM.replace("-1.0", "1.0"))
    assert not {official, command} & set(names(checkout))


def test_pandas_reads_every_report_as_text(checkout):
    pandas = pytest.importorskip("pandas", reason="pandas is not installed")
    (checkout / "label.py").write_text(
        f"{PROGRAM}open('given', 'w').write(open(flags.reports_path).read())"
    )
    gaps = sorted(pandas._libs.parsers.STR_NA_VALUES - {""})
    for reports in (gaps, ["1", "-2.5", "1e5", "inf"], ["True", "false"]):
        assert len(load_labeler(f"official:{checkout}").label(reports)) == len(reports)
        given = pandas.read_csv(checkout / "given", header=None)[0]
        assert [text.removesuffix(" .") for text in given] == reports


def test_its_failure_is_quoted(checkout):
    with pytest.raises(InputError, match="the parser gave up"):
        load_labeler(f"official:{checkout}").label(["crash"])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("chexbrt", "did you mean 'chexbert'"),
        ("official:nowhere", "no label.py"),
        ("command:no-such-program", "not found"),
        ("command:python 'label.py", "cannot be read: No closing quotation"),
        ("builtin:chexpret", "did you mean 'builtin:chexpert'"),
        ("csv", "after a colon"),
        ("chexbert:nowhere.pth", "chexbert:FILE"),
    ],
)
def test_bad_labelers_are_refused(spec, message):
    with pytest.raises(InputError, match=message):
        load_labeler(spec)


def test_saved_labels_are_found_by_text(tmp_path):
    header = ",".join(["Reports", *LABELS])
    (tmp_path / "a.csv").write_text(f"{header}\nedema or mass.,,,,-1.0,,1.0,,,,,,,,\n")
    labeler = load_labeler(f"csv:{tmp_path / 'a.csv'}")
    assert labeler.label(["Edema/mass."])[0, [3, 5]].tolist() == [-1, 1]
    with pytest.raises(InputError, match="1 reports are not in the label files"):
        labeler.label(["Something else."])


def test_chexberts_output_is_read_by_column_name(tmp_path):
    names = [*LABELS[1:3], LABELS[4], LABELS[3], *LABELS[5:], LABELS[0]]
    header = ",".join(["Report Impression", *names])
    (tmp_path / "a.csv").write_text(f'{header}\n"Hazy, no mass.",,,1.0,0.0,,,,,,,,,,\n')
    labels = load_labeler(f"csv:{tmp_path / 'a.csv'}").label(["Hazy, no mass."])[0]
    found = {name: value for name, value in zip(LABELS, labels, strict=True) if value >= 0}
    assert found == {"Lung Opacity": 1, "Lung Lesion": 0}


@needs_shared
def test_real_official_output_is_read():
    path = SHARED / "labels" / "chexpert_official_train.csv"
    rows = read_csv(path)
    labels = load_labeler(f"csv:{path}").label([row["report"] for row in rows])
    expected = [[float(row[name] or "nan") for name in LABELS] for row in rows]
    np.testing.assert_array_equal(labels, expected)


@pytest.fixture
def checkpoint(tmp_path):
    """CheXbert's layout, small, with head i always choosing class i mod 4."""
    from transformers import BertConfig, BertModel

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "no", "edema"]
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    config = BertConfig(
        vocab_size=7,
        hidden_size=64,
        num_hidden_layers=2,
        num_attention_heads=1,
        intermediate_size=8,
    )
    weights = {f"module.bert.{k}": v for k, v in BertModel(config).state_dict().items()}
    weights["module.bert.embeddings.position_ids"] = torch.arange(512)[None]
    for head in range(14):
        classes = 2 if head == 13 else 4
        weights[f"module.linear_heads.{head}.weight"] = torch.zeros(classes, 64)
        weights[f"module.linear_heads.{head}.bias"] = torch.eye(classes)[head % 4]
    return weights, tmp_path / "chexbert.pth"


def test_chexbert_maps_its_heads_and_classes(checkpoint):
    weights, path = checkpoint
    torch.save({"model_state_dict": weights}, path)
    labels = load_labeler(f"chexbert:{path}").label(["No edema", "", "edema " * 900])
    blank = np.nan
    expected = [1, blank, 1, -1, 0, blank, 1, 0, -1, blank, 1, 0, -1, blank]
    np.testing.assert_array_equal(labels, [expected, [blank] * 14, expected])


def test_chexbert_refuses_an_incomplete_checkpoint(checkpoint):
    weights, path = checkpoint
    del weights["module.linear_heads.4.bias"]
    torch.save({"model_state_dict": weights}, path)
    with pytest.raises(InputError, match=r"linear_heads\.4\.bias"):
        load_labeler(f"chexbert:{path}")
