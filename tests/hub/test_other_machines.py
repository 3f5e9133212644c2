"""What a link can do wrong. `tests/real/test_hub.py` has the real ssh."""

import asyncio
import json
import math
import re
import shlex
import time

import pytest

from loopdeck.deck.status import ItemStatus
from loopdeck.hub.hub import Hub
from loopdeck.hub.limits import share_limits
from loopdeck.hub.machine import ask
from loopdeck.hub.relay import GREETING
from loopdeck.hub.remote import machines
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.reading import Option
from loopdeck.model.usage import UsageWindow
from loopdeck.model.version import PROTOCOL
from loopdeck.store.settings import load_own
from tests.hub.machines import at_the_hub, post, served, ssh_to
from tests.runner.loops import add_task, configure, write_charter
from tests.support import eventually, loopdeck

ODD = "\x1b]2;title\x07[red]\u202e"
AS_TEXT = r"\x1b]2;title\x07[red]\u202e"


def replying(*replies):
    """A far side that sends each list of results to the next request."""
    script = [f"echo; echo '{GREETING}{PROTOCOL}'"]
    for id, results in enumerate(replies, 1):
        lines = [json.dumps({"id": id, "result": result}) for result in results]
        script.append(f"read -r request; printf '%s\\n' {shlex.join(lines)}")
    return "\n".join([*script, "exec cat >/dev/null"])


async def test_a_host_in_trouble_is_one_row_and_what_a_host_sends_is_text(home, tmp_path):
    item = ItemStatus.of(InboxItem("1", "", Card("question", ODD, ODD, ODD, (Option(ODD, detail=ODD),), ODD), 1))
    deck = {"app_pid": 1, "keeper_pid": 2, "root": f"/{ODD}"}
    day = "9999-01-01T00:00:00Z"
    limit = {"provider": "", "group": "", "kind": "weekly", "remaining_pct": math.nan, "resets_at": day, "read_at": day}
    stream = [("deck", deck), ("inbox", item.model_dump()), ("limit", limit), ("ready", None)]
    hosts = {
        "asleep": "exec cat >/dev/null",
        "bare": None,
        "old": "echo \"Error: No such command 'relay'.\" >&2; exit 2",
        "new": f"echo; echo '{GREETING}{PROTOCOL + 1}'; exec cat >/dev/null",
        "locked": "echo 'Permission denied (publickey).' >&2; exit 255",
        "garbled": replying([7]),
        "odd": replying(
            [[{"id": "x", "repo": ODD, "may_run": True}]],
            [{"topic": topic, "key": "1", "value": value} for topic, value in stream],
        ),
    }
    configure(home, f"[hub]\nssh = '{ssh_to(tmp_path, **hosts)}'\nhosts = {json.dumps(list(hosts))}\n")
    async with served(tmp_path / "shop"), at_the_hub((110, 40)) as owner:
        for row in (
            "shop  no agents",
            "✗ bare  loopdeck was not found there.",
            "✗ old  It has an older loopdeck.",
            "✗ new  It has another version of loopdeck.",
            "✗ locked  Permission denied (publickey). Make `ssh locked` work without a question.",
            "✗ garbled  It sent something that this loopdeck cannot read.",
            f"1 {AS_TEXT}  {AS_TEXT}",
            f"odd:{AS_TEXT}",
        ):
            await owner.see(row)
        assert owner.text().count("asleep") == 1
        assert not re.search("[\x1b\x07\u202e]", owner.text())
        assert not any(each.retries_itself for each in owner.deck.machines if each.machine.host == "locked")


def test_a_status_that_cannot_be_read_is_one_unreachable_deck(home, tmp_path):
    status = {"deck": {"root": "/api"}, "agents": [7], "inbox": None, "loop": None, "limits": []}
    # The second request that the far side reads is the one that cancels the list of decks.
    script = replying([[{"id": "x", "repo": "/api", "may_run": True}]], [status])
    script = "read -r cancel; read -r request".join(script.rsplit("read -r request", 1))
    configure(home, f"[hub]\nssh = '{ssh_to(tmp_path, box=script)}'\nhosts = ['box']\n")
    assert "box:x  /api  cannot be reached: It sent something" in loopdeck(tmp_path, "status", "--all").stdout


async def test_the_reserve_holds_across_machines_of_one_account_and_a_late_answer_is_dropped(home, repo, tmp_path):
    ssh = ssh_to(tmp_path, box=..., work=...)
    configure(home, f"[hub]\nssh = '{ssh}'\nhosts = [{{ name = 'box', same_accounts = true }}, 'work']\n")
    add_task(repo, 1)
    write_charter(repo)
    hub = Hub(machines(load_own().hub))
    async with (
        served(repo) as here,
        served(tmp_path / "api", tmp_path / "box") as box,
        served(tmp_path / "job", tmp_path / "work") as work,
        hub.following(),
    ):
        now, sharing = time.time(), asyncio.create_task(share_limits(hub))
        work.usage.learn([UsageWindow("standin", "default", "weekly", 1, now + 90_000, now)])
        await eventually(lambda: [deck for deck in hub.decks() if deck.has.limits])
        box.usage.learn([UsageWindow("standin", "default", "five_hour", 9, now + 9000, now)])
        await eventually(here.usage.windows)
        await here.loop.run()
        assert here.state.status().loop.waiting_until == box.state.status().limits[0].resets_at
        assert here.agents.views() == []
        assert [[each.kind for each in deck.usage.windows()] for deck in (here, work)] == [["five_hour"], ["weekly"]]
        sharing.cancel()

        answers, far = post(box, "Ship it?"), hub.machines[1].machine
        with pytest.raises(Refusal, match="held up on its way"):
            await ask(far, box.paths.id, "answer", time.time() - 1, id=box.inbox()[0].id, option="yes")
        assert answers == []


@pytest.mark.parametrize("line", ["hosts = ['-oProxyCommand=x']", "hosts = ['box:22']", "ssh = 'ssh \"'"])
def test_a_setting_that_ssh_would_misread_is_refused_with_its_line(home, line):
    configure(home, f"[hub]\n{line}\n")
    with pytest.raises(Refusal, match=r"config\.toml.*hub\.(hosts|ssh)"):
        load_own()
