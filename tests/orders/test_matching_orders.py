"""order-matcher and aipal-scorer together: which order and which count a case is given."""

import itertools
from datetime import timedelta

import pytest

from hemastream.labs.intake.files import read_results
from hemastream.model_store import ModelStore
from hemastream_schemas.base import Patient
from hemastream_schemas.cases import CaseChecked
from hemastream_schemas.orders import OrderedCase, SampleSeen
from hemastream_schemas.topics import FLOW_QC, LAB_ORDERS, LAB_PATIENTS, LAB_RESULTS, TOPIC_OF
from hemastream_services.aipal_scorer.service import Scorer
from hemastream_services.aipal_scorer.settings import ScoringSettings
from hemastream_services.report_composer.orders.book import MOST_ORDERS
from hemastream_services.report_composer.orders.stage import OrderMatcher
from tests.support.orders import COLLECTED, blood_count, message, order, pid

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
NOW = COLLECTED + 3 * HOUR


class Laboratory:
    def __init__(self, scorer):
        matcher = OrderMatcher(14 * DAY)
        self.numbers, self.patients, self.told = {}, {}, []
        self.stages = dict.fromkeys((LAB_ORDERS, FLOW_QC), (matcher, self.numbers))
        self.stages |= dict.fromkeys((LAB_RESULTS, LAB_PATIENTS), (scorer, self.patients))

    def send(self, data, at=NOW):
        delivery = read_results(data, received_at=at)
        self.publish(*delivery.events, *delivery.orders, *delivery.results)

    def tubes(self, patient="P1", sample=1, at=NOW, revision=1):
        self.publish(
            CaseChecked(
                id=f"{sample} {revision}",
                case_id="C-17" if sample == 1 else f"C-17 ({sample})",
                sample=sample,
                revision=revision,
                patient=Patient(id=patient) if patient else None,
                status="complete",
                tubes=(),
                model=None,
                quality=None,
                received_at=at,
            )
        )

    def publish(self, *messages):
        """Each is delivered twice, as it may be."""
        waiting = list(messages)
        while waiting:
            message = waiting.pop(0)
            if isinstance(message, OrderedCase):
                self.told.append(message)
            elif found := self.stages.get(TOPIC_OF[type(message)]):
                stage, states = found
                for _ in range(2):
                    outcome = stage.handle(message, states.get(message.key))
                    if state := outcome.state:
                        states[message.key] = state.model_validate_json(state.model_dump_json())
                    waiting += outcome.messages

    def case(self, case_id="C-17"):
        return next((each for each in reversed(self.told) if each.case_id == case_id), None)


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    return Scorer(ScoringSettings(), ModelStore(tmp_path_factory.mktemp("models")))


@pytest.fixture
def lab(scorer):
    return Laboratory(scorer)


@pytest.fixture
def matched(lab):
    lab.send(order())
    lab.tubes()
    return lab


def test_order_tubes_count_and_correction_may_come_in_any_order(scorer):
    steps = [
        lambda lab: lab.send(order()),
        lambda lab: lab.send(order("XO", name="Placeholder^Anna", sent=COLLECTED + HOUR)),
        lambda lab: lab.tubes(),
        lambda lab: lab.send(blood_count(20)),
        lambda lab: lab.send(blood_count(12, status="C", sent=COLLECTED + HOUR)),
    ]
    for sequence in itertools.permutations(steps):
        lab = Laboratory(scorer)
        for step in sequence:
            step(lab)
        found = lab.case().order
        assert (found.name, found.count.wbc) == ("Placeholder, Anna", 12)
        assert [each.revision for each in lab.told] == list(range(1, len(lab.told) + 1))


@pytest.mark.parametrize("field", ["accession", "placer", "number"])
def test_any_of_its_numbers_finds_the_case(lab, field):
    lab.send(order(**{"accession": "A-9", field: "C-17"}))
    lab.tubes(patient=None)
    assert lab.case().order.name == "Placeholder, Ann"


def test_an_order_without_a_case_never_reaches_the_scorer_and_is_due_to_go(lab):
    lab.send(order())
    assert not lab.patients
    assert not lab.told
    assert {state.due_at for state in lab.numbers.values()} == {NOW + 14 * DAY}


def test_a_cancellation_by_the_placers_number_alone_reaches_the_case(matched):
    matched.send(message("ORM^O01", "ORC|CA|PL-1", sent=COLLECTED + HOUR))
    assert matched.case().order.cancelled
    matched.send(order())
    assert matched.case().order.cancelled


def test_a_number_that_is_assigned_later_brings_the_whole_order(lab):
    lab.send(order(accession=""))
    lab.tubes()
    lab.send(message("ORM^O01", "ORC|SC|PL-1|C-17", sent=COLLECTED + HOUR))
    assert lab.case().order.name == "Placeholder, Ann"


def test_an_order_that_loses_the_number_leaves_the_case(matched):
    matched.send(order("XO", accession="C-18", sent=COLLECTED + HOUR))
    assert matched.case().order is None


def test_another_patients_order_is_a_conflict_until_it_is_corrected(lab):
    lab.send(order(patient="P2", name="Other^Bob"))
    lab.tubes()
    assert (lab.case().order, "another patient" in lab.case().conflict) == (None, True)
    lab.send(order("XO", name="", sent=COLLECTED + HOUR))
    assert (lab.case().order.patient.id, lab.case().conflict) == ("P1", "")
    assert "Other" not in repr(lab.told)


def test_two_patients_orders_are_told_apart_only_by_the_tubes(lab):
    lab.send(order())
    lab.send(order(patient="P2", name="Other^Bob", placer="PL-2", number="S-2"))
    lab.tubes(patient=None)
    assert (lab.case().order, "several patients" in lab.case().conflict) == (None, True)
    lab.tubes(patient="P2", revision=2)
    assert lab.case().order.name == "Other, Bob"


def test_a_reused_id_keeps_each_order_with_its_own_sample(lab):
    lab.send(order())
    lab.tubes(patient=None)
    first, later = lab.case(), COLLECTED + 9 * DAY
    lab.send(order(patient="P2", name="Other^Bob", collected=later, sent=later), at=later)
    lab.tubes(patient=None, sample=2, at=later + HOUR)
    assert lab.case() == first
    assert lab.case("C-17 (2)").order.name == "Other, Bob"


def test_an_archives_tubes_do_not_take_todays_name(lab):
    lab.send(order())
    old = {"acquired": ("04-JUN-2019 10:00:00",), "received_at": NOW}
    lab.publish(SampleSeen(id="1", number="C-17", sample=1, revision=1, patient=None, **old))
    assert (lab.case().order, "date does not fit" in lab.case().conflict) == (None, True)


def test_blood_and_marrow_under_one_number_give_no_count(matched):
    matched.send(blood_count(20))
    matched.send(order(placer="PL-2", number="S-2", kind="MAR^Marrow"))
    found = matched.case().order
    assert (found.specimen_type, found.is_blood, found.count) == (
        "Whole blood or Marrow",
        None,
        None,
    )


def test_a_crowded_number_is_bounded_and_keeps_its_flow_order(lab):
    lab.send(order())
    for number in range(2 * MOST_ORDERS):
        lab.send(order(placer=f"X{number}", test=f"T{number}^Another test", kind="UR"))
    lab.tubes()
    assert max(len(state.entries) for state in lab.numbers.values()) == MOST_ORDERS
    assert (lab.case().order.placer_number, lab.case().order.is_blood) == ("PL-1", True)


def test_the_nearest_count_of_the_day_is_followed_through_cancellations(matched):
    matched.send(blood_count(50, collected=COLLECTED - 9 * HOUR, specimen="yesterday"))
    matched.send(blood_count(60, patient="P2"))
    assert "no white-cell count" in matched.case().order.no_count
    later = {"collected": COLLECTED + 2 * HOUR, "specimen": "B-2"}
    matched.send(blood_count(30, **later))
    matched.send(blood_count(20, lymphocytes=15))
    assert (matched.case().order.count.wbc, matched.case().order.count.lymphocytes) == (20, 15)
    matched.send(blood_count("", status="D", sent=NOW))
    assert matched.case().order.count.wbc == 30
    matched.send(blood_count("", status="D", sent=NOW, **later))
    assert matched.case().order.count is None
    assert "cancelled" in matched.case().order.no_count


def test_a_count_that_is_only_a_bound_is_not_used(matched):
    matched.send(blood_count(">400"))
    assert "range" in matched.case().order.no_count


def test_a_long_stay_does_not_lose_the_count(matched):
    matched.send(blood_count(9, collected=COLLECTED - DAY, specimen="first"))
    matched.send(blood_count(8))
    told = len(matched.told)
    for number in range(2, 50):
        at = COLLECTED + number * DAY / 2
        matched.send(blood_count(7, collected=at, specimen=f"L{number}", sent=at), at=at)
    assert (matched.case().order.count.wbc, len(matched.told)) == (8, told)


def test_the_count_is_followed_into_a_merged_record(matched):
    matched.send(blood_count(20))
    told = len(matched.told)
    matched.send(message("ADT^A40", pid("P9"), "MRG|P1^^^HOSP^MR"))
    assert len(matched.told) == told
    matched.send(blood_count(12, patient="P9", status="C", sent=NOW))
    assert matched.case().order.count.wbc == 12
