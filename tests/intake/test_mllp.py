import re
import socket
import time
from contextlib import ExitStack, suppress
from itertools import pairwise

import hl7
import pytest
from hl7.client import MLLPClient
from hypothesis import given
from hypothesis import strategies as st

from hemastream.runtime.storage.outbox import Outbox
from hemastream_services.common.mllp import Deframer, framed
from hemastream_services.lab_intake.mllp import server as mllp
from hemastream_services.lab_intake.mllp.frames import store_frames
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


def test_every_example_message_is_answered_as_it_asks(intake, outside_data):
    files = sorted((outside_data / "labs" / "messages").glob("*.hl7"))
    replies = [store_frames(intake.publisher(), [file.read_bytes()], True) for file in files]
    codes = ["".join(re.findall(r"MSA\|(..)", reply.decode())) for reply in replies]
    assert codes == ["CA", "AA", "AA", "", "CA", "AA", "AR"]


@pytest.mark.parametrize(
    ("message", "answer"),
    [
        (b"not HL7", ("AR", "")),
        (oru(kind="ORF^R04"), ("AR", "M1")),
        (oru(obr(""), PLATELETS), ("AE", "M1")),
        (oru(obr(""), PLATELETS, accept="AL"), ("CE", "M1")),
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
            patch.setattr(Outbox, "transaction", full_disk)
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


def test_idle_connections_never_keep_a_sender_out_and_the_longest_idle_goes(intake, port):
    with intake.running(mllp_port=port), ExitStack() as stack:
        oldest, *idle = [stack.enter_context(connect(port)) for _ in range(mllp.MAX_CONNECTIONS)]
        for connection in (idle[-1], oldest):
            connection.sendall(framed(numbered(1)))
            assert answers(connection) == [("AA", "M1")]
        assert exchange(connect(port), numbered(2)) == [("AA", "M2")]
        assert idle[0].recv(1) == b""
        assert exchange(oldest, numbered(3)) == [("AA", "M3")]


@pytest.mark.parametrize(
    ("asked", "if_stored", "if_faulty"),
    [
        ("|", ["AA"], ["AE"]),
        ("AL|AL", ["CA", "AA"], ["CE"]),
        ("AL|NE", ["CA"], ["CE"]),
        ("AL|ER", ["CA"], ["CE"]),
        ("NE|AL", ["AA"], ["AE"]),
        ("NE|NE", [], []),
        ("ER|ER", [], ["CE"]),
        ("SU|AL", ["CA", "AA"], ["AE"]),
        ("NE|SU", ["AA"], []),
        ("AL|", ["CA"], ["CE"]),
        ("NE|", ["AA"], ["AE"]),
        ("|NE", ["CA"], ["CE"]),
    ],
)
def test_a_message_gets_the_answers_that_its_header_asks_for(intake, asked, if_stored, if_faulty):
    publisher = intake.publisher()
    for segments, expected in (((), if_stored), ((obr(""), PLATELETS), if_faulty)):
        reply = store_frames(publisher, [oru(*segments, accept=asked)], enhanced=True)
        assert re.findall(r"MSA\|(..)", reply.decode()) == expected
    assert len(intake.results()) == len(intake.dead_letters()) == 1


@pytest.mark.parametrize("asked", ["AL|AL", "NE|NE"])
def test_without_commit_acks_every_message_gets_one_answer(intake, asked):
    reply = store_frames(intake.publisher(), [oru(accept=asked)], enhanced=False)
    assert re.findall(r"MSA\|(..)", reply.decode()) == ["AA"]


def test_an_acknowledgement_is_not_answered(intake):
    assert store_frames(intake.publisher(), [oru("MSA|CA|1", kind="ACK^R01")], enhanced=True) == b""
    assert intake.dead_letters() == []


def test_a_message_without_results_is_accepted_and_leaves_no_dead_letter(intake, port):
    with intake.running(mllp_port=port):
        assert exchange(connect(port), oru(pid(), kind="ADT^A01")) == [("AA", "M1")]
    assert intake.results() == intake.dead_letters() == []


@pytest.mark.parametrize("headers", [("FHS", "BHS"), ("BHS",)])
def test_a_batch_is_answered_by_a_batch_and_a_bad_message_spares_the_others(intake, port, headers):
    opening = "".join(f"{name}|^~\\&|LIS|LAB|||||||{name}-7\r" for name in headers).encode()
    faulty = oru(obr(""), PLATELETS, control="M2")
    batch = opening + numbered(1) + faulty + numbered(3) + b"BTS|3\r"
    with intake.running(mllp_port=port), MLLPClient("127.0.0.1", port) as client:
        reply = client.send(framed(batch)).strip(b"\x0b\x1c\r").decode()
    (answer,) = hl7.parse_file(reply)
    assert [str(each.segment("MSA"))[:9] for each in answer] == [
        "MSA|AA|M1",
        "MSA|AE|M2",
        "MSA|AA|M3",
    ]
    assert (str(answer.header[12]), str(answer.trailer)) == ("BHS-7", "BTS|3")
    assert [result.patient.id for result in intake.results()] == ["SIM-1", "SIM-3"]
    assert [letter.payload for letter in intake.dead_letters()] == [faulty]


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
