from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client import REGISTRY

from hemastream.runtime.storage.outbox import Envelope
from hemastream_schemas.cases import CaseChecked
from hemastream_services.app import metrics as clinical_metrics
from tests.console import messages


@pytest.fixture(autouse=True)
def no_instruments_yet(monkeypatch):
    monkeypatch.setattr(clinical_metrics, "_instruments", set())


def samples():
    return {
        (sample.name.removeprefix("hemastream_"), *sample.labels.values()): sample.value
        for family in REGISTRY.collect()
        for sample in family.samples
        if sample.name.startswith("hemastream_") and sample.name.endswith(("total", "sum", "count"))
    }


def counted(*published):
    before = samples()
    clinical_metrics.observe([Envelope.around(message) for message in published])
    rises = {name: value - before.get(name, 0) for name, value in samples().items()}
    return {name: rise for name, rise in rises.items() if rise}


def checked(instrument, atypical=False):
    fields = messages.report(atypical=atypical).model_dump(exclude={"kind"})
    fields["tubes"][0]["description"]["instrument"] = instrument
    return CaseChecked(**fields)


def minutes_ago(minutes):
    return datetime.now(UTC) - timedelta(minutes=minutes)


def test_a_score_counts_its_action_and_the_values_that_it_lacked():
    rises = counted(messages.score(action="apl_alert"))
    assert rises["scores_total", "apl_alert"] == 1
    assert [name[1] for name in rises if name[0] == "missing_values_total"] == ["ANC_G_L"]


def test_an_import_of_old_results_counts_nothing():
    assert counted(messages.score(historical=True), messages.alert(historical=True)) == {}


@pytest.mark.parametrize("revision", [1, 2])
def test_latency_runs_from_the_result_to_a_new_or_updated_alert(revision):
    rises = counted(messages.alert(revision=revision, at=minutes_ago(600)))
    assert rises["result_to_alert_seconds_sum",] == pytest.approx(36_000, rel=0.1)


def test_a_sender_whose_clock_is_ahead_gives_no_negative_latency():
    rises = counted(messages.report(at=minutes_ago(-600)))
    assert rises == {("reports_total", "complete"): 1, ("file_to_report_seconds_count",): 1}


def test_the_wait_for_a_missing_tube_is_not_counted_as_latency():
    rises = counted(messages.report(status="incomplete", at=minutes_ago(15)))
    assert rises == {("reports_total", "incomplete"): 1}


def test_atypical_cases_are_counted_by_instrument():
    assert counted(checked("A", atypical=True), checked("A"), checked("")) == {
        ("checked_cases_total", "A"): 2,
        ("atypical_cases_total", "A"): 1,
        ("checked_cases_total", "unnamed"): 1,
    }


def test_files_cannot_create_series_without_end():
    rises = counted(*(checked(f"{number} {'x' * 500}") for number in range(100)))
    assert len(rises) == clinical_metrics.MAX_INSTRUMENTS + 1
    assert rises["checked_cases_total", "other"] == 100 - clinical_metrics.MAX_INSTRUMENTS
    assert max(len(label) for _, label in rises) == clinical_metrics.MAX_INSTRUMENT_CHARS
