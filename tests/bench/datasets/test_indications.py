import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.datasets.context import safe_indication

FINDINGS, IMPRESSION = "Right foot. There is a 2.5 cm nodule. Lungs clear.", "New nodule."


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (" Cough,\n fever. ", "Cough, fever."),
        ("Pain; right foot.", "Pain; right foot."),
        ("Abnormal findings of an earlier study", "Abnormal findings of an earlier study"),
        ("Renew nodules", "Renew nodules"),
        ("Cough. FINDINGS: Something.", "Cough."),
        ("Cough impression : something", "Cough"),
        ("Cough. NEW\nNODULE", ""),
        ("Cough (there is a 2.5-cm nodule)", ""),
        (FINDINGS, ""),
        ("___.", ""),
    ],
)
def test_what_is_kept(written, kept):
    assert safe_indication(written, FINDINGS, IMPRESSION) == kept


def test_one_word_may_be_both_the_question_and_the_answer():
    assert safe_indication("Pneumonia?", "", "Pneumonia.") == "Pneumonia?"


WORDS = st.lists(st.sampled_from(["a ", "b. ", "c,\n", "d.."]), min_size=2).map("".join)


@given(WORDS, WORDS)
def test_a_whole_section_never_stays(section, around):
    assert not safe_indication(around + section.upper() + around, "Other text.", section)
