from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.simulation import simulate_case
from hemastream_schemas.base import Patient
from hemastream_services.committee_scorer.service import diagnose
from hemastream_services.cytometer_export.messages import tube_messages
from hemastream_services.cytometer_export.settings import ExportSettings
from hemastream_services.tile_qc.join import CaseJoin, deadline_of
from hemastream_services.tile_qc.settings import QcSettings

NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)


def tubes_of(seed, events=1000, at=NOON):
    """For each tube, its messages."""
    files = (
        tube_to_fcs(t, {"CASE NUMBER": "C-17"}) for t in simulate_case("CLL", seed, events=events)
    )
    return [list(tube_messages(ExportSettings(), Path("f.fcs"), file, at)) for file in files]


def changed(messages, **fields):
    return [messages[0].model_copy(update=fields), *messages[1:]]


class Case:
    def __init__(self, resources):
        self.join, self.state, self.revisions = CaseJoin(QcSettings(), resources), None, []

    def receive(self, *groups):
        for message in (message for group in groups for message in group):
            outcome = self.join.handle(message, self.state)
            self.state = outcome.state or self.state
            self.revisions += outcome.messages
        return self

    def time_out(self):
        return self.receive([deadline_of(self.state, self.state.due_at)])

    def statuses(self):
        return [(each.revision, each.status) for each in self.revisions]


FIRST, SECOND, THIRD = tubes_of(1)
CHUNKED = [message for tube in tubes_of(2, events=20_000) for message in tube]


@settings(max_examples=8)
@given(st.permutations(CHUNKED * 2))
def test_a_case_is_checked_once_whatever_the_order_and_repeats(resources, shuffled):
    [expected] = Case(resources).receive(CHUNKED).revisions
    case = Case(resources).receive(shuffled)

    assert case.revisions == [expected]
    assert expected.status == "complete"
    assert case.state.due_at is None


def test_a_missing_tube_gives_an_incomplete_case_and_a_late_one_a_new_revision(resources):
    case = Case(resources).receive(FIRST, THIRD)
    assert (case.revisions, case.state.due_at) == ([], NOON + timedelta(minutes=15))

    case.time_out().receive(SECOND)

    assert case.statuses() == [(1, "incomplete"), (2, "complete")]
    assert case.revisions[0].problems == ("Tube 2 is missing.",)
    assert diagnose(resources, case.revisions[0])[0].diagnosis.trust != "confident"


def test_a_deadline_that_the_last_tube_overtook_does_nothing(resources):
    case = Case(resources).receive(FIRST, SECOND)
    deadline = deadline_of(case.state, NOON)

    assert case.receive(THIRD, [deadline]).statuses() == [(1, "complete")]


def test_a_tube_that_was_run_again_replaces_the_first_run(resources):
    again = tubes_of(3)[1]
    latest = Case(resources).receive(FIRST, SECOND, THIRD, again).revisions[-1]

    assert latest.revision == 2
    assert [tube.id for tube in latest.tubes] == [FIRST[0].id, again[0].id, THIRD[0].id]
    assert "measured 2 times" in latest.problems[0]
    assert "identity" in [finding.check for finding in latest.quality.tubes[0].findings]


def dated(tube, day):
    description = tube[0].description.model_copy(update={"acquired": f"{day} 09:15:02:33"})
    return changed(tube, description=description)


def ids(tubes):
    return [tube[0].id for tube in tubes]


@pytest.mark.parametrize(
    "days",
    [
        ("04-MAR-2025", "19-NOV-2026"),
        ("02-JAN-2037", "01-JAN-2027"),
        ("01.03.2027", "01.04.2027"),
        ("01/03/2027", "01/04/2027"),
        ("2027-03-01", "2027-04-01"),
    ],
)
def test_two_samples_under_one_id_are_two_cases_whichever_is_dated_later(resources, days):
    first = [dated(tube, days[0]) for tube in (FIRST, SECOND, THIRD)]
    second = [dated(tube, days[1]) for tube in tubes_of(5)]
    revisions = Case(resources).receive(*first, *second).revisions

    used = {each.case_id: [tube.id for tube in each.tubes] for each in revisions}
    assert used == {"C-17": ids(first), "C-17 (2)": ids(second)}
    assert [each.status for each in revisions] == ["complete", "complete"]


@pytest.mark.parametrize(
    "days",
    [("01.03.2027", "02.03.2027"), ("01/03/2027", "02/03/2027"), ("03/01/2027", "03/02/2027")],
)
def test_tubes_of_two_days_running_are_joined_however_the_date_is_written(resources, days):
    tubes = dated(FIRST, days[0]), dated(SECOND, days[0]), dated(THIRD, days[1])

    assert Case(resources).receive(*tubes).statuses() == [(1, "complete")]


def test_files_that_are_put_back_and_resent_replace_those_that_overwrote_them(resources):
    wrong = tubes_of(6, at=NOON + timedelta(hours=1))
    resent = tubes_of(1, at=NOON + timedelta(hours=2))
    case = Case(resources).receive(FIRST, SECOND, THIRD, *wrong, *resent)
    revisions = len(case.revisions)

    assert [tube.id for tube in case.revisions[-1].tubes] == ids([FIRST, SECOND, THIRD])
    assert diagnose(resources, case.revisions[-1])[0].diagnosis.label == "CLL-like"
    assert len(case.receive(*wrong, *resent).revisions) == revisions


def test_resending_a_sound_case_changes_nothing(resources):
    case = Case(resources).receive(FIRST, SECOND, THIRD, *tubes_of(1, at=NOON + timedelta(hours=1)))

    assert (case.statuses(), case.state.due_at) == ([(1, "complete")], None)


def test_a_tube_whose_events_never_arrive_is_reported(resources):
    [checked] = Case(resources).receive(FIRST[:1]).time_out().revisions

    assert checked.status == "incomplete"
    assert "did not all arrive" in checked.problems[0]


def test_two_patients_tubes_are_never_scored_together(resources):
    ours = (changed(tube, patient=Patient(id="1")) for tube in (FIRST, SECOND))
    [checked] = Case(resources).receive(*ours, changed(THIRD, patient=Patient(id="2"))).revisions

    assert (checked.status, checked.patient) == ("conflict", None)
    assert "; another has tube " in checked.problems[-1]
    assert diagnose(resources, checked)[0].diagnosis is None


def test_a_case_id_that_is_used_again_weeks_later_starts_afresh(resources):
    later = tubes_of(4, at=NOON + timedelta(days=30))[0]
    latest = Case(resources).receive(FIRST, SECOND, THIRD, later).time_out().revisions[-1]

    assert (latest.case_id, latest.status) == ("C-17 (2)", "incomplete")
    assert [tube.id for tube in latest.tubes] == [later[0].id]


@pytest.mark.parametrize("why", ["the model is simulated", "none is installed"])
def test_a_case_without_a_model_says_so(resources, tmp_path, why):
    measured = FIRST[0].description.model_copy(update={"simulated": False})
    if why == "none is installed":
        case = Case(replace(resources, data_dir=tmp_path)).receive(FIRST)
    else:
        case = Case(resources).receive(changed(FIRST, description=measured))

    assert case.statuses() == [(1, "no_model")]
