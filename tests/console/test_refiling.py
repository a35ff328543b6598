"""A signed case that loses its patient or its order leaves no result under them."""

import pytest

from hemastream.flow.report.exports.oru import Parties, to_oru
from hemastream_schemas.base import Patient
from hemastream_schemas.orders import Order, OrderedCase
from hemastream_services.console.store import erasure
from hemastream_services.console.store.flow.cases import find_case, revisions_of
from hemastream_services.report_composer.sending.receipts import STAGE, receipt
from tests.console.messages import NOW, letter
from tests.console.test_erasure import everything_stored
from tests.console.test_sign_out import diagnosed, progress, take


def ordered(revision, patient):
    order = patient and Order(placer_number="PL-1", patient=Patient(id=patient, authority="HOSP"))
    return OrderedCase(
        id=str(revision), case_id="CASE-1", revision=revision, order=order, received_at=NOW
    )


BY_TUBES = [diagnosed(1, patient="FIRST")], [diagnosed(2, patient="OTHER")]
BY_ORDER = [ordered(1, "FIRST"), diagnosed(1)], [ordered(2, "OTHER")]


@pytest.mark.parametrize(("before", "change"), [BY_TUBES, BY_ORDER])
def test_the_first_patients_report_is_cancelled_and_the_case_starts_afresh(site, before, change):
    signed = site.review(*site.compose(*before), diagnosis="FL")

    cancelled, other = site.compose(*change)

    assert (cancelled.filed_under, cancelled.order) == (signed.filed_under, signed.order)
    assert (cancelled.sign_out.status, cancelled.sign_out.replaces) == ("cancelled", 2)
    assert b"Cancelled: the sample may not belong" in to_oru(cancelled, Parties())
    assert (other.revision, other.review, other.patient.id) == (4, None, "OTHER")
    assert "FIRST" not in site.composer_states[other.key].model_dump_json()
    row = site.read(find_case, other.key)
    assert (row.needs_review, row.standing, progress(site, other)) == (True, None, [])
    assert progress(site, signed) == ["signed_out"]
    assert "another patient" in site.client("reader").get(f"/cases/{other.key}").text
    again = site.review(other, diagnosis="NC", reviews_seen=0).sign_out
    assert (again.status, again.replaces, again.number) == ("final", None, 3)


def test_a_review_that_is_on_its_way_does_not_reach_the_next_patient(site):
    (first,) = site.compose(*BY_TUBES[0])
    take(site, first, diagnosis="FL")
    (other,) = site.compose(*BY_TUBES[1])
    assert (other.review, progress(site, first)) == (None, ["overtaken"])


@pytest.mark.parametrize(
    ("before", "change"),
    [
        (BY_TUBES[0], diagnosed(2, status="conflict")),
        ([ordered(1, "FIRST"), *BY_TUBES[0]], ordered(2, "OTHER")),
    ],
)
def test_a_rejection_cancels_the_report_where_it_was_filed(site, before, change):
    signed = site.review(*site.compose(*before), diagnosis="FL")
    (doubted,) = site.compose(change)
    take(site, doubted, sample_accepted=False)
    cancelled, rejected = site.compose()
    assert (cancelled.filed_under, cancelled.order) == (signed.filed_under, signed.order)
    assert cancelled.sign_out.status == rejected.sign_out.status == "cancelled"
    assert progress(site, rejected) == ["signed_out"] * 2


def test_the_same_patient_without_an_authority_is_no_other(site):
    site.review(*site.compose(*BY_ORDER[0]), diagnosis="FL")
    (named,) = site.compose(diagnosed(2, patient="FIRST"))
    assert site.review(named, diagnosis="FL").sign_out.status == "corrected"


def test_erasing_the_first_patient_takes_all_from_the_time_when_it_was_theirs(
    site_on_each_database,
):
    site = site_on_each_database
    signed = site.review(*site.compose(*BY_TUBES[0]), diagnosis="FL", comment="Of FIRST")
    site.store(receipt(signed, "lis", 1, "refused", NOW, "Unknown: FIRST"), letter(signed, STAGE))
    site.compose(diagnosed(2, status="conflict"))
    kept = site.review(site.compose(diagnosed(3, patient="OTHER"))[-1], diagnosis="NC")

    removed = site.write(erasure.erase, signed.patient, "admin")

    assert (removed.case_ids, removed.shared_case_ids) == ([], ["CASE-1"])
    assert "FIRST" not in everything_stored(site)
    assert site.read(revisions_of, kept.key) == [5, 6]
    assert progress(site, kept) == ["signed_out"]
