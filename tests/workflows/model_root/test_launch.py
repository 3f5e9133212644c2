import os
import socket
import time

import pytest

from loopdeck.atomic import write_atomic
from loopdeck.formats.launch import contract_in
from loopdeck.formats.names import write_time
from loopdeck.model.errors import Refusal
from loopdeck.model.states import State
from loopdeck.workflows.model_root.command import root_spec
from loopdeck.workflows.model_root.following import read_view
from loopdeck.workflows.model_root.opening import open_root
from loopdeck.workflows.model_root.state import ModelRootState, after_turn
from tests.harness import deck_at
from tests.runner.loops import add_task, configure
from tests.support import eventually, git
from tests.ui.driving import at_the_deck
from tests.workflows.model_root.roots import CLOSEOUT, close_out, prompts, write_launch

WAITS = "[[say WAITING: lane w1 until 2099-01-01T00:00Z]]"


async def test_a_model_root_is_shown_answered_and_followed_to_its_closeout(repo, home):
    configure(home, '[loop]\nsync = "touch codex/synced"\n')
    file = write_launch(repo, f"{WAITS}[[next]][[say PAUSED: asked to]]")
    async with at_the_deck(repo, (80, 24)) as owner:
        deck = owner.deck
        await deck.loop.launch(str(file))
        await owner.see("loopdeck does not check or land this work")
        await owner.until(lambda: deck.loop.view().waiting_for == "lane w1")
        write_atomic(
            repo / "codex/loop3/QUEUE.md", "## READY (next)\n1) **T-2** tidy up\n## Parked\n* T-4: no size chosen\n"
        )
        write_atomic(repo / "codex/loop3/LANES.md", "| Lane | Task |\n|---|---|\n| w1 | T-1 (fractions) |\n")
        write_atomic(
            repo / "codex/loop3/QUESTIONS.md", "### Q1: T-4 (photos)\nHow large?\n\n**Recommendation:** 5 MB\n"
        )
        await owner.see("w1 T-1")
        await owner.see("next    T-2")
        await owner.answer("How large?", "y")
        await owner.until(lambda: deck.loop.view().state == "paused")
        assert prompts(deck)[-1] == 'The owner answers Q1 T-4 ("How large?"): 5 MB'
        shown = deck.state.status().model_dump(mode="json")
        assert shown["inbox"] == []
        assert [shown["loop"][key] for key in ("ready", "parked", "root", "checked")] == [
            ["T-2"],
            ["T-4"],
            "root",
            False,
        ]
        with pytest.raises(Refusal, match="A model runs loop3"):
            await deck.loop.run()

        close_out(repo)
        await owner.see("C report")
        await owner.until((repo / "codex/synced").exists)
        assert deck.state.status().loop is None
        assert [task.id for task in deck.loop.finished.landed] == ["T-1", "T-2"]
        assert deck.agents.view("root").spec.owner == ""
        assert git(repo, "status", "--porcelain") == ""


async def test_a_root_is_prompted_three_times_and_a_restart_gives_it_no_more(repo):
    file = write_launch(repo, "[[say Started.]]")
    async with deck_at(repo) as deck:
        await deck.loop.launch(str(file))
        item = await eventually(lambda: next(iter(deck.inbox()), None), lambda: prompts(deck))
        assert "After 3 prompts" in item.card.text
        assert sum("neither a WAITING:" in prompt for prompt in prompts(deck)) == 3
    async with deck_at(repo) as deck:
        assert [each.id for each in deck.inbox()] == [item.id]
        assert deck.loop.view().waiting_for == "you"
        await deck.answer(item.id, None, WAITS)
        await eventually(lambda: deck.loop.view().waiting_for == "lane w1", lambda: prompts(deck))
        assert deck.inbox() == []
    async with deck_at(repo) as deck:
        await eventually(lambda: any("You were stopped" in each for each in prompts(deck)), lambda: prompts(deck))
        await deck.agents.close("root")
        await eventually(lambda: deck.loop.view() is None)
        assert (deck.loop.finished, deck.inbox()) == (None, [])


async def test_overnight_a_root_is_denied_its_permission_and_its_questions_are_held(repo):
    write_atomic(repo / "codex/loop3/QUESTIONS.md", "- Tabs or spaces?\n")
    file = write_launch(repo, f"[[permit touch unlisted]][[next]]{WAITS}[[next]]{WAITS}[[next]]{WAITS}")
    async with deck_at(repo) as deck:
        await deck.loop.overnight(True)
        await deck.loop.launch(str(file))
        await eventually(lambda: any("owner is away" in each for each in prompts(deck)), lambda: prompts(deck))
        assert "overnight mode" in prompts(deck)
        assert not (repo / "unlisted").exists()
        assert [item for item in deck.inbox() if item.card.kind == "question"] == []
        await deck.loop.overnight(False)
        await eventually(lambda: [item.card.text for item in deck.inbox()] == ["Tabs or spaces?"], deck.inbox)


async def test_a_root_is_woken_when_its_wait_runs_out_and_one_that_exits_reaches_the_inbox(repo):
    file = write_launch(repo, f"{WAITS}[[next]][[exit 3]]")
    async with deck_at(repo) as deck:
        await deck.loop.launch(str(file))
        await eventually(lambda: deck.loop.view().waiting_until)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "time", lambda: 4102444800.0)
            write_atomic(repo / "codex/loop3/QUEUE.md", "- T-1\n")
            item = await eventually(lambda: next(iter(deck.inbox()), None), lambda: prompts(deck))
        assert item.card.text == "It has exited with no closeout: exit status 3"
        assert "Your wait for lane w1 ran out" in prompts(deck)[-1]
        assert deck.agents.view("root").state is State.EXITED


def test_only_a_wait_with_a_time_to_come_or_a_pause_ends_a_turn():
    root = ModelRootState("id", 3, "root", CLOSEOUT, 0, prompts=2)
    for reply in (f"Done.\n**WAITING: w2 until {write_time(2000)}**", "- PAUSED: the owner asked."):
        after, prompt = after_turn(root, 1, reply, 1000)
        assert (after.prompts, prompt) == (0, "")
    for reply in ("", "WAITING: w2", f"WAITING: w2 until {write_time(60)}", "PAUSED: for now\nOr shall I go on?"):
        after, prompt = after_turn(root, 1, reply, 1000)
        assert (after.prompts, CLOSEOUT in prompt) == (3, True)


@pytest.mark.parametrize(
    ("command", "harness", "expected"),
    [
        ("claude --model 'a b' --add-dir ~/x", "", ("claude", (), ("claude", "--model", "a b", "--add-dir", "/h/x"))),
        (
            "A=1 env B=2 caffeinate -i codex -c 'x=\"(y)\"'",
            "",
            ("codex", ("caffeinate", "-i"), ("codex", "-c", 'x="(y)"')),
        ),
        ("cd . && loop-pi --provider codex", "", ("pi", (), ("loop-pi", "--provider", "codex"))),
        ("$HOME/bin/work", "claude-openai", ("claude", (), ("/h/bin/work",))),
    ],
)
def test_the_owners_command_is_kept_and_its_provider_is_found(tmp_path, command, harness, expected):
    spec = root_spec("root", command, harness, tmp_path, {"HOME": "/h"})
    assert (spec.provider, spec.through, spec.command) == expected
    assert spec.env == ({"A": "1", "B": "2"} if "A=1" in command else {})


@pytest.mark.parametrize(
    ("options", "refusal"),
    [
        ({"contract": "/nowhere/contract.md"}, "contract is missing: there is no file /nowhere/contract.md"),
        ({"command": "vim"}, "starts no agent that loopdeck knows"),
        ({"command": "claude; touch ran"}, "must be one command"),
        ({"command": "claude 'open"}, "must be one command"),
        ({"command": "cd gone && claude"}, "not a folder here"),
        ({"command": "loopdeck run x.md"}, "loopdeck's own root"),
        ({"charter": "host: elsewhere\n"}, f"runs on elsewhere, and this is {socket.gethostname()}"),
        ({"charter": None}, "charter is missing"),
    ],
)
def test_a_launch_file_that_cannot_run_says_why(repo, options, refusal):
    with pytest.raises(Refusal, match=refusal):
        open_root(repo, write_launch(repo, "", **{"command": "claude", **options}), "root", os.environ)
    assert not (repo / "ran").exists()


def test_a_loop_that_has_closed_is_not_launched_again_and_a_launch_without_a_contract_is_warned_of(repo):
    file = write_launch(repo, "", command="claude", contract="")
    assert "names no contract" in open_root(repo, file, "root", os.environ)[2][0]
    close_out(repo)
    with pytest.raises(Refusal, match="closed out already"):
        open_root(repo, file, "root", os.environ)


@pytest.mark.parametrize(
    ("message", "path"),
    [
        ("Read `~/w/loop/contract.md` and ~/w/loop/claude.md.", "~/w/loop/contract.md"),
        ("Your contract is /w/RULES.md. Go.", "/w/RULES.md"),
        ("Contract: (docs/root-contract-v3.md)", "docs/root-contract-v3.md"),
        ("Keep the API contract. Your charter is codex/charter-x-loop1.md.", ""),
    ],
)
def test_the_contract_is_found_however_the_message_names_it(message, path):
    assert contract_in(message) == path


def test_what_a_root_marks_done_or_parks_is_shown_and_a_broken_file_hides_nothing_else(repo):
    for number in (1, 2, 3):
        add_task(repo, number)
    for task in (repo / "backlog/tasks").glob("t-[12] *"):
        task.write_text(task.read_text().replace("To Do", "Done"))
    write_atomic(
        repo / "codex/loop3/DECISIONS.md", "- D1 · 2027-01-12T11:02Z · park owner · T-3 · no size · resume: Q1\n"
    )
    (repo / "codex/loop3/QUEUE.md").write_bytes(b"- T-2 \xff\n- T-9\n")
    (repo / "codex/loop3/LANES.md").mkdir()
    view = read_view(repo, ModelRootState("id", 3, "root", str(repo / CLOSEOUT), 0, done_before=("T-1",)))
    assert [[task.id for task in tasks] for tasks in (view.landed, view.parked, view.ready)] == [
        ["T-2"],
        ["T-3"],
        ["T-9"],
    ]


async def test_a_damaged_root_does_not_keep_the_deck_from_starting(repo):
    async with deck_at(repo) as deck:
        deck._services.db.put("root", "loop1-abc", "{")
    async with deck_at(repo) as deck:
        assert deck.loop.view() is None and deck._services.db.all("root") == {"loop1-abc": "{"}
        assert 'root "loop1-abc" is damaged' in deck._services.inbox.items()[0].card.text
