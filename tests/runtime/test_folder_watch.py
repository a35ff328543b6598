import errno
import os
import time
from pathlib import Path

import pytest

from hemastream.errors import InputError
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.stages import bulk
from hemastream.runtime.watching import scan
from hemastream.runtime.watching.folder_watch import FolderWatch
from hemastream.runtime.watching.scan import FolderScan, Version
from hemastream_schemas.codec import encode
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_services.lab_intake.files.folder import complete_part
from tests.runtime.toy import Toy, result
from tests.support.waiting import wait_until


def read(path, content, now):
    if not content.endswith(b"."):
        raise InputError("The full stop is missing.")
    return [result(content.decode())]


class Watcher:
    def __init__(self, tmp_path):
        self.folder = tmp_path / "inbox"
        self.folder.mkdir()
        self.outbox = Toy(f"sqlite:///{tmp_path / 'toy.db'}", None).outbox
        self.sent = []
        self.outbox.listeners.append(lambda batch: self.sent.extend(e.message for e in batch))

    def start(self, patience_seconds=60, read=read, quiet_seconds=0.01, **options):
        self.loop = Loop("watch")
        watch = FolderWatch(
            self.folder, self.outbox, read, 100, quiet_seconds, patience_seconds, **options
        )
        self.thread = self.loop.start(watch.run)

    def stop(self):
        self.loop.stopping.set()
        self.thread.join()

    def drop_and_wait(self, text):
        (self.folder / f"z {text}").write_text(text)
        wait_until(lambda: f"P-{text}" in self.ids())

    def ids(self):
        return [message.id for message in self.sent]


@pytest.fixture
def watcher(tmp_path):
    watcher = Watcher(tmp_path)
    yield watcher
    watcher.stop()


def test_a_file_is_read_once_whatever_its_name_and_is_left_untouched(watcher):
    watcher.start()
    watcher.drop_and_wait("one.")
    watcher.stop()
    (watcher.folder / "day 2").mkdir()
    (watcher.folder / "day 2" / "copy").write_text("one.")
    (watcher.folder / "upload.part").write_text("unfinished.")
    watcher.start()
    watcher.drop_and_wait("two.")

    assert watcher.ids() == ["P-one.", "P-two."]
    assert (watcher.folder / "z one.").read_text() == "one."


def test_a_half_written_file_waits_until_it_is_whole(watcher):
    watcher.start()
    (watcher.folder / "slow").write_text("half")
    watcher.drop_and_wait("other.")
    (watcher.folder / "slow").write_text("half and half.")

    assert wait_until(lambda: watcher.ids()[1:]) == ["P-half and half."]


def test_files_that_stay_bad_become_dead_letters(watcher):
    (watcher.folder / "cut").write_text("cut")
    (watcher.folder / "huge").write_text("." * 101)
    watcher.start(patience_seconds=0.05)

    wait_until(lambda: len(watcher.sent) == 2)
    letters = {each.source: each for each in watcher.sent if isinstance(each, DeadLetter)}
    assert (letters["cut"].payload, letters["cut"].reason) == (b"cut", "The full stop is missing.")
    assert "limit is 100" in letters["huge"].reason


def test_a_share_that_drops_out_is_reported_and_nothing_is_read_twice(watcher, tmp_path):
    watcher.start()
    watcher.drop_and_wait("one.")
    watcher.folder.rename(tmp_path / "away")
    assert wait_until(lambda: watcher.loop.problem)
    (tmp_path / "away").rename(watcher.folder)
    watcher.drop_and_wait("two.")

    assert watcher.ids() == ["P-one.", "P-two."]


def test_a_locked_file_holds_up_no_other_and_is_read_once_released(watcher, monkeypatch):
    read_bytes, locks = Path.read_bytes, {"locked"}

    def read_unless_locked(path):
        if path.name in locks:
            raise OSError(errno.EBUSY, "Device or resource busy")
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", read_unless_locked)
    (watcher.folder / "locked").write_text("late.")
    watcher.start(patience_seconds=0.05)
    watcher.drop_and_wait("other.")
    [letter] = wait_until(lambda: [each for each in watcher.sent if isinstance(each, DeadLetter)])
    locks.clear()

    assert "busy" in letter.reason
    assert wait_until(lambda: "P-late." in watcher.ids())


def test_odd_names_and_links_hold_up_nothing(watcher, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "linked").write_text("linked.")
    (watcher.folder / "link").symlink_to(tmp_path / "elsewhere")
    (watcher.folder / "circle").symlink_to(watcher.folder)
    (watcher.folder / "knot").symlink_to(watcher.folder / "knot")
    (watcher.folder / os.fsdecode(b"\xe9chantillon")).write_text("cut")
    watcher.start(patience_seconds=0.05)

    wait_until(lambda: any(isinstance(each, DeadLetter) for each in watcher.sent))
    assert watcher.ids().count("P-linked.") == 1
    assert "cannot be read" in watcher.loop.problem


def test_todays_files_go_before_an_archive_which_is_read_only_as_it_is_consumed(
    watcher, monkeypatch
):
    monkeypatch.setattr(scan, "LIVE_FILES", 2)
    hours_old = {f"old{n}.": 1000 - n for n in range(8)} | {"early.": 3, "noon.": 2, "late.": 1}
    for name, hours in hours_old.items():
        (watcher.folder / name).write_text(name)
        os.utime(watcher.folder / name, (0, time.time() - 3600 * hours))
    watcher.start(max_backlog=5)
    wait_until(lambda: bulk.held(watcher.outbox) == 5)
    watcher.drop_and_wait("new.")

    assert watcher.ids() == ["P-noon.", "P-late.", "P-new."]
    assert bulk.held(watcher.outbox) == 5
    released = []
    watcher.outbox.listeners.append(released.extend)
    wait_until(lambda: not bulk.release(watcher.outbox, 5) and len(released) == 9)
    expected = ["early.", *(f"old{n}." for n in range(8))]
    assert [each.value for each in released] == [encode(result(name)) for name in expected]


def test_an_archive_of_large_files_stays_in_its_folder_until_there_is_room(watcher, monkeypatch):
    monkeypatch.setattr(scan, "LIVE_FILES", 2)
    for n in range(5):
        (watcher.folder / f"old{n}").write_text(f"old{n}.")
        os.utime(watcher.folder / f"old{n}", (0, n))
    room = bulk.Room()
    watcher.start(room=room)
    wait_until(lambda: room.wanted)
    watcher.drop_and_wait("new.")

    room.messages = 2
    wait_until(lambda: room.messages == 0)
    watcher.drop_and_wait("newer.")
    assert watcher.ids() == ["P-new.", "P-old0.", "P-old1.", "P-newer."]
    assert bulk.held(watcher.outbox) == 0

    room.messages = 10
    wait_until(lambda: not room.wanted)
    assert watcher.ids()[4:] == ["P-old2.", "P-old3.", "P-old4."]


def test_the_finished_rows_of_a_file_that_is_never_quiet_are_read_once_each(watcher, monkeypatch):
    file, versions = watcher.folder / "log", FolderScan.versions
    rows = iter(b"%d\n%d" % (n - 1, n) for n in range(1, 10))

    def append_before_each_scan(scan):
        with file.open("ab") as log:
            log.write(next(rows, b"") if watcher.sent else b"")
        os.utime(file, ns=(0, time.time_ns()))
        return versions(scan)

    def read_rows(path, content, now):
        return [result(row) for row in content.decode().split()]

    file.write_text("first\n0")
    monkeypatch.setattr(FolderScan, "versions", append_before_each_scan)
    monkeypatch.setattr(Version, "is_current", lambda _: False)  # However slow the machine.
    watcher.start(read=read_rows, complete_part=complete_part)

    wait_until(lambda: "P-88" in watcher.ids())
    assert watcher.ids() == ["P-first", *(f"P-{n}{n}" for n in range(9))]


def test_a_message_or_line_that_may_go_on_is_not_complete():
    message = b"MSH|^~\\&|LIS\rOBX|1\r"
    assert complete_part(message * 3) == message * 2
    assert complete_part("a,b\r\n1,23".encode("utf-16")) == "a,b\r\n".encode("utf-16")
    assert complete_part(b"a,b") == complete_part(b'{"resourceType":\n') == b""


def test_a_replayed_file_is_read_although_its_content_is_known_but_only_once(watcher):
    watcher.start()
    watcher.drop_and_wait("one.")
    (watcher.folder / "a.replayed").write_text("one.")
    wait_until(lambda: len(watcher.ids()) == 2)
    watcher.stop()
    (watcher.folder / "a.replayed").rename(watcher.folder / "b.replayed")
    watcher.start()
    watcher.drop_and_wait("two.")

    assert watcher.ids() == ["P-one.", "P-one.", "P-two."]
