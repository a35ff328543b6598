import json
import re
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY
from sqlalchemy import select

from hemastream.labs.intake.accounting.feeds import MAX_TALLIES, new_feed, with_ledger
from hemastream.labs.intake.accounting.ledger import Ledger
from hemastream.labs.intake.accounting.mapping import settings_for
from hemastream.labs.intake.vocabulary.site import Site
from hemastream_schemas.feeds import MAX_FEEDS
from hemastream_services.cli.feed_check import check_files
from hemastream_services.common.resources import Resources
from hemastream_services.lab_intake.feeds.statistics import FeedStatistics, describe
from hemastream_services.lab_intake.files.folder import FolderReader
from hemastream_services.lab_intake.files.importing import import_file
from hemastream_services.lab_intake.mllp.frames import store_frames
from hemastream_services.lab_intake.store import ledgers, tables
from tests.console.harness import Site as Console
from tests.console.harness import listed, run
from tests.intake.messages import PLATELETS, obr, obx, oru, pid
from tests.support.waiting import wait_until

WBC = obx("6690-2", 7.5, "10*9/L")
FIBRINOGEN = obx("3255-7", 3.1, "g/L")
SODIUM = obx("2951-2", 140, "mmol/L")
WITHOUT_UNITS = obx("6690-2", 88.8, ""), obx("777-3", 12, "")


def message(*results, **header):
    return oru(pid(), obr(), *results, **header)


class Feeds:
    def __init__(self, intake):
        self.intake, self.publisher = intake, intake.publisher()
        self.statistics = FeedStatistics(self.publisher.outbox, {})

    def send(self, *messages):
        """Returns the problem after them."""
        store_frames(self.publisher, messages, enhanced=True)
        now = datetime.now(UTC)
        self.statistics.catch_up(now)
        return describe(self.statistics.problems_by_feed(now))

    def latest(self):
        for minutes in (0, 1):
            self.statistics.catch_up(datetime.now(UTC) + timedelta(minutes=minutes))
        return {each.feed.sender: each for each in self.intake.summaries()}


@pytest.fixture
def feeds(intake):
    return Feeds(intake)


def test_each_sender_has_its_own_account_across_restarts(intake):
    Feeds(intake).send(message(PLATELETS, SODIUM), message(WBC, sender="NORTH"))
    restarted = Feeds(intake)
    restarted.send(message(PLATELETS, obx("3255-7", 1, "furlongs")), oru(pid(), kind="ADT^A01"))
    latest = restarted.latest()
    assert latest["LAB"].feed.values == {"used": 2, "not_needed": 1, "unknown_unit": 1}
    assert latest["LAB"].feed.messages == {"used": 3}
    assert latest["NORTH"].feed.values == {"used": 1}


def test_a_result_is_not_stored_without_its_account(feeds, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(ledgers, "append", full_disk)
    with pytest.raises(OSError, match="No space"):
        feeds.send(oru())
    assert feeds.intake.results() == []


def test_an_account_holds_no_patient_and_no_value(feeds):
    feeds.send(message(*WITHOUT_UNITS, obx("3255-7", "77.7 seen by Dr Invented", "g/L")))
    with feeds.publisher.outbox.database.read() as connection:
        kept = "".join(connection.scalars(select(tables.feeds.c.value)))
    kept += feeds.latest()["LAB"].model_dump_json()
    assert not re.search(r"SIM-001|88\.8|77\.7|Invented", kept)


def test_senders_and_codes_are_bounded_and_totals_stay_right(feeds):
    feeds.send(*(message(WBC, sender=f"S{number}") for number in range(MAX_FEEDS + 5)))
    feeds.send(message(PLATELETS, *(obx(f"X{n}", 1, "u") for n in range(MAX_TALLIES + 5))))
    with feeds.publisher.outbox.database.read() as connection:
        assert len(connection.execute(select(tables.feeds.c.key)).all()) == MAX_FEEDS
        assert ledgers.oldest(connection, 1) == {}
    feed = feeds.latest()["LAB"].feed
    assert (len(feed.tallies), feed.tallies[0].test) == (MAX_TALLIES, "Platelets")
    assert feed.values == {"used": 1, "not_needed": MAX_TALLIES + 5}


def test_outcomes_are_metrics(feeds):
    def counted():
        labels = {"interface": "mllp", "fate": "no_unit"}
        return REGISTRY.get_sample_value("hemastream_intake_values_total", labels) or 0

    before = counted()
    feeds.send(message(*WITHOUT_UNITS))
    assert counted() - before == 2


def test_a_growing_file_is_counted_once_and_an_import_is_never_a_problem(feeds, tmp_path):
    reader = FolderReader(feeds.publisher)
    for count in (1, 3, 3):
        list(reader(Path("day.hl7"), message(PLATELETS) * count, datetime.now(UTC)))
    old = tmp_path / "old.hl7"
    old.write_bytes(message(*WITHOUT_UNITS, sender="OLD") * 10)
    import_file(feeds.publisher, old, "default", historical=True)
    assert feeds.send() == ""
    assert {
        (each.feed.interface, *each.feed.values.items()) for each in feeds.latest().values()
    } == {
        ("folder", ("used", 3)),
        ("import", ("no_unit", 20)),
    }


def test_a_new_feed_without_units_is_a_problem_until_it_recovers(intake):
    with intake.running():
        loop, publisher = intake.loops["lab-feeds"], intake.publisher()
        broken = [oru(pid(f"SIM-{number}"), obr(), *WITHOUT_UNITS) for number in range(30)]
        store_frames(publisher, broken, enhanced=True)
        assert "'LAB' (mllp): 20 of the last 20 WBC values" in wait_until(lambda: loop.problem)
        assert list(loop.problems_by_part) == ["Feed 'LAB' (mllp)"]
        assert len(intake.dead_letters()) == 30
        store_frames(publisher, [message(WBC, PLATELETS)] * 10, enhanced=True)
        wait_until(lambda: not loop.problem)
    assert [bool(summary.problem) for summary in intake.summaries()] == [True, False]


def test_one_test_that_fails_is_noticed_in_a_large_healthy_feed(feeds):
    assert feeds.send(*[message(WBC, PLATELETS, FIBRINOGEN)] * 50) == ""
    broken = message(WBC, PLATELETS, obx("3255-7", 80, ""))
    assert feeds.send(*[broken] * 4) == ""
    assert "5 of the last 20 Fibrinogen values were left out (no unit)" in feeds.send(broken)


def test_an_unusable_count_is_a_dead_letter_and_only_a_fault_of_the_feed_a_problem(feeds):
    assert feeds.send(message(WBC, obx("777-3", "clumped", "10*9/L", kind="ST"))) == ""
    (letter,) = feeds.intake.dead_letters()
    assert "blood count could not be used" in letter.reason
    assert "latest Platelets value" in feeds.send(message(WBC, obx("777-3", 12, "")))
    assert feeds.send(message(WBC, PLATELETS)) == ""


def test_refused_messages_are_a_problem_that_lapses_when_the_sender_has_gone(feeds):
    assert "5 of the last 5 messages" in feeds.send(*[b"not HL7"] * 5)
    later = datetime.now(UTC) + timedelta(hours=25)
    feeds.statistics.catch_up(later)
    assert (
        describe(feeds.statistics.problems_by_feed(later))
        == feeds.intake.summaries()[-1].problem
        == ""
    )


def test_accounts_are_kept_on_postgresql(intake, data_dir, postgres):
    intake.resources = Resources.open("lab-intake", data_dir, postgres.new_database())
    feeds = Feeds(intake)
    assert "no unit" in feeds.send(message(*WITHOUT_UNITS, sender="A\0B"))
    console = Console(data_dir, database_url=postgres.new_database())
    console.store(*feeds.latest().values())
    assert len(console.client("reader").get("/api/status").json()["feeds"]) == 1
    for database in (intake.resources.database, console.database):
        database.engine.dispose()


def test_the_status_page_shows_the_latest_summary_as_text(feeds, data_dir):
    feeds.send(message(WBC, sender="<b>LAB"))
    feeds.send(message(obx("777-3", 18, "<i>"), sender="<b>LAB"))
    console = Console(data_dir)
    for summary in reversed(feeds.intake.summaries()):
        console.store(summary)
    page = console.session("reader")[0].get("/status").text
    assert "2 values: 1 left out, 1 used." in page
    assert "# &#34;&lt;i&gt;&#34; = &#34;10^9/L&#34;" in page
    assert "<b>LAB" not in page


@pytest.mark.parametrize("site", ["default", 'St. "A"'])
def test_pasting_what_check_prints_makes_the_feed_understood(site, tmp_path, monkeypatch):
    sample, settings = tmp_path / "sample.hl7", tmp_path / "settings.toml"
    local = 'OBX|1|NM|W "1".x^Leukocytes^L||1.9|10*9/L|||||F'
    unclear = obx("777-3", 18, "tys./µl"), obx("3255-7", 80, "")
    sample.write_bytes(
        oru(pid(), obr(panel="X1"), local, sender=site) + message(*unclear, sender=site)
    )
    settings.write_text(f'[intake.sites.{json.dumps(site)}]\nauthority = "A"\n')
    monkeypatch.setenv("HEMASTREAM_CONFIG", str(settings))
    monkeypatch.setenv("HEMASTREAM_DATA_DIR", str(tmp_path / "data"))

    first = run("labs", "check", sample)
    assert first.exit_code == 1
    printed = first.stdout[first.stdout.index("# Check") :]
    assert f"[intake.sites.{json.dumps(site)}.units]" in printed
    chosen = re.sub(r'# (.* = "(10\^9/L|Fibrinogen \(mg/dL\))")', r"\1", printed)
    settings.write_text(settings.read_text() + chosen)

    assert run("labs", "check", sample).exit_code == 0
    (account,) = listed("labs", "check", sample)
    assert (account["values"], account["settings"]) == ({"used": 3}, "")
    assert not (tmp_path / "data").exists()


@given(st.text(min_size=1, max_size=20), st.text(max_size=20), st.text(min_size=1, max_size=20))
def test_any_code_name_and_unit_give_valid_settings_and_no_unit_is_guessed(code, name, unit):
    ledger, now = Ledger(), datetime.now(UTC)
    with ledger.account("LAB", 2) as account:
        account.record("unknown_code", code, name, unit, "WBC")
        account.record("unknown_unit", "777-3", name, unit, "Platelets")
    feed = with_ledger(new_feed("mllp", "LAB", now), ledger, now)
    site = tomllib.loads(settings_for([feed, feed], {}))["intake"]["sites"]["default"]
    assert (site["codes"], site.get("units", {})) == ({code: "WBC"}, {})
    assert "codes" not in settings_for([feed], {"default": Site(**site)}).partition("\n")[0]


@pytest.mark.parametrize("site", ["LIS", "north"])
def test_settings_are_offered_for_the_site_that_reads_the_message(site, tmp_path):
    sample, sites = tmp_path / "sample.hl7", {site: Site()}
    sample.write_bytes(message(obx("777-3", 18, "tys/ul"), sender="LAB"))
    settings = settings_for(check_files([sample], sites, "north").feeds, sites)
    assert settings.startswith(f'[intake.sites."{site}".units]')


def test_a_table_of_bare_codes_gets_lines_to_fill_in(tmp_path):
    sample = tmp_path / "export.csv"
    sample.write_text("Patient ID,Test,Value,Unit\nSIM-1,4711,18,K/uL\n")
    offered = settings_for(check_files([sample], {}, "default").feeds, {})
    filled = tomllib.loads(offered.replace('# "4711" = "?"', '"4711" = "Platelets"'))
    sites = {"default": Site(**filled["intake"]["sites"]["default"])}
    assert check_files([sample], sites, "default").is_complete


@pytest.mark.parametrize(
    ("lost", "why"),
    [
        (message(obx("X17", 7.5, "10*9/L"), obx("X18", 130, "g/L")), "unknown code"),
        (message(WBC).replace(b"|P|", b"|T|"), "training or test data"),
    ],
    ids=["new codes", "training flag"],
)
def test_a_feed_whose_counts_all_vanish_is_a_problem_once_it_has_given_some(feeds, lost, why):
    assert feeds.send(*[lost] * 25) == ""
    assert (
        feeds.send(
            message(WBC), *[lost] * 19, *[message(SODIUM), message(obx("24467-3", 500, "/uL"))] * 20
        )
        == ""
    )
    assert f"The last 20 blood counts were left out ({why})." in feeds.send(lost)
    assert feeds.send(message(WBC)) == ""
