from dataclasses import replace
from datetime import timedelta

from hemastream.flow.simulation import simulate_cohort, write_cohort
from hemastream_schemas.base import Patient
from hemastream_schemas.topics import FLOW_TUBES
from hemastream_services.console.rescoring import rescore_requests
from tests.console import messages
from tests.console.harness import Site, listed
from tests.joining.test_join import FIRST, NOON, SECOND, THIRD, Case, changed, ids, tubes_of


def as_report(checked):
    shown = {"case_id", "revision", "sample", "status", "tubes"}
    return messages.report().model_copy(update={name: getattr(checked, name) for name in shown})


def withdrawal(site, checked, tube):
    report = as_report(checked)
    site.store(report)
    answer = site.client("reviewer").post(f"/api/reports/{report.key}/tubes/{tube[0].id}/withdraw")
    assert answer.status_code == 202
    assert ("reviewer", "withdraw tube") in site.audited(report.key)
    return site.published(FLOW_TUBES)[-1:]


def test_withdrawing_another_patients_tube_ends_the_conflict(resources, data_dir):
    ours = [changed(tube, patient=Patient(id="1")) for tube in (FIRST, SECOND, THIRD)]
    stray = changed(tubes_of(9)[1], patient=Patient(id="2"))
    case = Case(resources).receive(*ours, stray)
    request = withdrawal(Site(data_dir), case.revisions[-1], stray)

    latest = case.receive(request, request, stray).revisions[-1]

    assert case.statuses() == [(1, "complete"), (2, "conflict"), (3, "complete")]
    assert ([tube.id for tube in latest.tubes], latest.patient.id) == (ids(ours), "1")
    assert latest.problems == ("A reviewer withdrew 1 tube(s) from this case.",)


def test_a_tube_withdrawn_by_mistake_returns_when_it_is_resent(resources, data_dir):
    later = tubes_of(4, at=NOON - timedelta(days=30))
    case = Case(resources).receive(*later, FIRST, SECOND, THIRD)
    request = withdrawal(Site(data_dir), case.revisions[-1], THIRD)

    case.receive(request, changed(THIRD, received_at=request[0].at + timedelta(hours=1)))

    assert [(each.case_id, each.status) for each in case.revisions[-2:]] == [
        ("C-17 (2)", "incomplete"),
        ("C-17 (2)", "complete"),
    ]


def test_a_new_model_scores_the_unreviewed_cases_that_waited_once(model, data_dir):
    site = Site(data_dir)
    case = Case(replace(site.resources, service="tile-qc")).receive(FIRST, SECOND, THIRD)
    waiting = as_report(case.revisions[-1])
    reviewed = waiting.model_copy(update={"case_id": "C-18"})
    site.store(waiting, reviewed)
    site.review(reviewed, diagnosis="NC")
    assert (waiting.status, list(rescore_requests(site.resources))) == ("no_model", [])

    site.use(model)
    requests = list(rescore_requests(site.resources))
    case.receive(requests, requests)

    assert [each.case_id for each in requests] == ["C-17"]
    assert [(each.status, each.model) for each in case.revisions[waiting.revision :]] == [
        ("complete", model.hash)
    ]


def test_flow_score_takes_the_models_in_use(model, data_dir, tmp_path):
    manifest = write_cohort(simulate_cohort(1, 5, events=1000, mix={"CLL": 1}), tmp_path / "cases")
    Site(data_dir).use(model)

    assert [row["model"] for row in listed("flow", "score", manifest)] == [model.hash]
