"""What one stage hands to the next, so that a case's events are not read again."""

from dataclasses import replace

import pytest

from hemastream.errors import InputError
from hemastream.runtime.storage import recent
from hemastream.runtime.storage.event_store import EventStore
from hemastream_services.committee_scorer import service as scorer
from hemastream_services.report_composer.revisions import Composer
from hemastream_services.report_composer.settings import ReportSettings
from hemastream_services.tile_qc.service import build
from hemastream_services.tile_qc.settings import QcSettings
from tests.joining.test_join import FIRST, SECOND, THIRD, Case


def checked(resources):
    return Case(resources).receive(FIRST, SECOND, THIRD).revisions[0]


def test_a_batch_gives_the_same_case_as_its_messages_one_by_one(resources):
    outcomes = build(QcSettings(), resources).stages["tile-qc"].outcomes(FIRST + SECOND + THIRD, {})

    assert [case for each in outcomes for case in each.messages] == [checked(resources)]


def test_a_draft_needs_no_events_and_gives_the_same_report(resources):
    (case,) = scorer.diagnose(resources, checked(resources))
    composer = Composer(ReportSettings(), resources)
    from_events = composer.handle(case.model_copy(update={"draft": None}), None).messages

    resources.event_store.delete(chunk for tube in case.tubes for chunk in tube.chunks)

    assert composer.handle(case, None).messages == from_events


def test_a_draft_that_would_not_fit_into_the_message_is_left_out(resources, monkeypatch):
    monkeypatch.setattr(scorer, "FLOW_DIAGNOSES", replace(scorer.FLOW_DIAGNOSES, max_bytes=40_000))

    (case,) = scorer.diagnose(resources, checked(resources))

    assert case.diagnosis is not None
    assert case.draft is None


def test_only_the_newest_chunks_stay_in_memory_and_only_until_they_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "MOST_BYTES", 8)
    store = EventStore(str(tmp_path))
    old, new = store.put_all([b"old", b"er"]), store.put_all([b"newe", b"st!"])
    assert EventStore(str(tmp_path)).get_joined(old + new) == b"oldernewest!"
    store.delete(old + new)

    assert store.get_joined(new) == b"newest!"
    for digests in (old, new):
        with pytest.raises(InputError, match="does not hold"):
            store.get_joined(digests)
