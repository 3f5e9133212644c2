import json

import pytest

from loopdeck.agents import feed as feed_module
from loopdeck.agents.feed import LEFT_OUT, ConversationFeed
from loopdeck.model.signals import MoreToRead
from loopdeck.providers import registry
from loopdeck.providers.common import portion
from loopdeck.providers.ports import EVENTS_FILE, Session
from tests.providers import long_conversations


def say(path, *numbers):
    with path.open("a") as file:
        for number in numbers:
            at = f"2026-12-25T09:{number // 60:02}:{number % 60:02}Z"
            print(json.dumps({"type": "user", "timestamp": at, "message": {"content": f"{number:010}"}}), file=file)


def numbers(entries):
    return [int(entry.text) for entry in entries]


@pytest.mark.parametrize("name", long_conversations.PROVIDERS)
async def test_a_conversation_reads_the_same_in_portions_as_in_one_go(name, tmp_path, monkeypatch):
    provider, session = registry.get(name), long_conversations.write(name, tmp_path, 40_000)
    whole, _ = provider.transcript.read(session, {})
    monkeypatch.setattr(portion, "PORTION_BYTES", 1000)
    first, _ = provider.transcript.read(session, {})
    assert first[-1] == MoreToRead() and len(first) < len(whole) / 3
    feed, heard = ConversationFeed(provider, tmp_path, session, lambda: ""), []
    feed.heard.add(heard.append)
    await feed.refresh()
    for kind in {type(signal) for signal in [*heard, *whole]} - {MoreToRead}:
        assert [each for each in heard if type(each) is kind] == [each for each in whole if type(each) is kind]


async def test_only_the_end_is_kept_and_the_rest_is_read_again_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(portion, "PORTION_BYTES", 500)
    monkeypatch.setattr(feed_module, "VIEW_CHARACTERS", 300)
    path, subagent = tmp_path / "one.jsonl", tmp_path / "one/subagents/agent-a.jsonl"
    subagent.parent.mkdir(parents=True)
    say(path, *range(0, 100, 2))
    say(subagent, *range(1, 100, 2))
    feed = ConversationFeed(registry.get("claude"), tmp_path, Session(tmp_path, {}, "one", str(path)), lambda: "", 50)
    (notice, *shown), count = await feed.entries_after(0)
    assert (notice, numbers(shown), numbers(feed.entries)) == (LEFT_OUT, [*range(70, 100)], [*range(95, 100)])
    for more in ([100], [], range(101, 120)):
        say(path, *more)
        new, count = await feed.entries_after(count)
        assert numbers(new) == [*more]
    assert numbers(await feed.conversation()) == [*range(120)]
    path.unlink()
    assert numbers(await feed.conversation()) == [*range(115, 120)]


async def test_events_are_read_in_portions_and_a_line_that_is_none_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(portion, "PORTION_BYTES", 100)
    stops = (json.dumps({"hook_event_name": "Stop", "last_assistant_message": str(number)}) for number in range(20))
    (tmp_path / EVENTS_FILE).write_text("".join(f"{line}\n{'junk' * 50}\n\n" for line in stops))
    feed = ConversationFeed(registry.get("claude"), tmp_path, Session(tmp_path, {}), lambda: "")
    await feed.refresh()
    assert (feed.reply, feed.reply_count) == ("19", 20)
