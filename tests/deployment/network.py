"""Puts proxies between each service and its servers, so that it can be cut off from either."""

from contextlib import contextmanager
from typing import Literal, NamedTuple

from hemastream_services.app.catalogue import SERVICES
from tests.servers.proxy import Proxy
from tests.servers.server import HOST


class CutOff(NamedTuple):
    service: str
    server: Literal["brokers", "database"]
    manner: Literal["drop", "hold"]


class Network:
    """Only a service's first instance is behind it."""

    def __init__(self, cluster, postgres):
        self._cluster = cluster
        self._to_database = {name: Proxy(postgres.port) for name in SERVICES}

    def settings_of(self, service, database_url):
        proxy = self._to_database[service]
        return {
            "KAFKA_BROKERS": ",".join(each.address for each in self._cluster.proxies_of(service)),
            "DATABASE_URL": database_url.replace(f"{HOST}:{proxy.server_port}", proxy.address),
        }

    @contextmanager
    def broken(self, *cut_offs):
        proxies = [(proxy, each.manner) for each in cut_offs for proxy in self._proxies(each)]
        for proxy, manner in proxies:
            getattr(proxy, manner)()
        try:
            yield
        finally:
            for proxy, _ in proxies:
                proxy.mend()

    def close(self):
        for proxy in self._to_database.values():
            proxy.close()

    def _proxies(self, cut_off):
        if cut_off.server == "database":
            return [self._to_database[cut_off.service]]
        return self._cluster.proxies_of(cut_off.service)
