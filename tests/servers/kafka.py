"""One Apache Kafka broker, run from the jars that pom.xml names.

`python -m tests.servers.kafka` runs one on 127.0.0.1:9092 until it is interrupted.
"""

import argparse
import contextlib
import secrets
import signal
import subprocess
import uuid
from pathlib import Path

import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from tests.servers.maven import jars_of
from tests.servers.server import HOST, Server, free_port, program

POM = Path(__file__).with_name("pom.xml")
# A quick start matters more here than peak speed.
JVM_OPTIONS = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]

# Size limits stay at Kafka's defaults, since the product promises to work within them.
EVERY_BROKER = """
process.roles=broker,controller
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAIN
log.dirs={folder}/data
log.cleaner.dedupe.buffer.size=4194304
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
"""
LONE_BROKER = """
node.id=1
controller.quorum.voters=1@{host}:{controller_port}
listeners=PLAIN://{address},SECURE://{secure_address},CONTROLLER://{host}:{controller_port}
advertised.listeners=PLAIN://{address},SECURE://{secure_address}
listener.security.protocol.map=PLAIN:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT
sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512
listener.name.secure.scram-sha-256.sasl.jaas.config={login_module} required;
listener.name.secure.scram-sha-512.sasl.jaas.config={login_module} required;
ssl.keystore.type=PEM
ssl.keystore.location={folder}/broker.pem
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
"""


def fetch():
    return jars_of(POM, "kafka")


def new_cluster_id():
    return uuid.uuid4().hex[:22]


class Broker(Server):
    def __init__(self, port=None, parent=None):
        self._java = [program("java"), *JVM_OPTIONS, "-cp", f"{fetch()}/*"]
        super().__init__(port, parent)
        self.address = f"{HOST}:{self.port}"
        self._properties = self.folder / "server.properties"

    def command(self):
        return [*self._java, "kafka.Kafka", self._properties]

    def ready(self):
        return "Kafka Server started" in self.log

    def configure(self, properties):
        self._properties.write_text(EVERY_BROKER.format(folder=self.folder) + properties)

    def format_storage(self, cluster_id, *options):
        tool = ["kafka.tools.StorageTool", "format", "--config", self._properties]
        formatted = subprocess.run(
            [*self._java, *tool, "--cluster-id", cluster_id, *options],
            capture_output=True,
            text=True,
        )
        assert formatted.returncode == 0, formatted.stderr


class Kafka(Broker):
    """Plain text at `address`; TLS with SCRAM-SHA-256 or -512 at `secure_address`."""

    username = "hemastream"

    def __init__(self, port=None, parent=None):
        super().__init__(port, parent)
        self.secure_address = f"{HOST}:{free_port()}"
        self.password = secrets.token_hex(16)
        self.ca_file = self.folder / "ca.pem"
        self._issue_certificate()
        self.configure(
            LONE_BROKER.format(
                host=HOST,
                address=self.address,
                secure_address=self.secure_address,
                controller_port=free_port(),
                folder=self.folder,
                login_module="org.apache.kafka.common.security.scram.ScramLoginModule",
            )
        )
        user = f"[name={self.username},password={self.password}]"
        self.format_storage(
            new_cluster_id(),
            *("--add-scram", f"SCRAM-SHA-256={user}", "--add-scram", f"SCRAM-SHA-512={user}"),
        )

    def _issue_certificate(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        certificate = authority.issue_cert(HOST)
        key = load_pem_private_key(certificate.private_key_pem.bytes(), password=None)
        # Java reads a PEM key in the PKCS #8 form only.
        pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (self.folder / "broker.pem").write_bytes(pkcs8 + certificate.cert_chain_pems[0].bytes())


def main():
    parser = argparse.ArgumentParser(description="Run a throwaway Kafka broker.")
    parser.add_argument("--fetch", action="store_true", help="only resolve the broker's jars")
    if parser.parse_args().fetch:
        print(fetch())
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), Kafka(port=9092) as broker:
        print(f"Kafka is on {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
        broker.process.wait()


if __name__ == "__main__":
    main()
