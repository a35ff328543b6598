import subprocess
import sys
from datetime import timedelta
from itertools import permutations

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from hemastream_schemas.base import case_key
from hemastream_services.console.store import changes, tables
from hemastream_services.console.store.access import audit
from hemastream_services.console.store.flow import cases
from hemastream_services.console.store.labs import alerts
from hemastream_services.console.store.ordering import Window
from tests.console.messages import NOW, alert, normal_report, report, score


@pytest.fixture
def site(site_on_each_database):
    return site_on_each_database


def test_the_highest_revision_wins_in_any_order_and_any_batch(site):
    for number, order in enumerate(permutations([1, 2, 3])):
        name = f"P{number}"
        messages = [make(name, revision) for revision in order for make in (score, alert, report)]
        batches = [messages] if number % 2 else [[message] for message in messages]
        for batch in batches:
            site.store(*batch)
        assert len(site.read(alerts.history_of, alert(name).alert_id)) == 3
        assert list(site.read(cases.revisions_of, case_key(name))) == [1, 2, 3]
    for reader in (alerts.list_scores, alerts.list_alerts, cases.list_cases):
        assert [each.revision for each in site.read(reader)] == [3] * 6


def test_a_repeat_changes_nothing_and_keeps_a_review(site):
    messages = [score(), alert(), alert(), report(), report()]
    site.store(*messages)
    site.review(report(), diagnosis="FL")
    position = site.read(changes.latest_position)
    site.store(*messages)
    assert site.read(changes.latest_position) == position
    assert [case.reviewed_diagnosis for case in site.read(cases.list_cases)] == ["FL"]


def test_a_new_revision_of_a_reviewed_case_is_unreviewed(site):
    site.store(report())
    site.review(report(), diagnosis="FL")
    site.repeat(report())
    (case,) = site.read(cases.list_cases, False)
    assert (case.reviewed, case.reviewed_diagnosis) == (False, None)
    assert site.read(cases.accepted_cases) == []


def test_an_admission_that_was_merged_stays_void_when_its_score_comes_late(site):
    former = score().model_copy(update={"admission_id": "former"})
    site.store(score(revision=2, replaces=("former",)))
    site.store(former)
    assert [each.revision for each in site.read(alerts.list_scores)] == [2]
    assert [each.revision for each in site.read(alerts.scores_of, former.key)] == [2]


def test_the_feed_is_by_urgency_then_wait_and_imports_come_last(site):
    earlier = NOW - timedelta(hours=1)
    expected = [
        alert("waited", at=earlier),
        alert("new"),
        alert("coagulation", action="order_coagulation", at=earlier),
        alert("review", action="leukaemia_review", at=earlier),
        alert("imported", at=earlier, historical=True),
        alert("seen", status="acknowledged", at=earlier),
    ]
    site.store(*reversed(expected))
    assert site.read(alerts.list_alerts) == expected
    assert site.read(alerts.count_open)["apl_alert"] == 2


def test_the_worklist_starts_with_the_cases_that_need_a_person(site):
    first = [
        report("challenging", trust="challenging"),
        report("atypical", atypical=True),
        report("incomplete", status="incomplete"),
        report("unscored", status="no_model").model_copy(update={"diagnosis": None}),
        normal_report("doubted", restricted=True),
    ]
    earlier = NOW - timedelta(days=1)
    site.store(report("sure", at=earlier), report("likely", trust="probable", at=earlier), *first)
    listed = [case.case_id for case in site.read(cases.list_cases)]
    assert set(listed[:5]) == {each.case_id for each in first}
    assert listed[5:] == ["likely", "sure"]


def test_search_ignores_case_and_takes_wildcards_literally(site):
    site.store(score("Ä_100%"), score("Äx1000"))
    assert [each.patient.id for each in site.read(alerts.list_scores, Window(" ä_1"))] == ["Ä_100%"]


def test_an_id_that_a_database_would_refuse_does_not_cost_the_alert(site):
    odd = "P\0" + "".join(map(str, range(3000)))
    site.store(alert(odd), score(odd), report(odd))
    assert [each.patient.id for each in site.read(alerts.list_alerts, None, Window("p\0"))] == [odd]


def test_the_audit_log_can_be_neither_changed_nor_emptied(site):
    site.write(audit.record, "somebody", "view patient", "key")
    replacing = "REPLACE INTO console_audit SELECT * FROM console_audit"
    for statement in (
        "UPDATE console_audit SET actor = 'nobody'",
        "DELETE FROM console_audit",
        replacing if site.database.is_sqlite else "TRUNCATE console_audit",
    ):
        with pytest.raises(DBAPIError, match="append-only"), site.database.write() as connection:
            connection.execute(text(statement))
    assert site.audited("key") == [("somebody", "view patient")]


def test_the_migrations_make_the_tables_that_the_code_expects(site):
    def is_ours(name, kind, _parents):
        return kind != "table" or name.startswith("console_")

    with site.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": is_ours})
        assert compare_metadata(context, tables.metadata) == []


def test_the_store_needs_no_web_framework():
    script = (
        "import sys, hemastream_services.console.store.sink, "
        "hemastream_services.console.store.erasure; sys.exit('fastapi' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
