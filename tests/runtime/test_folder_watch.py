import pytest

from hemastream.errors import InputError
from hemastream.runtime.folder_watch import FolderWatch
from hemastream.runtime.loops import Loop
from hemastream_schemas.dead_letters import DeadLetter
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

    def start(self, patience_seconds=60):
        self.loop = Loop("watch")
        watch = FolderWatch(self.folder, self.outbox, read, 100, 0.01, patience_seconds)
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
