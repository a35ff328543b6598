"""A console on a data folder of its own, with ways to fill it and to visit it."""

import json
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import cached_property, partial

import httpx
from fastapi.testclient import TestClient
from typer.testing import CliRunner

from hemastream.flow.report import report_case
from hemastream.flow.simulation import simulate_case
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.serving.http import serve_http
from hemastream.runtime.storage.tables import log
from hemastream_schemas.base import Patient
from hemastream_schemas.cases import CaseDiagnosed
from hemastream_schemas.codec import decode
from hemastream_schemas.topics import FLOW_REVIEWS
from hemastream_services.app.catalogue import laboratory_of, open_resources
from hemastream_services.app.settings import Settings
from hemastream_services.cli.main import app
from hemastream_services.console.store import ready
from hemastream_services.console.store.access import audit, users
from hemastream_services.console.store.flow.reviews import Verdict, add_review
from hemastream_services.console.store.sink import store
from hemastream_services.console.web.app import create_app
from hemastream_services.console.web.context import Console, csrf_token
from hemastream_services.report_composer.revisions import Composer
from tests.servers.server import free_port
from tests.support.waiting import wait_until

EVENTS = 3_000
MIX = {"normal": 1, "CLL": 1}
PHONE = {"width": 360, "height": 740}
PASSWORD = "a long enough password"


class Site:
    def __init__(self, data_dir, **settings):
        self.settings = Settings(data_dir=data_dir, **settings)
        self.resources = ready(open_resources("console", self.settings))
        self.database = self.resources.database
        self.console = Console(self.settings.console, self.resources, laboratory_of(self.settings))
        self.composer_states = {}

    @cached_property
    def app(self):
        return create_app(self.console)

    def store(self, *messages):
        with self.database.write() as connection:
            store(connection, messages)

    def review(self, report, by="haematologist", **verdict):
        """Reviews the report, and returns the revision that holds the review."""
        verdict = Verdict(**{"revision": report.revision} | verdict)
        add_review(self.resources.outbox, report.key, verdict, by)
        return self.compose()[-1]

    def repeat(self, report):
        """The case is diagnosed again, as after a repeated tube. Returns the new revision."""
        fields = {name: value for name, value in report if name != "kind"}
        later = {"id": f"{report.id} again", "revision": report.revision + 1}
        return self.compose(CaseDiagnosed(**fields | later))[0]

    def compose(self, *messages):
        """Does report-composer's work on these messages, then on the reviews that wait."""
        composer, reports = Composer(self.settings.reports, self.resources), []
        for message in (*messages, *self.published(FLOW_REVIEWS)):
            outcome = composer.handle(message, self.composer_states.get(message.key))
            if outcome.state:
                self.composer_states[message.key] = outcome.state
            reports += outcome.messages
        self.store(*reports)
        return reports

    def read(self, reader, *arguments):
        with self.database.read() as connection:
            found = reader(connection, *arguments)
            return list(found) if hasattr(found, "__next__") else found

    def write(self, writer, *arguments):
        with self.database.write() as connection:
            return writer(connection, *arguments)

    def audited(self, subject):
        return [(row["actor"], row["action"]) for row in self.read(audit.entries, [subject], 100)]

    def published(self, topic):
        with self.database.read() as connection:
            rows = connection.execute(log.select().where(log.c.topic == topic.name))
            return [decode(topic, row.value) for row in rows]

    def add_user(self, name, role, password=None):
        password_hash = password and users.hash_password(password)
        return self.write(users.add_user, name, role, password_hash, "test")

    def secret(self, role, kind):
        """Of a user who is named after their role."""
        known = {user.name: user for user, _ in self.read(users.list_users)}
        user = known.get(role) or self.add_user(role, role)
        return self.write(users.issue, user, kind, timedelta(hours=1))

    def client(self, role=None, **options):
        """With a role, it holds that role's API token."""
        headers = {"authorization": f"Bearer {self.secret(role, 'token')}"} if role else {}
        options = {"base_url": self.settings.console.url, "follow_redirects": False} | options
        return TestClient(self.app, headers=headers, **options)

    def session(self, role):
        """A client with a session's cookie, and the session's CSRF token."""
        client, secret = self.client(), self.secret(role, "session")
        client.cookies.set(self.console.cookie_name, secret)
        return client, csrf_token(secret)

    def use(self, model):
        models = self.resources.models
        models.use(models.add(model, "flow", "simulated"))

    def scored_case(self, model, case_id, diagnosis="CLL", seed=100, patient=None, **options):
        tubes = simulate_case(diagnosis, seed, **{"events": EVENTS} | options)
        return self.reported(model, tubes, case_id, patient)

    def reported(self, model, tubes, case_id, patient=None):
        """A real report, with its page and events in the event store."""
        composed = report_case(model, tubes, case_id, patient and Patient(id=patient))
        put = self.resources.event_store.put
        put(composed.page.encode())
        described = {tube.description.model_dump_json(): tube for tube in tubes}
        sources = (described[tube.description.model_dump_json()] for tube in composed.report.tubes)
        stored = tuple(
            tube.model_copy(update={"chunks": (put(source.events.astype("<f4").tobytes()),)})
            for tube, source in zip(composed.report.tubes, sources, strict=True)
        )
        report = composed.report.model_copy(update={"tubes": stored})
        self.store(report)
        return report

    @contextmanager
    def serving(self, port=None):
        """Another instance of the web server on the same database. Yields its address."""
        port, console = port or free_port(), replace(self.console)
        web = Loop("web")
        serve = partial(serve_http, app=create_app(console), host="127.0.0.1", port=port)
        threads = [web.start(serve), Loop("changes", web.stopping).start(console.watch.run)]
        url = f"http://127.0.0.1:{port}"
        try:
            wait_until(lambda: answers(url))
            yield url
        finally:
            web.stopping.set()
            for thread in threads:
                thread.join()


def answers(url):
    try:
        return httpx.get(f"{url}/healthz", trust_env=False).is_success
    except httpx.TransportError:
        return False


def run(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


def listed(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").stdout.splitlines()]
