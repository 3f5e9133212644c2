"""The phone, against a real ntfy server."""

import logging
import re
import time

import pytest

from loopdeck.model.inbox import Card
from loopdeck.model.reading import Option, Role
from loopdeck.phone import buttons, link
from loopdeck.store import settings
from loopdeck.store.paths import DeckPaths
from tests.harness import deck_at, running_deck
from tests.real.ntfy import NtfyServer
from tests.runner.loops import add_task, configure, running, write_charter
from tests.support import eventually, loopdeck, make_repo, wait_until

TOPIC = "loopdeck-0f3a9c1e5b7d2468ace013579bdf8642"


@pytest.fixture
def ntfy(cut_off, tmp_path, monkeypatch):
    monkeypatch.setattr(link, "GATHER_S", 0.01)
    monkeypatch.setattr(link, "FIRST_RETRY_S", 0.05)
    server = NtfyServer(tmp_path)
    server.start()
    yield server
    server.close()


def set_up(ntfy, home, after_seconds=0):
    configure(home, f"[phone]\nurl = '{ntfy.url}/{TOPIC}'\nanswers = true\nafter_seconds = {after_seconds}\n")
    return f"{ntfy.url}/{TOPIC}"


class Asker:
    """Posts questions to a deck's inbox, and keeps the answers that come back."""

    def __init__(self, deck):
        self.inbox, self.answers = deck._services.inbox, []
        self.inbox.handle("test", self._hear)

    async def _hear(self, item, choice):
        self.answers.append((item.card.text, item.card.options[choice.options[0]].label))

    def ask(self, text):
        options = (Option("Cents"), Option("Euros"), Option("In your own words", Role.TEXT))
        self.inbox.post("test:question", Card("question", "", "Rounding", text, options))


def test_a_real_permission_is_approved_by_its_button_and_the_same_request_again_is_refused(rig, repo, home, ntfy):
    touch = [{"tools": [["Bash", {"command": "touch approved.txt"}]]}]
    rig.script("anthropic", {"touch": touch, "again": touch})
    configure(home, "[phone]\nafter_seconds = 0\n")
    made, log = repo / "approved.txt", DeckPaths.find(repo).log
    with running_deck(repo) as cli:
        cli("new", "a", "--provider", "claude", "--autonomy", "ask", "--no-worktree", "--prompt", "Go #touch")
        cli.item("permission")
        said = cli("phone", "--server", ntfy.url, "--answers", "--yes").stdout
        url = settings.load_own().phone.url
        assert "will see" in said and "█" in said and url.rpartition("/")[2] in said
        assert ntfy.newest(url, "This is a test")
        first = wait_until(lambda: ntfy.newest(url, "touch approved.txt"), log.read_text)
        assert first["title"] == "shop: a needs you" and [each["label"] for each in first["actions"]] == ["Yes", "No"]
        assert not made.exists()
        ntfy.tap(first, "Yes")
        wait_until(made.exists, log.read_text)
        wait_until(lambda: ntfy.newest(url, "shop: answered"), log.read_text)
        cli("wait", "a", "--until", "idle", "--timeout", "60")

        made.unlink()
        cli("send", "a", "Go #again")
        asked = cli.item("permission")
        assert "touch approved.txt" in asked["text"]
        ntfy.tap(first, "Yes")
        wait_until(lambda: "did nothing: a button of that message has been used" in log.read_text(), log.read_text)
        assert cli.item("permission")["text"] == asked["text"] and not made.exists()
    assert url.rpartition("/")[2] not in log.read_text() and first["actions"][0]["body"] not in log.read_text()


async def test_two_decks_share_a_topic_and_a_forged_stale_or_late_reply_does_nothing(
    repo, home, ntfy, tmp_path, monkeypatch, caplog
):
    url = set_up(ntfy, home)
    caplog.set_level(logging.INFO, "loopdeck")

    async def sent(words, *, after=None):
        return await eventually(lambda: (found := ntfy.newest(url, words)) != after and found, lambda: caplog.text)

    async def logged(words):
        await eventually(lambda: words in caplog.text, lambda: caplog.text)

    async with deck_at(repo) as deck, deck_at(make_repo(tmp_path / "till")) as other:
        shop, till = Asker(deck), Asker(other)
        shop.ask("Pr\\nices é?")
        till.ask("Totals?")
        prices, totals = await sent("Pr\\nices é?"), await sent("Totals?")
        assert prices["sequence_id"] != totals["sequence_id"]
        ntfy.tap(prices, "1. Cents", body=totals["actions"][0]["body"])
        await logged("did nothing: it matches no button")
        ntfy.tap(totals, "2. Euros")
        assert await eventually(lambda: till.answers) == [("Totals?", "Euros")]

        shop.ask("Taxes?")
        await eventually(lambda: ("message_delete", prices["sequence_id"]) in names(ntfy.events(url)))
        ntfy.tap(prices, "1. Cents")
        await logged("did nothing: its card has been answered or has changed")

        with monkeypatch.context() as patch:
            patch.setattr(buttons, "GOOD_FOR_S", 0)
            shop.ask("Tips?")
            late = await sent("Tips?")
        ntfy.tap(late, "1. Cents")
        await logged("did nothing: its button has expired")
        fresh = await sent("Tips?", after=late)
        assert shop.answers == []

        ntfy.stop()
        till.ask("Refunds?")
        await logged("cannot be reached")
        ntfy.start()
        ntfy.tap(fresh, "2. Euros")
        assert await eventually(lambda: shop.answers) == [("Tips?", "Euros")]
        refunds = await sent("Refunds?")

        settings.save_phone(url, answers=False)
        ntfy.tap(refunds, "1. Cents")
        assert "actions" not in await sent("Refunds?", after=refunds)
        assert len(till.answers) == 1 and TOPIC not in "".join(
            r.message for r in caplog.records if "loopdeck" in r.name
        )


def names(events):
    return [(each["event"], each.get("sequence_id")) for each in events]


async def test_a_card_is_sent_only_once_it_has_waited_with_nobody_at_the_deck(repo, home, ntfy, monkeypatch):
    url, now = set_up(ntfy, home, after_seconds=600), time.time()
    async with deck_at(repo) as deck:
        await deck.phone.reload()
        phone = deck.phone._link
        await phone._tasks.cancel()

        async def is_sent_after(seconds):
            monkeypatch.setattr(time, "time", lambda: now + seconds)
            await phone._catch_up()
            return bool(ntfy.events(url))

        Asker(deck).ask("Prices?")
        assert not await is_sent_after(0) and not await is_sent_after(599)
        deck.phone.note_presence()
        assert not await is_sent_after(1198) and await is_sent_after(1200)


async def test_a_stalled_loop_and_its_summary_are_sent_and_a_lanes_question_is_answered(repo, home, ntfy):
    url = set_up(ntfy, home)
    ask = '[[tool ask_owner {"question": "Keep the limit?", "recommendation": "Keep it"}]]'
    add_task(repo, 1, f"{ask} [[next]] [[write f1 1]]")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.until(lambda: ntfy.newest(url, "loop1 has stalled"))
        tapped = []

        def answer_until_ended():
            # The card is sent anew if it changes, as when its lane ends.
            if (card := ntfy.newest(url, "Keep the limit?")) and "actions" in card and card not in tapped:
                tapped.append(card)
                ntfy.tap(card, "1. As recommended: Keep…")
            return ntfy.newest(url, "shop: loop1 has ended")

        summary = await watched.until(answer_until_ended)
        assert summary["message"].startswith("1 of 1 landed")


def test_setting_up_asks_first_takes_a_token_and_saves_nothing_that_failed(repo, ntfy, monkeypatch):
    assert "agree with --yes" in loopdeck(repo, "phone", "--server", ntfy.url, check=False).stderr
    ntfy.stop()
    ntfy.start("--auth-file", "auth.db", "--auth-default-access", "deny-all")
    assert "NTFY_TOKEN" in loopdeck(repo, "phone", "--server", ntfy.url, "--yes", check=False).stderr
    assert not settings.owner_file().exists()
    ntfy.admin("user", "add", "deck")
    ntfy.admin("access", "deck", "loopdeck-*", "rw")
    monkeypatch.setenv("NTFY_TOKEN", re.search(r"tk_\w+", ntfy.admin("token", "add", "deck"))[0])
    assert "Answers are off" in loopdeck(repo, "phone", "--server", ntfy.url, "--yes").stdout
    assert re.fullmatch(rf"{ntfy.url}/loopdeck-[0-9a-f]{{32}}", settings.load_own().phone.url)
    loopdeck(repo, "phone", "--off")
    assert settings.load_own().phone.url == ""
