from pathlib import Path

from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.simulation import simulate_case
from hemastream_services.committee_scorer.service import diagnose
from hemastream_services.cytometer_export.messages import tube_messages
from hemastream_services.cytometer_export.settings import ExportSettings
from hemastream_services.tile_qc.join import CaseJoin
from hemastream_services.tile_qc.settings import QcSettings
from tests.joining.test_join import FIRST, NOON, Case


def at_a_screening_site(resources):
    case = Case(resources)
    case.join = CaseJoin(QcSettings(screening_tube="1"), resources)
    return case


def test_a_normal_screening_tube_is_reported_at_once_and_further_tubes_revise_it(resources):
    tubes = simulate_case("normal", 1, events=1000)
    files = (tube_to_fcs(tube, {"CASE NUMBER": "C-17"}) for tube in tubes)
    first, *others = (list(tube_messages(ExportSettings(), Path("f.fcs"), f, NOON)) for f in files)

    case = at_a_screening_site(resources).receive(first)

    assert (case.statuses(), case.state.due_at) == ([(1, "complete")], None)
    diagnosis = diagnose(resources, case.revisions[0])[0].diagnosis
    assert (diagnosis.normal, diagnosis.trust) == (True, "probable")
    assert len(case.receive(*others).revisions[-1].tubes) == 3


def test_an_abnormal_screening_tube_waits_for_the_others(resources):
    case = at_a_screening_site(resources).receive(FIRST)
    assert case.revisions == []
    assert case.time_out().statuses() == [(1, "incomplete")]
