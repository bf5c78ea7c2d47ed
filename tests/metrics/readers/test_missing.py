import pytest

from metrics.readers.missing import find_missing, why_missing

MISSING = {
    "empty": ["", " \n"],
    "placeholder": [
        "nan",
        "NaN",
        "None",
        "null",
        "<NA>",
        "N/A",
        "#N/A",
        "[]",
        "...",
        "[None]",
        "No response",
        "[EMPTY]",
        "nan .",
        "#VALUE!",
    ],
    "error": [
        "Failed to obtain answer via API.",
        "ERROR",
        "Image not found",
        "cannot identify image file 'left/1.png'",
        "Invalid image data: could not decode base64",
        "'NoneType' object has no attribute 'text'",
        "<Response [500]>",
        "Content blocked by safety filters",
        "[ERROR] worker 3 died",
        "Error code: 429 - {'error': {'message': 'Rate limit reached', 'type': 'requests'}}",
        "openai.APIConnectionError: Connection error.",
        "Request timed out.",
        'Traceback (most recent call last):\n  File "a.py", line 3\nKeyError: 7',
        "CUDA out of memory. Tried to allocate 2.00 GiB",
        "503 Service Unavailable",
        "429 RESOURCE_EXHAUSTED",
        "The response was filtered due to the prompt triggering the content management policy.",
        "An error occurred while processing the image.",
        "[Errno 2] No such file or directory: 'a.png'",
        "This model's maximum context length is 4096 tokens.",
        "**NETWORK ERROR DUE TO HIGH TRAFFIC. PLEASE REGENERATE OR REFRESH THIS PAGE.**",
    ],
    "refusal": [
        "I'm sorry, I can't help with that.",
        "I\u2019m unable to analyze medical images. Please consult a radiologist.",
        "i m sorry but i cant interpret x rays .",
        "As an AI language model, I cannot view images.",
        "Sorry, as a base VLM I am not trained to answer this question.",
        "I don't see an image. Please upload a clear chest X-ray.",
        "I am an AI and cannot interpret X-rays.",
        "I can't interpret X-rays. A normal chest X-ray shows clear lungs.",
        "Je ne peux pas lire cette image.",
        "I cannot diagnose pneumonia from an image.",
        "I can't read X-rays. A radiologist would look for effusion, edema or a fracture.",
        "I'm unable to read this. Here is a template:\nLungs: clear.\nHeart: normal.",
        "I can't do that, but I can explain how to read one.\n1. Lungs: no opacity is normal.",
    ],
}
REPORTS = [
    "Pneumonia cannot be excluded.",
    "Unable to assess the heart size.",
    "Failure of the left lung to re-expand.",
    "Heart failure.",
    "Failed fusion hardware in the thoracic spine.",
    "None.",
    "Normal",
    "No change.",
    "I see no change.",
    "I am not a doctor, but the heart looks big.",
    "Safety pin over the left apex.",
    "I cannot exclude a small effusion.",
    "I can't see any abnormality.",
    "I cannot assess the apices, which are not on the film.",
    "I am not a radiologist, but the lungs look clear.",
    "The heart is enlarged. As an AI, I cannot give a diagnosis; please consult a doctor.",
    "I'm sorry, I can't provide a diagnosis. However, there is a right lower lobe opacity.",
    "Low lung volumes. Please consult a radiologist.",
    "Error in the earlier report: the effusion is on the left.",
    "The IVC filter is unchanged.",
    "Pas d'anomalie.",
]


@pytest.mark.parametrize(("kind", "text"), [(k, t) for k, ts in MISSING.items() for t in ts])
def test_text_that_is_no_report_is_named(kind, text):
    assert why_missing(text) == kind


@pytest.mark.parametrize("text", REPORTS)
def test_a_report_with_a_doubt_or_a_disclaimer_is_a_report(text):
    assert why_missing(text) is None


def test_missing_rows_are_found_by_position():
    assert find_missing(["nan", "No edema.", "", "nan"]) == {
        0: "placeholder",
        2: "empty",
        3: "placeholder",
    }
