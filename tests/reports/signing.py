"""Signed revisions of a report, without a console or a composer."""

from datetime import UTC, date, datetime

from hemastream.flow.report.sign_out import with_review
from hemastream_schemas.base import content_id
from hemastream_schemas.orders import BloodCount, CloneCount, Order
from hemastream_schemas.reviews import SignOut

ORDER = Order(
    placer_number="P-1",
    filler_number="F-1",
    specimen_number="S-1",
    visit="V-1",
    name="Образец, Ánna",
    born=date(1950, 2, 3),
    sex="female",
    test_code="IMM",
    test_name="Immunophenotyping",
    test_system="L",
    specimen_code="BLD",
    specimen_type="Whole blood",
    collected_at=datetime(2026, 3, 4, 8, 30, tzinfo=UTC),
    requester="Dr Placeholder",
    count=BloodCount(wbc=40, collected_at=datetime(2026, 3, 4, 8, 30, tzinfo=UTC)),
)


def signed(report, number=1, diagnosis="CLL", comment="", at=None, **changes):
    status = "cancelled" if diagnosis is None else "final" if number == 1 else "corrected"
    sign_out = SignOut(
        revision=report.revision,
        signatory="reviewer",
        at=at or datetime.now(UTC),
        diagnosis=diagnosis,
        comment=comment,
        status=status,
        number=number,
    )
    revision = {
        "id": content_id(report.id, number, changes),
        "revision": report.revision + number,
        "based_on": report.revision,
    }
    return with_review(report.model_copy(update=revision | changes), sign_out)


def ordered(report, clone=18.4):
    order = ORDER.model_copy(update={"patient": report.patient})
    count = CloneCount(value=clone, statement="What the count rests on.")
    return report.model_copy(update={"order": order, "clone_count": count})
