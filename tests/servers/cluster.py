"""Three Kafka brokers that replicate each other, and a proxied way in for each named client."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from hemastream.errors import UnavailableError
from hemastream.runtime.kafka.broker.connection import connected
from hemastream.runtime.kafka.broker.settings import KafkaSettings
from tests.servers.kafka import Broker, new_cluster_id
from tests.servers.proxy import Proxy
from tests.servers.server import HOST, free_port
from tests.support.waiting import wait_until

BROKERS = 3
OFFSETS_TOPIC = "__consumer_offsets"

# Timeouts stay at Kafka's defaults. One broker coordinates all groups, as offsets have one
# partition.
PROPERTIES = """
node.id={number}
controller.quorum.voters={voters}
listeners={listeners},CONTROLLER://{controller}
advertised.listeners={advertised}
listener.security.protocol.map={protocols},CONTROLLER:PLAINTEXT
num.network.threads=1
offsets.topic.replication.factor=3
min.insync.replicas=2
auto.create.topics.enable=false
"""


class Node(Broker):
    """A broker tells a client to come back by the listener that it came in by, so each has one."""

    def __init__(self, number, controllers, clients):
        super().__init__()
        self.number = number
        self.proxies = {client: Proxy(free_port()) for client in clients}
        listeners, advertised = {"PLAIN": self.address}, {"PLAIN": self.address}
        for index, proxy in enumerate(self.proxies.values()):
            listeners[f"PROXIED{index}"] = f"{HOST}:{proxy.server_port}"
            advertised[f"PROXIED{index}"] = proxy.address
        self.configure(
            PROPERTIES.format(
                number=number,
                voters=",".join(f"{each}@{address}" for each, address in enumerate(controllers)),
                controller=controllers[number],
                listeners=_listed(listeners),
                advertised=_listed(advertised),
                protocols=",".join(f"{name}:PLAINTEXT" for name in listeners),
            )
        )


class Cluster:
    def __init__(self, clients=()):
        controllers = [f"{HOST}:{free_port()}" for _ in range(BROKERS)]
        self.nodes = [Node(number, controllers, clients) for number in range(BROKERS)]
        self.address = ",".join(node.address for node in self.nodes)

    def proxies_of(self, client):
        return [node.proxies[client] for node in self.nodes]

    def leader_of(self, topic):
        """The broker that leads its first partition."""
        return self.nodes[wait_until(self._partitions)[topic, 0]["leader"]]

    def coordinator(self):
        return self.leader_of(OFFSETS_TOPIC)

    def has_replaced(self, node):
        """Whether other brokers now lead every partition."""
        leaders = {each["leader"] for each in self._partitions().values()}
        return bool(leaders) and not leaders & {node.number, -1}

    def is_in_sync(self):
        return {len(each["isr"]) for each in self._partitions().values()} == {BROKERS}

    def start(self):
        """Together, since none is ready until a majority is."""
        self._on_each(Node.start)

    def kill(self):
        self._on_each(Node.kill)

    def _on_each(self, action):
        with ThreadPoolExecutor(BROKERS) as pool:
            list(pool.map(action, self.nodes))

    def _partitions(self):
        """By topic and number. Empty if the brokers do not answer."""

        async def describe():
            running = ",".join(node.address for node in self.nodes if node.running)
            async with connected(AIOKafkaAdminClient, KafkaSettings(brokers=running)) as admin:
                return await admin.describe_topics()

        with suppress(UnavailableError, KafkaError):
            topics = asyncio.run(describe())
            return {(t["topic"], p["partition"]): p for t in topics for p in t["partitions"]}
        return {}

    def __enter__(self):
        cluster_id = new_cluster_id()
        try:
            self._on_each(lambda node: node.format_storage(cluster_id))
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        for node in self.nodes:
            shutil.rmtree(node.folder)
            for proxy in node.proxies.values():
                proxy.close()


def _listed(addresses):
    return ",".join(f"{name}://{address}" for name, address in addresses.items())
