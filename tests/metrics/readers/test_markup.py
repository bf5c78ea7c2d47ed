import pytest
from hypothesis import given
from hypothesis import strategies as st

from metrics.readers.markup import find_markup, strip_markup

REPORT = "No edema. Small effusion."
MARKED = {
    "chat tokens": [
        f"<s> {REPORT}</s><pad><pad>",
        f"{REPORT}<|im_end|>\n<|endoftext|>",
        f"[CLS] {REPORT} [SEP]",
        f"<answer>{REPORT}</answer><end_of_turn>",
    ],
    "reasoning blocks": [
        f"<think>Is that\na pneumothorax?</think>\n\n{REPORT}",
        f"Perhaps pneumonia.</think>{REPORT}",
        "No edema. <think>A mass?</think> Small effusion.",
        f"<unused94>thought\nA mass?<unused95>{REPORT}",
        f"{REPORT}<think>Or is it",
    ],
    "echoed prompts": [
        f"[INST] Mention any tubes. [/INST] {REPORT}",
        f"A chat. USER: Any mass? ASSISTANT: A mass. USER: And here? ASSISTANT: {REPORT}",
        f"system\nBe brief.\nuser\nAny mass?\nassistant\n{REPORT}",
        f"### Instruction:\nAny mass?\n\n### Response:\n{REPORT}",
        f"Question: Is there a mass? Answer: {REPORT}",
        f"You are a radiologist. Describe any pneumothorax. {REPORT}",
    ],
    "preambles": [f"Sure! Here is the report:\n\n{REPORT}"],
    "Markdown": [
        "- No edema\n- Small effusion",
        "* No **edema**\r\n* *Small*\r\n  effusion.",
        "1. **No edema**\n2. Small effusion",
        f"```text\n{REPORT}\n```",
    ],
    "section headers": [
        f"Findings: {REPORT}",
        "FINDINGS:\n No edema\n\n IMPRESSION: Small effusion.",
        "Findings\nNo edema. Impression: Small effusion.",
    ],
}


@pytest.mark.parametrize(("kind", "text"), [(k, text) for k in MARKED for text in MARKED[k]])
def test_each_kind_is_named_and_removed(kind, text):
    assert (find_markup(text), strip_markup(text)) == ([kind], REPORT)


def test_all_kinds_at_once():
    text = (
        "<|im_start|>user\nAny mass?<|im_end|>\n<|im_start|>assistant\n<think>A mass?</think>"
        "Here is my reading:\n## Findings\n* **Pneumothorax:** None\n* **Edema:** Mild\n\n"
        "**Impression:**\nEdema<|im_end|>"
    )
    assert strip_markup(text) == "Pneumothorax: None. Edema: Mild. Edema."
    assert set(find_markup(text)) == set(MARKED)


def test_a_known_prompt_is_removed_without_a_template():
    assert strip_markup(f"<s>Any mass {REPORT}", prompt="<image>\nAny mass") == REPORT


@pytest.mark.parametrize(
    "text",
    [
        "the <unk> is normal . no edema .",
        "A nodule of <5 mm, and one of >1 cm; 2 * 3 cm.",
        "Compared with ___, and ___ of [**2101-3-4**].",
        "The heart is\n normal in size.\n\n1. No edema.\n2. No mass.",
        "These findings: edema and effusion. Told to the physician assistant: yes.",
        "Tubes: None. Fracture of rib #4 - healed.",
        "  ",
    ],
)
def test_a_plain_report_is_left_as_it_is(text):
    assert (find_markup(text), strip_markup(text)) == ([], text)


@given(
    st.lists(st.sampled_from([*"*-#|`_:.\n\r ", "edema", "<s>", "Findings", "1. "])).map("".join)
)
def test_markup_around_a_finding_never_takes_it_away(text):
    assert strip_markup(text).count("edema") == text.count("edema")


def test_a_terminals_colours_are_removed():
    assert strip_markup("\x1b[1;32mThe lungs are clear.\x1b[0m") == "The lungs are clear."
