"""The report-sender stage on the embedded runner, sending to servers on loopback."""

import ssl
from base64 import b64decode
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import hl7
import pytest
import trustme
from prometheus_client import REGISTRY
from sqlalchemy import select

from hemastream.errors import InputError
from hemastream.runtime.delivery import sender
from hemastream.runtime.embedded.runner import EmbeddedRunner, unread
from hemastream.runtime.serving.host import Host
from hemastream.runtime.storage.outbox import Envelope
from hemastream.runtime.storage.tables import log
from hemastream_schemas.base import Patient
from hemastream_schemas.codec import decode
from hemastream_schemas.dead_letters import DeadLetterSuperseded
from hemastream_schemas.topics import DEAD_LETTERS, FLOW_DELIVERIES
from hemastream_services.app.catalogue import ROUTES, open_resources
from hemastream_services.app.housekeeping.erasure import erase_everywhere
from hemastream_services.app.housekeeping.retention import remove_expired
from hemastream_services.app.settings import Settings, load_settings
from hemastream_services.common.resources import Resources
from hemastream_services.console.store import ready
from hemastream_services.report_composer.sending.queue import REPORTS, deliveries
from hemastream_services.report_composer.sending.stage import build_sending
from hemastream_services.report_composer.settings import ReportSettings
from tests.reports.receivers import TOKEN, FhirServer, LaboratorySystem
from tests.reports.signing import signed
from tests.support.waiting import wait_until

OWN_ROUTE = [route for route in ROUTES if route.stage == "report-sender"]


class Site:
    def __init__(self, *where):
        self._where = where
        self.resources = Resources.open("report-composer", *where)

    @contextmanager
    def sending_to(self, *servers, **options):
        self.resources = Resources.open("report-composer", *self._where)
        receivers = {
            "ehr" if isinstance(each, FhirServer) else "lis": {"url": each.url, "attach_pdf": False}
            | ({"token": TOKEN} if isinstance(each, FhirServer) else {})
            | options
            for each in servers
        }
        service = build_sending(ReportSettings(receivers=receivers), self.resources)
        host = Host(self.resources.database, "test")
        EmbeddedRunner(OWN_ROUTE).start(host, service, self.resources.outbox)
        try:
            yield
        finally:
            host.stopping.set()
            host.wait()

    def issue(self, *reports):
        self.resources.outbox.publish(*reports)

    def replay(self, letter):
        with self.resources.outbox.transaction(
            [Envelope(letter.topic, letter.key, letter.payload)]
        ):
            pass

    def settle(self):
        wait_until(lambda: not unread(self.resources.database, OWN_ROUTE))
        wait_until(lambda: not self.rows(select(deliveries.c.id).where(REPORTS.is_open)))

    def rows(self, query):
        with self.resources.database.read() as connection:
            return connection.execute(query).all()

    def published(self, topic):
        query = select(log.c.value).where(log.c.topic == topic.name).order_by(log.c.position)
        return [decode(topic, value) for (value,) in self.rows(query)]

    def receipts(self, state):
        return [each for each in self.published(FLOW_DELIVERIES) if each.state == state]


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(sender, "LONGEST_RETRY_SECONDS", 0.05)
    monkeypatch.setattr(sender, "RETRIES_EVERY_SECONDS", 0.02)


@pytest.fixture
def site(request, data_dir):
    on_postgres = getattr(request, "param", "") == "postgres"
    return Site(
        data_dir, request.getfixturevalue("postgres").new_database() if on_postgres else None
    )


@pytest.fixture
def lis():
    with LaboratorySystem().up() as server:
        yield server


@pytest.fixture
def ehr():
    with FhirServer().up() as server:
        yield server


def answering(code, text="", control_id=None):
    def answer(message):
        msa = f"MSA|{code}|{control_id or message.segment('MSH')(10)}|{text}"
        return hl7.parse(f"MSH|^~\\&|||||20260101||ACK|1|P|2.5.1\r{msa}")

    return answer


@pytest.mark.parametrize("site", ["sqlite", "postgres"], indirect=True)
def test_revisions_outlast_an_outage_and_go_in_order_once(site, cll, ehr):
    lis = LaboratorySystem()
    site.resources.event_store.put(cll.page.encode())
    with site.sending_to(lis, ehr, attach_pdf=True):
        revisions = [signed(cll.report), signed(cll.report, 2, "MCL"), signed(cll.report, 3, None)]
        site.issue(cll.report, *revisions)
        wait_until(lambda: len(site.receipts("delivered")) == 3 and site.receipts("failing"))
        assert REGISTRY.get_sample_value("hemastream_report_queue_length", {"receiver": "lis"}) == 3
    with lis.up(), site.sending_to(lis, ehr, attach_pdf=True):
        site.settle()
        site.issue(*revisions)
        site.settle()

    assert (lis.statuses, len(lis.received)) == (["F", "C", "X"], 3)
    assert (ehr.statuses, len(ehr.resources)) == (["final", "corrected", "cancelled"], 1)
    assert [each["identifier"][-1]["value"] for each in ehr.versions] == [r.id for r in revisions]
    assert b64decode(ehr.versions[0]["presentedForm"][0]["data"]).startswith(b"%PDF")
    assert set(site.rows(select(deliveries.c.report, deliveries.c.pdf))) == {(None, None)}


@pytest.mark.parametrize(
    "answer", [answering("AA", control_id="another"), answering("??"), lambda _: None]
)
def test_only_an_acceptance_of_this_message_counts(site, cll, lis, answer):
    lis.answer = answer
    with site.sending_to(lis, timeout_seconds=0.2):
        site.issue(signed(cll.report))
        wait_until(lambda: len(lis.received) > 1)
        assert not site.receipts("delivered")
        lis.answer = answering("CA")
        site.settle()

    assert len({str(each) for each in lis.received}) == len(site.receipts("delivered")) == 1


@pytest.mark.parametrize("code", ["AE", "AR"])
def test_a_refusal_is_a_dead_letter_that_blocks_nothing_and_can_be_replayed(
    site, cll, lis, code, capfd
):
    refuse, accept = answering(code, "No patient 48213"), answering("AA")
    lis.answer = lambda message: (refuse if "SIM-001" in str(message) else accept)(message)
    with site.sending_to(lis):
        site.issue(signed(cll.report), signed(cll.report, case_id="OTHER"))
        site.settle()
        (letter,) = site.published(DEAD_LETTERS)
        assert letter.reason.endswith(f"to lis. The receiver answered {code}. No patient 48213")
        assert [each.case_id for each in site.receipts("delivered")] == ["OTHER"]
        lis.answer = accept
        site.replay(letter)
        site.settle()

    assert site.receipts("delivered")[-1].attempt > site.receipts("refused")[0].attempt
    assert "No patient 48213" not in "".join(capfd.readouterr())


def test_retention_forgets_what_was_delivered_and_keeps_what_waits(site, cll, ehr):
    with site.sending_to(ehr, LaboratorySystem()):
        site.issue(signed(cll.report))
        wait_until(lambda: site.receipts("delivered"))

    settings = Settings(retention={"results_days": 30})
    remove_expired(
        settings, ready(open_resources("console", settings)), datetime.now(UTC) + timedelta(days=31)
    )

    assert site.rows(select(deliveries.c.channel)) == [("lis",)]


def test_a_later_revision_makes_good_a_refusal_and_is_never_overwritten(site, cll, ehr):
    ehr.refusal = 422, {"issue": [{"diagnostics": "Unknown subject"}]}
    with site.sending_to(ehr):
        site.issue(signed(cll.report))
        site.settle()
        ehr.refusal = None
        site.issue(signed(cll.report, 2, "MCL"))
        site.settle()
        letter, closing = site.published(DEAD_LETTERS)
        site.replay(letter)
        site.settle()

    assert "HTTP 422. Unknown subject" in letter.reason
    assert closing == DeadLetterSuperseded.of(letter.id, closing.at)
    assert ehr.statuses == ["corrected"]
    assert "already has the later revision" in site.receipts("withheld")[0].reason


def test_a_wrong_token_is_tried_again(site, cll, ehr):
    with site.sending_to(ehr, token="expired"):
        site.issue(signed(cll.report))
        assert "401" in wait_until(lambda: site.receipts("failing"))[0].reason
    with site.sending_to(ehr, patient_systems={"HOSP": "urn:oid:2.999.1"}):
        site.settle()

    assert ehr.versions[0]["subject"]["identifier"]["system"] == "urn:oid:2.999.1"
    assert not site.published(DEAD_LETTERS)


def test_a_report_is_never_filed_under_nobody(site, normal, lis, ehr):
    with site.sending_to(lis, ehr):
        site.issue(signed(normal.report, diagnosis="NC"))
        site.settle()

    assert lis.received == ehr.versions == []
    first, second = site.published(DEAD_LETTERS)
    for letter in (first, second):
        assert "names no patient" in letter.reason
        assert letter.topic is None, "a replay could not help"


def test_a_report_whose_page_is_lost_does_not_hold_up_its_case(site, cll, lis):
    site.resources.event_store.put(b"another page")
    with site.sending_to(lis, attach_pdf=True):
        site.issue(signed(cll.report))
        site.settle()

    assert "Its PDF could not be made" in site.published(DEAD_LETTERS)[0].reason


def test_a_change_of_patient_overwrites_nothing_and_asks_for_a_person(site, cll, ehr):
    with site.sending_to(ehr):
        site.issue(signed(cll.report), signed(cll.report, 2, patient=Patient(id="7")))
        site.settle()

    (letter,) = site.published(DEAD_LETTERS)
    assert "under another patient" in letter.reason
    assert len(ehr.resources) == 2


def test_a_refused_cancellation_outlasts_the_next_patients_report(site, cll, lis):
    refuse, accept = answering("AE"), answering("AA")
    lis.answer = lambda sent: (refuse if str(sent.segment("OBR")(25)) == "X" else accept)(sent)
    with site.sending_to(lis):
        other = signed(cll.report, 3, patient=Patient(id="7"))
        site.issue(signed(cll.report), signed(cll.report, 2, None), other)
        site.settle()
        refusal, _reminder = site.published(DEAD_LETTERS)
        lis.answer = accept
        site.replay(refusal)
        site.settle()

    assert [each.revision for each in site.receipts("delivered")] == [2, 4, 3]


def test_preliminary_reports_go_only_if_asked_for_and_never_after_a_signature(site, cll, lis):
    with site.sending_to(lis, preliminary=True):
        fresh = cll.report.model_copy(update={"received_at": datetime.now(UTC)})
        final = signed(fresh)
        late_tube = {"id": "late", "revision": 3, "unsigned_review": final.sign_out}
        site.issue(fresh, final, fresh.model_copy(update=late_tube))
        site.settle()

    assert lis.statuses == ["P", "F"]


def test_a_new_receiver_gets_no_old_reports_and_a_removed_one_leaves_a_letter(site, cll, lis):
    with site.sending_to(FhirServer()):
        site.issue(first := signed(cll.report))
        wait_until(lambda: site.receipts("failing"))
    with site.sending_to(lis):
        yesterday = datetime.now(UTC) - timedelta(days=1)
        site.issue(first, signed(cll.report, case_id="OLD", at=yesterday), signed(cll.report, 2))
        site.settle()

    assert lis.statuses == ["C"]
    (letter,) = site.published(DEAD_LETTERS)
    assert "to ehr. The receiver is no longer configured" in letter.reason


@pytest.mark.parametrize("kind", [LaboratorySystem, FhirServer])
def test_tls_checks_both_certificates(site, cll, tmp_path, kind):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    files = {"ca": tmp_path / "ca.pem", "client_certificate": tmp_path / "client.pem"}
    authority.cert_pem.write_to_path(files["ca"])
    client = authority.issue_cert("hemastream.example")
    client.private_key_and_cert_chain_pem.write_to_path(files["client_certificate"])

    with kind(context).up() as server:
        with site.sending_to(server, client_certificate=files["client_certificate"]):
            site.issue(signed(cll.report))
            wait_until(lambda: site.receipts("failing"))
        assert not server.statuses
        with site.sending_to(server, **files):
            site.settle()

    assert len(server.statuses) == 1


@pytest.mark.parametrize("whom", ["SIM-001", Patient(id="48213", authority="HOSP")])
def test_erasure_empties_the_queue(site, cll, whom):
    with site.sending_to(LaboratorySystem()):
        other = signed(cll.report, case_id="OTHER", patient=Patient(id="7"))
        site.issue(signed(cll.report), other)
        wait_until(lambda: len(site.receipts("waiting")) == 2)

    erase_everywhere(Settings(), whom, "admin")

    assert site.rows(select(deliveries.c.case_key)) == [(other.key,)]
    assert {each.case_id for each in site.published(FLOW_DELIVERIES)} == {"OTHER"}


@pytest.mark.parametrize(
    ("receiver", "fault"),
    [
        ('{"url": "mllp://lis.example"}', "needs a port"),
        ('{"url": "ftp://lis.example"}', "scheme"),
        ('{"url": "http://ehr.example", "token": "secret"}', "in clear"),
        ('{"url": "https://me:secret@ehr.example"}', "no password"),
    ],
)
def test_a_bad_receiver_is_refused_without_quoting_a_secret(monkeypatch, receiver, fault):
    monkeypatch.setenv("HEMASTREAM_REPORTS_RECEIVERS", f'{{"a": {receiver}}}')
    with pytest.raises(InputError, match=fault) as refusal:
        load_settings()
    assert "secret" not in str(refusal.value)


def test_a_variable_adds_the_token_to_a_receiver_in_the_file(monkeypatch, tmp_path):
    (file := tmp_path / "h.toml").write_text('[reports.receivers.ehr]\nurl = "https://ehr.example"')
    monkeypatch.setenv("HEMASTREAM_CONFIG", str(file))
    monkeypatch.setenv("HEMASTREAM_REPORTS_RECEIVERS", '{"ehr": {"token": "secret"}}')

    assert load_settings().reports.receivers["ehr"].token.get_secret_value() == "secret"
