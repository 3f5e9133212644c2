"""What the real CLIs make of refused requests, limits and broken set-ups, and whom a night blames for them."""

import time

import pytest

from loopdeck.agents.outbox import takes_text
from loopdeck.formats.closeout import read_closeout
from loopdeck.formats.layout import newest_closeout
from loopdeck.model.states import State
from tests.real.bench import bench_for
from tests.real.mocks import claude, codex, pi
from tests.rig.mock_anthropic import bash
from tests.runner.loops import add_task, configure, landed, run_through, running, statuses, write_charter

MOCKS = {"claude": claude, "codex": codex, "pi": pi}
THREE_DAYS_S = 3 * 86400


def bad_request(message):
    return 400, {"type": "invalid_request_error", "message": message}


def limit(claim, reset):
    fields = {"status": "rejected", "representative-claim": claim, "reset": reset}
    headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in fields.items()}
    return 429, {"type": "rate_limit_error", "message": "Usage limit"}, headers


def add_good_tasks(rig, provider, *numbers):
    for number in numbers:
        add_task(rig.repo, number, MOCKS[provider].write(rig, f"f{number}", "made"))


async def night(repo, provider, **keys):
    write_charter(repo, provider=provider, **keys)
    story = await run_through(repo, overnight=True)
    return story, read_closeout(newest_closeout(repo))


@pytest.mark.parametrize(
    ("provider", "message"),
    [("claude", "prompt is too long: 250000 tokens > 200000 maximum"), ("codex", "No."), ("pi", "No.")],
)
async def test_a_question_never_stops_the_run_nor_does_one_refused_task(rig, repo, monkeypatch, provider, message):
    rig.front(MOCKS[provider].API, monkeypatch).refuse("the scanned ledger", *bad_request(message))
    add_task(repo, 1, "Import the scanned ledger.")
    add_good_tasks(rig, provider, 2)
    story, closeout = await night(repo, provider, lanes=1)
    assert (landed(repo), [row.task for row in closeout.parked], closeout.undone) == (["T-2"], ["T-1"], ()), story
    assert "takes no work" not in story


@pytest.mark.parametrize("provider", MOCKS)
async def test_a_request_that_every_task_is_refused_parks_none(rig, repo, monkeypatch, provider):
    rig.front(MOCKS[provider].API, monkeypatch).refuse("", *bad_request("Unknown field: effort"))
    add_good_tasks(rig, provider, 1, 2)
    story, closeout = await night(repo, provider)
    assert (closeout.parked, set(statuses(repo).values())) == ((), {"To Do"}), story
    assert "Unknown field: effort" in closeout.undone[0]


async def test_a_cli_that_dies_at_launch_is_quoted_whole_though_the_terminal_wraps_it(rig, repo, home):
    config = home / ".codex/config.toml"
    config.write_text('profile = "work"\n' + config.read_text())
    add_good_tasks(rig, "codex", 1, 2)
    story, closeout = await night(repo, "codex")
    assert (closeout.parked, set(statuses(repo).values())) == ((), {"To Do"}), story
    assert "config is no longer supported; use `--profile work` with `work.config.toml` instead" in closeout.undone[0]


async def test_a_limit_of_one_model_leaves_the_next_model_to_work(rig, repo, home, monkeypatch):
    claude.prepare(rig, monkeypatch)
    front = rig.front(claude.API, monkeypatch)
    front.refuse('"model":"claude-opus', *limit("seven_day_opus", int(time.time()) + THREE_DAYS_S))
    routes = ", ".join(f'{{ provider = "claude", model = "{model}" }}' for model in ("opus", "sonnet"))
    configure(home, f"[loop.roles]\nworker = [{routes}]\n")
    add_good_tasks(rig, "claude", 1)
    story, closeout = await night(repo, "claude")
    assert (landed(repo), closeout.denied) == (["T-1"], ()), story
    assert "handed from claude (opus) to claude (sonnet)" in story


async def test_the_menu_at_a_weekly_limit_is_no_card_and_can_be_left_for_a_prompt(rig, monkeypatch):
    claude.prepare(rig, monkeypatch)
    front, reset = rig.front(claude.API, monkeypatch), int(time.time()) + THREE_DAYS_S
    front.refuse("", *limit("seven_day", reset))
    async with bench_for(rig, "claude") as bench:
        agent = await bench.start(prompt="Hello")
        await bench.until(lambda: agent.state is State.LIMITED and agent.reading.dialog)
        assert agent.provider.limits.reset_time(agent.message, time.time()) == reset - reset % 60
        await agent.leave_limit_menu()
        await bench.until(lambda: takes_text(agent.reading))
        assert (agent.state, bench.fleet.inbox.items()) == (State.LIMITED, [])
        front.rules.clear()
        assert await bench.turn(claude.reply(rig, "Back.")) == "Back."


def asks_four_times(rig, provider):
    command = "python3 -c 'print(1)'"
    if provider == "claude":
        return claude.script(rig, {"tools": [bash(command)] * 4})
    return "[[and]]".join([f"[[{'escalate' if provider == 'codex' else 'run'} {command}]]"] * 4)


@pytest.mark.parametrize("provider", MOCKS)
async def test_parallel_calls_are_denied_as_one_request_also_after_the_last_word(rig, repo, provider):
    add_task(repo, 1, asks_four_times(rig, provider), "sleep 600")
    write_charter(repo, provider=provider, autonomy="ask")
    async with running(repo, overnight=True) as watched:
        for denials in (1, 2):
            await watched.until(lambda: "is being proved" in watched.story())
            await watched.until(lambda wanted=denials: watched.story().count("denial:") == wanted)
            await watched.deck.agents.wait("w1", (State.IDLE,), 60)
            assert watched.story().count("denial:") == denials
            if denials == 1:
                watched.deck.agents.send("w1", asks_four_times(rig, provider))
        assert (watched.loop.view().parked, watched.deck.inbox()) == ((), [])
