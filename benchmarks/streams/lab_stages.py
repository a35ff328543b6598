"""Our scoring and alerting functions without a runner, for the peer and to know what must page."""

from itertools import chain

from hemastream.model_store import ModelStore
from hemastream_schemas.alerts import Notification
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.aipal_scorer.service import Scorer
from hemastream_services.aipal_scorer.settings import ScoringSettings
from hemastream_services.alert_feed.alerts.lifecycle import Lifecycle
from hemastream_services.alert_feed.alerts.stage import AlertFeed
from hemastream_services.alert_feed.policy import Policy
from hemastream_services.alert_feed.settings import AlertSettings

BATCH = 250


def scorer(folder):
    return Scorer(ScoringSettings(), ModelStore(folder / "models"))


def alert_feed(webhook_url="http://127.0.0.1"):
    settings = AlertSettings(
        webhook_url=webhook_url, webhook_secret="for-benchmarks", include_patient_details=True
    )
    return AlertFeed(Lifecycle(Policy(settings)))


def expected_pages(results, folder):
    """The action that each patient is paged with, for results that are each of a new patient."""
    scoring, feed, work = scorer(folder), alert_feed(), [(result, None) for result in results]
    batches = (scoring.handle_many(work[at : at + BATCH]) for at in range(0, len(work), BATCH))
    scores = _sent(chain.from_iterable(batches), AdmissionScored)
    pages = _sent((feed.handle(score, None) for score in scores), Notification)
    return {page.patient.id: page.action for page in pages}


def _sent(outcomes, kind):
    return (sent for outcome in outcomes for sent in outcome.messages if isinstance(sent, kind))
