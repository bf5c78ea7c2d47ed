import pytest

from metrics import InputError
from metrics.readers.reports import read_reports

IDS, TEXTS = ["007", "8"], ["No edema, no mass.", "None"]


@pytest.fixture
def read(tmp_path):
    def call(name, content, *arguments, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_reports(path, *arguments, **options)

    return call


FORMS = {
    "r2gen.csv": '"No edema, no mass."\nNone\n',
    "vilmedic_hyps.txt": "No edema, no mass.\nNone",
    "cxr_report_metric.csv": 'study_id,report\n8,None\n007,"No edema, no mass."\n',
    "cvt2distilgpt2.csv": 'report,dicom_id\n"No edema, no mass.",007\nNone,8\n',
    "cxrmate.csv": 'findings,impression,study_id\n"No edema, no mass.",Fine.,007\nNone,,8\n',
    "radfact.csv": 'example_id,prediction,target\n007,"No edema, no mass.",a\n8,None,b\n',
    "priorrg.csv": "dicom_id,reference_report,generated_report\n"
    '007,a,"No edema, no mass."\n8,b,None\n',
    "radeval.jsonl": '{"ref": "a", "hyp": "No edema, no mass."}\n{"ref": "b", "hyp": "None"}\n\n',
    "rexrank.json": '{"007": {"model_prediction": "No edema, no mass.", "section_findings": "a",'
    '"section_impression": NaN}, "8": {"model_prediction": "None", "section_findings": "b",'
    '"section_impression": "Fine."}}',
    "coco.json": '{"8": ["None"], "007": ["No edema, no mass."]}',
    "list.json": '[{"image_id": 8, "caption": "None"},'
    ' {"image_id": "007", "caption": "No edema, no mass."}]',
    "bom_crlf.csv": '\ufeffid,report\r\n007,"No edema, no mass."\r\n8,None\r\n',
    "bom_crlf.txt": "\ufeffNo edema, no mass.\r\nNone\r\n\r\n",
    "semicolons.csv": "id;report\n007;No edema, no mass.\n8;None\n;\n;\n",
    "tabs.csv": "id\treport\n007\tNo edema, no mass.\n8\tNone\n",
    "header_case.csv": ' Study ID , REPORT\n007 , "No edema, no mass."\n8,None\n\n\n',
    "title.csv": 'My results,\n\nid,report\n007,"No edema, no mass."\n8,None\n',
    "pandas_index.csv": ',id,report\n0,007,"No edema, no mass."\n1,8,None\n',
    "one_column.csv": 'Report\n"No edema, no mass."\nNone\n\n',
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_predictions(read, name):
    assert read(name, FORMS[name]).aligned(IDS) == TEXTS


@pytest.mark.parametrize("name", ["radfact.csv", "priorrg.csv", "radeval.jsonl", "rexrank.json"])
def test_a_file_with_both_sides_gives_its_references(read, name):
    assert read(name, FORMS[name], "reference").aligned(IDS) == ["a", "b"]


def test_columns_can_be_named_and_joined(read):
    rows = read("a.csv", "Case;A;B\nx;One.;Two.\ny;Three.;\n", column="a+b", id_column="Case")
    assert (rows.ids, rows.texts) == (["x", "y"], ["One. Two.", "Three."])


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "one\n\nthree\n", ["one", "", "three"]),
        ("a.csv", "one\n\nNA\n", ["one", "", "NA"]),
        ("a.csv", "id,report\n1,\n2,nan\n", ["", "nan"]),
        ("a.txt", "a\fb\u2028c\rd\ne\n", ["a\fb\u2028c\rd", "e"]),
        ("a.jsonl", '{"report": "a\u2028b"}\n{"report": null}\n', ["a\u2028b", ""]),
        ("a.csv", 'id,report\n1,"a\r\n\r\nb"\n2,c\n', ["a\r\n\r\nb", "c"]),
        ("a.csv", "Clear.\nFindings\nA mass.\n", ["Clear.", "Findings", "A mass."]),
        ("a.csv", 'k,mine\n1,"Lungs clear\nFindings\nA mass"\n', ["Lungs clear\nFindings\nA mass"]),
        ("a.csv", "No acute findings\nA mass.\n", ["No acute findings", "A mass."]),
        ("a.csv", "clear; no edema .\nclear .\n", ["clear; no edema .", "clear ."]),
    ],
)
def test_no_report_is_dropped_or_split(read, name, content, expected):
    assert read(name, content).texts == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,report\n7,a\n8,b\n9,c\n", r"1 missing \('007'\), 2 extra \('7', '9'\)"),
        ("a.csv", "id,report\n007,a\n8,b\n8,c\n", "1 repeated ids: '8'"),
        ("a.json", '{"007": ["a"], "8": ["b"], "8": ["c"]}', "1 repeated ids or keys: '8'"),
        ("a.txt", "a\nb\nc\n", "3 reports for 2 references"),
        ("a.csv", "id,report\n007,a\n8,b, c\n", "line 3: 3 cells under 2 columns"),
        ("a.csv", 'id,report\n007,"a\n8,b\n', "line 2: bad quoting"),
        ("a.csv", "id,report\n007,a\n,b\n", "line 3: the id is missing"),
        ("a.csv", "case,output\n007,a\n8,b\n", "among 'case', 'output'; .* --column"),
        ("a.csv", "case;output\n007;a\n", "among 'case', 'output'; .* --column"),
        ("a.csv", "id,output\n007,a\n8,b\n", "no prediction column among 'id', 'output'"),
        ("a.csv", "id,report,Report\n007,a,b\n", "'report' appears twice"),
        ("a.csv", "id,report\n007,caf\xe9\n".encode("cp1252"), "line 2: not UTF-8"),
        ("a.csv", "id,report\n".encode("utf-16-le"), "UTF-16"),
        ("a.csv", "id,report\n", "no reports"),
        ("a.txt", "", "no reports"),
        ("a.jsonl", '{"report": "a"}\n{"report": \n', "line 2: not valid JSON"),
        ("a.jsonl", '{"report": "a"}\n{"other": "b"}\n', "line 2: there is no report"),
        ("a.jsonl", '{"report": "\\ud800"}\n', "line 1: .* surrogate"),
        ("a.json", '{"007": ["a", "b"]}', "id '007': expected one report"),
        pytest.param("a.txt", "a\n" + "b" * 20_001, "line 2: .* 20,000 character", id="long"),
        pytest.param("a.csv", "id,report\n8," + "b" * 500_000, "line 2: .* limit", id="huge"),
    ],
)
def test_bad_files_get_one_line_with_the_file_and_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(name, content).aligned(IDS)
    assert name in str(caught.value)
    assert "\n" not in str(caught.value)
