import pytest

from metrics import restore_prose
from metrics.text.protocols import IU_XRAY
from tests.support import made_up_reports


@pytest.mark.parametrize(
    ("tokenised", "prose"),
    [
        ("the lungs are clear . no effusion .", "The lungs are clear. No effusion."),
        ("pa and lateral xxxx . t12 is wedged", "PA and lateral XXXX. T12 is wedged"),
        (". a <unk> mass , 1.5 cm . . stable .", "A mass, 1.5 cm. Stable."),
        ("it is clear. no apex capping.", "It is clear. No apex capping."),
        ("Left as  it is . really", "Left as  it is . really"),
        ("", ""),
    ],
)
def test_prose_is_restored(tokenised, prose):
    assert restore_prose(tokenised) == prose


def test_restoring_keeps_the_protocols_tokens():
    reports = IU_XRAY.tokenise(made_up_reports(50, 0))
    assert IU_XRAY.tokenise([restore_prose(report) for report in reports]) == reports
