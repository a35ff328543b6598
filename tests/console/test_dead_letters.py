"""A dead letter is open exactly while somebody has to act on it."""

from contextlib import contextmanager
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from hemastream.errors import InputError
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.watching.folder_watch import FolderWatch
from hemastream.runtime.watching.letters import Fingerprint
from hemastream_schemas.dead_letters import DeadLetter, DeadLetterSuperseded
from hemastream_schemas.topics import DEAD_LETTERS, LAB_SCORES
from hemastream_services.console.store import dead_letters
from hemastream_services.console.store.access import users
from hemastream_services.console.store.replay import obstacle, replay
from tests.console.messages import NOW, letter, score
from tests.support.waiting import wait_until

BAD = b"id,WBC\nA,1.9\nB,low\n"


@pytest.fixture
def file(site):
    site.console.laboratory.inbox.mkdir(parents=True, exist_ok=True)
    path = site.console.laboratory.inbox / "day.csv"
    path.write_bytes(BAD)
    return path


@contextmanager
def watching(site, refused=b"low"):
    """Yields the contents that have been tried."""
    tried, loop = [], Loop("folder")

    def read(path, content, now):
        tried.append(content)
        if refused in content:
            raise InputError("That is not a number.")
        return []

    watch = FolderWatch(site.console.laboratory.inbox, site.resources.outbox, read, 99, 0.01, 0.01)
    thread = loop.start(watch.run)
    try:
        yield tried
    finally:
        loop.stopping.set()
        thread.join()


def statuses(site):
    site.store(*site.published(DEAD_LETTERS))
    return [each.status for each in site.read(dead_letters.list_letters)]


def test_a_letter_closes_when_its_file_is_corrected(site, file):
    with watching(site):
        wait_until(lambda: statuses(site) == ["open"])
        file.write_bytes(BAD.replace(b"low", b"0.4"))
        wait_until(lambda: statuses(site) != ["open"])
    assert statuses(site) == ["superseded"]


def test_a_letter_closes_when_other_settings_can_read_its_file(site, file):
    with watching(site):
        wait_until(lambda: statuses(site))
    with watching(site, refused=b"nothing") as tried:
        wait_until(lambda: tried)
    assert statuses(site) == ["superseded"]


def test_an_overwritten_file_keeps_its_letter_open_and_is_not_replayed(site, file):
    with watching(site) as tried:
        wait_until(lambda: statuses(site))
        (refused,) = site.read(dead_letters.list_letters)
        assert site.read(obstacle, refused, file.parent) == ""
        file.write_bytes(other := b"id,WBC\nC,7\nD,8\n")
        wait_until(lambda: other in tried)
    assert statuses(site) == ["open"]
    with pytest.raises(InputError, match="has changed since"):
        replay(site.resources.outbox, refused, file.parent, "admin")


def test_a_dismissed_letter_stays_closed_after_a_restart(site, file):
    with watching(site):
        wait_until(lambda: statuses(site))
    site.write(dead_letters.close, *site.read(dead_letters.list_letters), "dismissed", "admin")
    with watching(site) as tried:
        wait_until(lambda: len(tried) == 2)
    assert statuses(site) == ["dismissed"]


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        (b"FCS3.0 ha", b"FCS3.0 half and half", True),
        (b"id,Lk\nA,2\n", b"id,WBC\r\nA,2\r\n", True),
        (b"id,WBC\nA,low\n", b"id,WBC\nB,2\n", False),
        (b'{"id": "A"}', b'{"id": "B"}', False),
        (b"Export\nid,WBC\nA,low\n\n", b"Export\nid,WBC\nB,2\n\n", False),
        (BAD, b"id,WBC\nA,1.9\n", False),
    ],
)
def test_a_correction_is_told_from_another_file_of_the_same_name(before, after, same):
    assert Fingerprint.of(before).is_continued_by(after) == same


def test_a_later_failure_is_not_superseded(site):
    failed = letter(score())
    site.store(failed, DeadLetterSuperseded.of(failed.id, NOW - timedelta(seconds=1)))
    assert statuses(site) == ["open"]


def test_a_repeated_request_replays_once(site):
    site.store(failed := letter(score()))
    for action in ("replay", "replay", "dismiss"):
        site.client("admin").post(f"/dead-letters/{failed.id}/{action}")
    assert (site.published(LAB_SCORES), statuses(site)) == ([score()], ["replayed"])


def test_two_clicks_close_one_letter_and_no_futile_replay_is_offered(site, browser):
    facts = {"stage": "cytometer-export", "reason": "It is cut short.", "failed_at": NOW}
    site.store(*(DeadLetter.of(b"FCS", source=f"{name}.fcs", **facts) for name in "abc"))
    with site.serving() as url, browser.new_page(viewport={"width": 360, "height": 740}) as page:
        page.goto(users.login_link(site.database, url, "demo", "admin"))
        page.goto(f"{url}/status#dead-letters")
        page.get_by_text("What to do").first.click()
        expect(page.get_by_role("button", name="Replay")).to_have_count(0)
        dismiss = page.get_by_role("button", name="Dismiss")
        dismiss.scroll_into_view_if_needed()
        box = dismiss.bounding_box()
        with page.expect_navigation():
            page.mouse.click(box["x"] + 9, box["y"] + 9)
        expect(page.get_by_text("Dead letters: 2 open")).to_be_visible()
        expect(dismiss).to_have_count(0)
        page.mouse.click(box["x"] + 9, box["y"] + 9)
    assert sorted(statuses(site)) == ["dismissed", "open", "open"]
