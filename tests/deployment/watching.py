"""Watches an installation with a real Prometheus."""

from contextlib import suppress
from math import isfinite

from tests.deployment.outcome import drained
from tests.deployment.shipped import dashboard_queries
from tests.servers.prometheus import Prometheus
from tests.support.waiting import wait_until


def check_dashboards(site, work):
    targets = [process.address for process in site.processes.values()]
    with Prometheus(targets) as prometheus:
        # A rate needs a sample from before the work.
        wait_until(lambda: prometheus.query("sum(up)") == [len(targets)])
        wait_until(lambda: prometheus.query("count(hemastream_open_cases)"))
        site.drop_files(work.part(0, of=2))
        wait_until(lambda: prometheus.query("hemastream_checked_cases_total"))
        site.drop_files(work.part(1, of=2))
        drained(site, work)

        def unanswered():
            return [q for q in dashboard_queries() if not any(map(isfinite, prometheus.query(q)))]

        with suppress(AssertionError):
            wait_until(lambda: not unanswered(), seconds=30)
        assert unanswered() == []
        wait_until(lambda: prometheus.query("sum(hemastream_reports_total)") == [len(work.cases)])
        assert prometheus.query("sum(hemastream_scores_total)") == [2 * len(work.results)]
        # Not even pending, which shows that the rules and the services agree on their names.
        wait_until(lambda: not prometheus.query('ALERTS{alertname!="Watchdog"}'))
