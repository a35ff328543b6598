import socket
import time
from contextlib import suppress
from itertools import pairwise

import hl7
import pytest
from hl7.client import MLLPClient
from hypothesis import given
from hypothesis import strategies as st

from hemastream.runtime.outbox import Outbox
from hemastream_services.lab_intake import mllp
from hemastream_services.lab_intake.mllp_frames import Deframer, framed
from tests.intake.messages import PLATELETS, obr, oru, pid
from tests.support.waiting import wait_until


def connect(port):
    connection = socket.create_connection(("127.0.0.1", port), timeout=30)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def answers(connection, count=1):
    """The code and control id of each acknowledgement, as python-hl7 reads them."""
    received = b""
    with suppress(OSError):
        while received.count(b"\x1c\r") < count and (data := connection.recv(4096)):
            received += data
    parsed = (hl7.parse(frame.strip(b"\x0b").decode()) for frame in received.split(b"\x1c\r")[:-1])
    return [(str(each.segment("MSA")[1]), str(each.segment("MSA")[2])) for each in parsed]


def exchange(connection, message):
    with connection:
        with suppress(OSError):
            connection.sendall(framed(message))
        return answers(connection)


def numbered(number):
    return oru(pid(f"SIM-{number}"), obr(), PLATELETS, control=f"M{number}")


@given(st.lists(st.integers(0, 600), max_size=8))
def test_frames_are_found_wherever_the_stream_is_cut(cuts):
    messages = [numbered(number) for number in range(3)]
    stream, deframer = b"".join(map(framed, messages)), Deframer()
    edges = [0, *sorted(cuts), len(stream) + 600]
    pieces = [stream[start:end] for start, end in pairwise(edges)]
    assert [frame for piece in pieces for frame in deframer.feed(piece)] == messages
    assert not deframer.pending


def test_a_real_client_is_acknowledged_and_its_result_is_already_stored(intake, port):
    with intake.running(mllp_port=port), MLLPClient("127.0.0.1", port) as client:
        answer = hl7.parse(client.send_message(oru()).strip(b"\x0b\x1c\r").decode())
        assert len(intake.results()) == 1
    assert str(answer.segment("MSA")) == "MSA|AA|M1"
    assert [str(answer.segment("MSH")[n]) for n in (3, 5, 9)] == ["HS", "LIS", "ACK^R01"]


def test_split_and_merged_frames_are_each_acknowledged_in_order(intake, port):
    stream = b"".join(framed(numbered(number)) for number in range(5))
    with intake.running(mllp_port=port), connect(port) as connection:
        for piece in (stream[:1], stream[1:40], stream[40:-2], stream[-2:-1], stream[-1:]):
            connection.sendall(piece)
            time.sleep(0.02)
        assert answers(connection, 5) == [("AA", f"M{number}") for number in range(5)]
    assert len(intake.results()) == 5
    assert intake.dead_letters() == []


def test_every_example_message_is_answered(intake, port, outside_data):
    files = sorted((outside_data / "labs" / "messages").glob("*.hl7"))
    with intake.running(mllp_port=port):
        codes = [exchange(connect(port), file.read_bytes())[0][0] for file in files]
    assert codes == ["CA", "AA", "AA", "AA", "CA", "AA", "AR"]


@pytest.mark.parametrize(
    ("message", "answer"),
    [
        (b"not HL7", ("AR", "")),
        (oru(kind="ADT^A01"), ("AR", "M1")),
        (oru(obr(), PLATELETS), ("AE", "M1")),
        (oru(obr(), PLATELETS, accept="AL"), ("CE", "M1")),
    ],
)
def test_a_bad_message_is_refused_and_kept_and_the_next_is_read(intake, port, message, answer):
    with intake.running(mllp_port=port), connect(port) as connection:
        connection.sendall(framed(message) + framed(numbered(2)))
        assert answers(connection, 2) == [answer, ("AA", "M2")]
    assert [letter.payload for letter in intake.dead_letters()] == [message]


def test_nothing_is_acknowledged_that_could_not_be_stored(intake, port, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with intake.running(mllp_port=port):
        with monkeypatch.context() as patch:
            patch.setattr(Outbox, "publish", full_disk)
            assert exchange(connect(port), oru()) == []
        assert exchange(connect(port), oru()) == [("AA", "M1")]


def test_half_a_frame_is_kept_but_never_read(intake, port):
    with intake.running(mllp_port=port):
        with connect(port) as connection:
            connection.sendall(framed(oru())[:-12])
        (letter,) = wait_until(intake.dead_letters)
    assert "middle of a frame" in letter.reason
    assert intake.results() == []


def test_an_endless_frame_is_cut_off(intake, port):
    with intake.running(mllp_port=port), connect(port) as connection:
        with suppress(OSError):
            connection.sendall(b"\x0b" + oru() + b"x" * (mllp.MAX_MESSAGE_BYTES + 2**20))
        (letter,) = wait_until(intake.dead_letters)
    assert "larger than" in letter.reason
    assert intake.results() == []


def test_a_sender_that_is_not_allowed_is_not_heard(intake, port):
    with intake.running(mllp_port=port, mllp_allowed_senders=["192.0.2.0/24"]):
        assert exchange(connect(port), oru()) == []
    assert intake.results() == intake.dead_letters() == []


def test_connections_past_the_limit_are_turned_away(intake, port, monkeypatch):
    with intake.running(mllp_port=port), connect(port) as first:
        first.sendall(framed(oru()))
        assert answers(first) == [("AA", "M1")]
        monkeypatch.setattr(mllp, "MAX_CONNECTIONS", 1)
        assert exchange(connect(port), oru()) == []


def test_tls_can_demand_a_client_certificate(intake, port, authority, certificate, client_tls):
    def secured():
        return client_tls.wrap_socket(connect(port), server_hostname="127.0.0.1")

    trusted = certificate.with_name("authority.pem")
    authority.cert_pem.write_to_path(trusted)
    with intake.running(mllp_port=port, tls_certificate=certificate, mllp_client_ca=trusted):
        assert exchange(connect(port), numbered(1)) == []
        assert exchange(secured(), numbered(2)) == []
        authority.issue_cert("lis.example").configure_cert(client_tls)
        assert exchange(secured(), numbered(3)) == [("AA", "M3")]
    assert [result.patient.id for result in intake.results()] == ["SIM-3"]
