"""Other people's messages, through the reader, the bundled model and the alerts."""

from datetime import timedelta

import pytest

from hemastream.labs.admissions import History, add_result
from hemastream.labs.model import LabModel
from hemastream_schemas.alerts import Notification
from tests.alerts.bench import Bench, acknowledgement
from tests.intake.messages import read


@pytest.mark.parametrize(
    ("name", "outcome", "expected"),
    [
        ("known-aml", "other_leukaemia", 1),
        ("day-unit", "other_leukaemia", 1),
        ("masked", "not_leukaemia", 2),
    ],
)
def test_a_stay_pages_once_for_each_thing_that_is_new(outside_data, name, outcome, expected):
    """Each result arrives an hour after collection, and each page is answered at once."""
    bench, history, pages = Bench(), History(), 0
    for result in read((outside_data / "faults/clinical" / f"{name}.hl7").read_bytes()).results:
        now = result.observations[0].collected_at + timedelta(hours=1)
        received = result.model_copy(update={"received_at": now})
        history, scores = add_result(history, received, LabModel.bundled())
        pages += len(bench.give(*scores))
        for page in [each for each in bench.sent if isinstance(each, Notification)]:
            seen = acknowledgement(bench.alerts[page.alert_id], outcome=outcome)
            bench.give(seen.model_copy(update={"at": now}))
    assert pages == expected
