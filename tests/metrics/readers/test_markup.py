import pytest
from hypothesis import given
from hypothesis import strategies as st

from metrics.readers.markup import (
    find_markup,
    left_over,
    may_be_marked,
    strip_markup,
    without_markup,
)

REPORT = "No edema. Small effusion."
MARKED = {
    "chat tokens": [
        f"<s> {REPORT}</s><pad><pad>",
        f"{REPORT}<|im_end|>\n<|endoftext|>",
        f"[CLS] {REPORT} [SEP]",
        f"<answer>{REPORT}</answer><end_of_turn>",
        f"startseq {REPORT} endseq",
        f"start {REPORT} end",
        f"[PMT][NPF]{REPORT}<eop>",
        f"{REPORT} pad pad",
        f"sos {REPORT} eos",
        f"<SOS> {REPORT} <EOS> <PAD>",
        f"[START] {REPORT} [END]",
        f"{REPORT}<\uff5cend▁of▁sentence\uff5c>",
        f"<|begin_of_box|>{REPORT}<|end_of_box|>",
        f"<my_report>{REPORT}</my_report>",
        "<p>No <b>edema</b>.</p><p>Small effusion.</p>",
        f"<start> {REPORT} <end> <unk> <unk>",
        f"{REPORT} [end of text]",
        "No \\textbf{edema}. Small effusion.",
        f"\\boxed{{\\text{{{REPORT}}}}}",
    ],
    "reasoning blocks": [
        f"<think>Is that\na pneumothorax?</think>\n\n{REPORT}",
        f"Perhaps pneumonia.</think>{REPORT}",
        "No edema. <think>A mass?</think> Small effusion.",
        f"<unused94>thought\nA mass?<unused95>{REPORT}",
        f"{REPORT}<think>Or is it",
        f"◁think▷A mass?◁/think▷{REPORT}",
        f"[THINK]A mass?[/THINK]{REPORT}",
        f"<seed:think>A mass?</seed:think>{REPORT}",
        f"<|begin_of_thought|>A mass?<|end_of_thought|>{REPORT}",
        f"<|START_THINKING|>A mass?<|END_THINKING|>{REPORT}",
        f"<|channel>thought\nA mass?<channel|>{REPORT}",
        f"<reasoning_content>A mass?</reasoning_content>{REPORT}",
        f"< think > A mass? < / think > {REPORT}",
        f"<scratchpad>A mass?</scratchpad>{REPORT}",
        f"<details><summary>Thinking</summary>A mass?</details>{REPORT}",
        f"```thinking\nA mass?\n```\n{REPORT}",
        f"analysisWe see a mass.assistantfinal{REPORT}",
        f"final{REPORT}",
        f"*Thinking...*\n\n> A mass?\n> No.\n\n{REPORT}",
        f"Thought for 8 seconds\n{REPORT}",
        f"<!-- A mass? -->{REPORT}",
        f"(Thinking: a mass?) {REPORT}",
        f'<tool_call>{{"zoom": "mass"}}</tool_call>{REPORT}',
        f"思考\uff1aA mass?\n回答\uff1a{REPORT}",
        f"A mass?\n#### {REPORT}",
        f"{REPORT}\nExplanation: there may be a mass.",
        f"Thinking...\nA mass?\n...done thinking.\n\n{REPORT}",
        f"## Thinking\n\nA mass?\nFindings: a mass.\n\n## Final Response\n\n{REPORT}",
        f"**Reasoning:** A mass? **Answer:** {REPORT}",
        f"Analysis:\nA mass?\n\nFinal report:\n{REPORT}",
        f"It may be a mass. Final answer: {REPORT}",
        f"Here is my thought process: A mass? Here is my response: {REPORT}",
        f"{REPORT}\n\nRationale: there may be a mass.",
    ],
    "echoed prompts": [
        f"[INST] Mention any tubes. [/INST] {REPORT}",
        f"A chat. USER: Any mass? ASSISTANT: A mass. USER: And here? ASSISTANT: {REPORT}",
        f"system\nBe brief.\nuser\nAny mass?\nassistant\n{REPORT}",
        f"### Instruction:\nAny mass?\n\n### Response:\n{REPORT}",
        f"Question: Is there a mass? Answer: {REPORT}",
        f"You are a radiologist. Describe any pneumothorax. {REPORT}",
        f"user\n\nAny mass?assistant\n\n{REPORT}",
        f"{REPORT}\nUSER: Is there a mass?",
    ],
    "preambles": [
        f"Sure! Here is the report:\n\n{REPORT}",
        f"Based on the image, here are the findings: {REPORT}",
        f"Certainly! {REPORT}",
        f"Thank you for the image. {REPORT}",
    ],
    "sign-offs": [
        f"{REPORT}\n\n**Disclaimer:** I am an AI, and may miss a mass.",
        f"{REPORT} Let me know if you need more.",
        f"{REPORT} Would you like me to explain what a mass is?",
        f"{REPORT}\nConfidence: 0.9",
        f"{REPORT}\n\n**End of Report**",
        f"I'm not a radiologist. {REPORT} Please consult a doctor.",
    ],
    "escapes": ["No edema.\\nSmall effusion.", "No edema.\\r\\n\\tSmall effusion."],
    "HTML": ["No edema.<BR>Small&nbsp;effusion."],
    "tokenizer marks": [
        "No Ġed ema . ĠSmall Ġeff usion .",
        "NoĠedema.ĊSmallĠeffusion.",
        "▁No ▁ed ema . ▁Small ▁eff us ion .",
        "No ed ##ema. Small e ##ff ##usion.",
        "No ed￭ ema ￭. Small effusion.",
        "No<0x20>edema. Small effusion.",
        "No ed@@ ema. Small eff@@ usion.",
        "No</w> ed ema.</w> Small</w> effusion.</w>",
    ],
    "grounding": [
        "<obj>No edema.</obj><obj>Small effusion.<box><x1><y20><x35><y81></box></obj>",
        f"{REPORT} <|box|> (1,20),(35,81) <|/box|>",
        "No edema. <|object_ref_start|>Small effusion<|object_ref_end|>"
        "<|box_start|>(1,20),(35,81)<|box_end|>.",
        "No edema. <|ref|>Small effusion<|/ref|><|det|>[[1, 20, 35, 81]]<|/det|>.",
        "No edema. Small <ref>effusion</ref><box>[[1, 20, 35, 81], [2, 3, 4, 5]]</box>.",
        "No edema. Small effusion [0.1, 0.2, 0.35, 0.81].",
        "No edema. Small effusion (bbox: [1, 20, 35, 81]).",
        "No edema. <loc0012><loc0200><loc0350><loc0810> Small effusion.",
        "No edema [1]. Small effusion.[cite: 2]",
        "No edema. Small effusion (1, 20, 35, 81).",
        "No edema. Small effusion {<1><20><35><81>}.",
        "<grounding>No edema. <phrase>Small effusion</phrase>"
        "<object><patch_index_0044><patch_index_0863></object>.",
        'No edema. Small <point x="1.5" y="20" alt="a mass">effusion</point>.',
    ],
    "JSON": [
        f'```json\n{{"findings": "{REPORT}"}}\n```',
        f'Here it is:\n```json\n{{"reasoning": "A mass?", "report": "{REPORT}", "p": 0.5}}\n```',
        '{"Findings": ["No edema"], "Impression": "Small effusion.", "Indication": "A mass"}',
        '[{"label": "No edema"}, {"bbox_2d": [1, 20, 35, 81], "label": "Small effusion"}]',
        f"['{REPORT}']",
        "['No edema.'\n 'Small effusion.']",
        f'[{{"type": "thinking", "thinking": "A mass?"}}, {{"type": "text", "text": "{REPORT}"}}]',
        f'[{{"text": "A mass?", "thought": true}}, {{"text": "{REPORT}"}}]',
        f'Here is the JSON: {{"report": "{REPORT}"}}',
        f"[{{'generated_text': '{REPORT}'}}]",
        f'{{"findings": "{REPORT}',
        f'"{REPORT}"',
    ],
    "Markdown": [
        "- No edema\n- Small effusion",
        "> No edema.\n> Small effusion.",
        "👨\u200d⚕️ No edema.\n⚠️ Small effusion.",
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


def test_many_kinds_at_once():
    text = (
        "<|im_start|>user\nAny mass?<|im_end|>\n<|im_start|>assistant\n<think>A mass?</think>"
        "Here is my reading:\n## Findings\n* **Pneumothorax:** None\n* **Edema:** Mild\n\n"
        "**Impression:**\nEdema<|im_end|>"
    )
    assert strip_markup(text) == "Pneumothorax: None. Edema: Mild. Edema."
    assert set(find_markup(text)) == {
        *("echoed prompts", "reasoning blocks", "chat tokens", "preambles", "Markdown"),
        "section headers",
    }


def test_a_known_prompt_is_removed_without_a_template():
    assert without_markup(f"<s>Any mass {REPORT}", prompt="<image>\nAny mass")[0] == REPORT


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
        "Fractures of the left ribs (4, 5, 6, 7). Compared with <DATE>.",
        "<unk> is normal. Told to [NAME]",
        "Start of the tube is unseen, and so is its end",
        "What is seen is a small effusion.",
        "Interpret this with caution, as the volumes are low.",
        "A small effusion. PHYSICIAN ASSISTANT: told at noon.",
        "Analysis: there is a small effusion. Final position of the tube is good.",
        "Here is a small effusion. Sequelae of surgery & scarring, thought to be old.",
        "I am not a doctor, but the lungs are clear. The end of the tube is high.",
        "I'm not a doctor. Please consult a radiologist.",
        "Edema. Confidence: high. A mass.",
        "Edema. Rationale: it is hazy. A mass. Rationale: it is round.",
        "Thought to be scarring. Response to treatment is good.",
        '"Ground glass" opacity, or "crazy paving"',
    ],
)
def test_a_plain_report_is_left_as_it_is(text):
    assert (find_markup(text), strip_markup(text), left_over(text)) == ([], text, None)


@given(
    st.lists(st.sampled_from([*"*-#|`_:.\n\r ", "edema", "<s>", "Findings", "1. "])).map("".join)
)
def test_markup_around_a_finding_never_takes_it_away(text):
    assert strip_markup(text).count("edema") == text.count("edema")


def test_a_terminals_colours_are_removed():
    assert strip_markup("\x1b[1;32mThe lungs are clear.\x1b[0m") == "The lungs are clear."


@pytest.mark.parametrize(
    "text",
    [
        "<|channel|>analysis<|message|>A mass?<|end|>"
        f"<|start|>assistant<|channel|>final<|message|>{REPORT}<|return|>",
        "<SUMMARY>I will look.</SUMMARY><CAPTION>A chest.</CAPTION>"
        f"<REASONING>A mass?</REASONING><CONCLUSION>{REPORT}</CONCLUSION>",
        f"Could be a mass. <answer>{REPORT}</answer>",
        f'<think>A mass?</think><answer>{{"findings": "{REPORT}"}}</answer>',
        f"<|im_start|>assistant<|im_sep|>{REPORT}<|im_end|><|im_start|>user\nA mass?",
        f"<|start_of_role|>user<|end_of_role|>A mass?"
        f"<|start_of_role|>assistant<|end_of_role|>{REPORT}",
        f"### Reasoning\nA mass?\n### Findings\n{REPORT}",
        f"Answer: {REPORT}\nReasoning: A mass?",
        "## Thinking\\nA mass?\\n## Answer\\n- No edema\\n- Small effusion",
        "['▁No', '▁ed', 'ema', '.', '▁Small', '▁effusion', '.']",
        f"\\<think\\>A mass?\\</think\\>{REPORT}",
        f"=== Reasoning ===\nA mass?\n=== Report ===\n{REPORT}",
        f"[[ ## reasoning ## ]]\nA mass?\n[[ ## report ## ]]\n{REPORT}\n[[ ## completed ## ]]",
        f"Step 1: look for a mass.\nReport: {REPORT}",
        "<ul><li>No edema</li><li>Small effusion</li></ul>",
        "<s> ▁No ▁ed ema . <0x0A> ▁Small ▁eff usion . </s>",
    ],
)
def test_markup_inside_markup_is_removed(text):
    assert strip_markup(text) == REPORT


def test_a_byte_level_tokenizers_other_characters_are_restored():
    assert strip_markup("A Ġ30 Â° Ġcurve ĠâĢĵ Ġold") == "A 30° curve \u2013 old"


def test_a_terse_field_keeps_its_name():
    text = '{"findings": {"pneumothorax": "None", "heart": "The heart is large."}}'
    assert strip_markup(text) == "pneumothorax: None. The heart is large."


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (f"thought\nThere may be a mass.{REPORT}", "reasoning"),
        (f"Okay, let me think. A mass? {REPORT}", "reasoning"),
        ("## Thinking\n\nThere may be a", "reasoning"),
        ('{"edema": false, "effusion": true}', "data"),
        (f"ChatCompletionMessage(content='{REPORT}', refusal=None)", "data"),
        (f"<draft>A mass?</draft>{REPORT}", "unknown"),
        (f"User: A mass?\nFalcon: {REPORT}", "a prompt"),
        (f"◁plan▷A mass?◁/plan▷{REPORT}", "unknown"),
        (f"> A mass?\n\n{REPORT}", "a quotation"),
        ("There_is_a_small_left_effusion.", "words joined"),
        (f"{REPORT}</s> there is a mass", "words after"),
    ],
)
def test_what_cannot_be_taken_apart_is_named(text, kind):
    assert may_be_marked(text)
    assert left_over(strip_markup(text), text).startswith(kind)


def test_other_hyphens_become_plain_ones():
    assert strip_markup("A left\u2011sided, ill @-@ defined mass.") == (
        "A left-sided, ill-defined mass."
    )
