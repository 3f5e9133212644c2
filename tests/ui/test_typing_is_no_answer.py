"""No wrong key: the ways in which a key that was meant for something else could reach a card or a dialog."""

import asyncio
import sys
import time

import pytest

from loopdeck.model.inbox import Card
from loopdeck.model.reading import Option, Role
from loopdeck.model.states import State
from loopdeck.ui import keystrokes
from loopdeck.ui.pane import pane
from tests.harness import running_deck
from tests.support import wait_until
from tests.tmux import Tmux, needs_tmux
from tests.ui.driving import at_the_deck, type_at_once

pytestmark = pytest.mark.slow

OPTIONS = (Option("Yes", Role.YES), Option("Always", Role.LASTING), Option("No", Role.NO))


def post(owner, name, text):
    """Posts a card, and returns the list that its answers go to."""
    answers = []

    async def handler(item, choice):
        answers.append((item.card.text, choice.options))

    owner.deck._services.inbox.handle("test", handler)
    owner.deck._services.inbox.post(f"test:{name}", Card("permission", "", "Run", text, OPTIONS, takes_reason=True))
    return answers


async def test_no_wrong_key_words_that_are_typed_at_a_card_answer_nothing(repo):
    words = ["yarn", "npm", "2 more", "run\r", "y\r", "yy", "jy"]
    async with at_the_deck(repo) as owner:
        answers = post(owner, "one", "make")
        for keys in words:
            await owner.go_to_card("make")
            owner.app.clear_notifications()
            await owner.until(lambda: "looked like typing" not in owner.text())
            type_at_once(owner, keys)
            await owner.see("looked like typing")
            await owner.until(lambda: owner.app.keystrokes.quiet)
            assert (answers, owner.app.main.is_active) == ([], True), keys
        await owner.answer("make", "y")
        assert await owner.until(lambda: answers) == [("make", (0,))]


async def test_no_wrong_key_a_word_at_a_card_that_has_just_come_runs_no_command(repo, monkeypatch):
    monkeypatch.setattr("loopdeck.ui.widgets.card.GUARD_S", 3600)
    async with at_the_deck(repo) as owner:
        answers = post(owner, "one", "make")
        await owner.see("y Yes")
        await owner.mistype("yes\r")
        assert not answers and not owner.deck.agents.views()


async def test_no_wrong_key_a_stall_of_the_deck_is_no_pause_in_a_word(repo):
    async with at_the_deck(repo) as owner:
        answers = post(owner, "one", "make")
        await owner.go_to_card("make")
        owner.app.owner_acted = lambda: time.sleep(keystrokes.QUIET_S)
        type_at_once(owner, "jy")
        await owner.see("looked like typing")
        assert not answers and not owner.app.keystrokes.holding


async def test_no_wrong_key_an_answer_that_waits_is_dropped_when_its_card_changes_or_on_esc(repo):
    async with at_the_deck(repo) as owner:
        answers = post(owner, "one", "make")
        await owner.go_to_card("make")
        owner.app.keystrokes._is_behind = lambda: True
        await owner.press("y")
        await owner.until(lambda: owner.style_of("Yes  ").reverse)
        await owner.press("escape")
        await owner.until(lambda: owner.app.keystrokes.quiet and not owner.style_of("Yes  ").reverse)
        await owner.press("y")
        later_answers = post(owner, "one", "make deploy")
        shown = owner.app.main.card
        await owner.until(lambda: shown.armed and shown.item.card.text == "make deploy")
        owner.app.keystrokes._is_behind = lambda: False
        await owner.answer("make deploy", "n")
        assert await owner.until(lambda: later_answers) == [("make deploy", (2,))]
        assert not answers


async def test_no_wrong_key_a_card_is_shown_and_answered_only_with_its_own_agent(repo):
    async with at_the_deck(repo) as owner:
        main = owner.app.main
        await owner.start("a")
        await owner.press("j")
        await owner.start("b", "[[permit touch made]]", State.PERMISSION)
        await owner.see("needs you: touch made")
        assert (main.agent_name, main.card.item) == ("a", None)
        await owner.press("y")
        await owner.see("─ b · Run a command")
        assert (main.agent_name, owner.app.keystrokes.holding, len(owner.deck.inbox())) == ("b", False, 1)
        await owner.press("k")
        await owner.until(lambda: main.agent_name == "a" and main.card.item is None)


async def test_no_wrong_key_what_is_typed_while_a_shell_starts_goes_to_that_shell(repo, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")
    async with at_the_deck(repo) as owner:
        answers, go, shell = post(owner, "one", "make"), asyncio.Event(), owner.deck.agents.shell

        async def slow(*args, **options):
            await go.wait()
            return await shell(*args, **options)

        monkeypatch.setattr(owner.deck.agents, "shell", slow)
        await owner.press("s")
        await owner.see("New shell")
        await owner.press("enter")
        await owner.see("Starting…")
        await owner.go_to_card("make")
        await owner.press("y", "equals_sign", "4", "enter")
        go.set()
        await owner.see("Typing in shell")
        await owner.press(*"echo $y$y", "enter")
        await owner.see("44")
        assert not answers


@pytest.mark.parametrize("how", ["it opens under the fingers", "the typed word enters the pane"])
async def test_no_wrong_key_a_sentence_does_not_run_on_into_a_dialog_in_the_pane(repo, monkeypatch, how):
    monkeypatch.setattr(pane, "PAUSE_S", 3600)
    async with at_the_deck(repo) as owner:
        await owner.start("a", "[[until go]] [[permit touch made]]", State.WORKING)
        if how == "it opens under the fingers":
            await owner.press("enter", *"step")
        (repo / "go").touch()
        await owner.see("needs you: touch made")
        await owner.press(*([] if owner.app.main.pane.has_keyboard else ["o"]), "1", "enter")
        await owner.see("it did not get your last keys")
        monkeypatch.setattr(pane, "PAUSE_S", 0)
        owner.app.main.pane.wait_for_pause()
        await owner.press("3")
        await owner.see("Not allowed")
        assert not (repo / "made").exists()


async def test_no_wrong_key_a_card_that_the_lists_squeeze_is_not_taken_for_whole(repo):
    command = "\\n".join(["true"] * 3 + ["touch made"])
    async with at_the_deck(repo, (45, 14)) as owner:
        for name in "abc":
            await owner.start(name)
        await owner.start("d", f"[[permit {command}]]", State.PERMISSION)
        await owner.see("v shows all of it")
        await owner.answer("touch made", "y")
        await owner.see("j/k space scroll")
        assert not (repo / "made").exists()


@needs_tmux
def test_no_wrong_key_a_paste_answers_nothing_whether_or_not_the_terminal_marks_it(repo):
    with running_deck(repo) as cli:
        cli("new", "a", "--provider", "standin", "--no-worktree", "--prompt", "[[permit touch made]]")
        item = cli.item("permission")
        with Tmux([sys.executable, "-m", "loopdeck"], repo, cli.env) as tmux:
            tmux.see("y yes")
            tmux.run("set-buffer", "yes\n1\n")
            tmux.run("paste-buffer")
            tmux.see(keystrokes.TOOK_FOR_TYPING[:30])
            wait_until(lambda: "looked like typing" not in tmux.screen())
            tmux.run("paste-buffer", "-p")
            tmux.see("Nothing was pasted")
            assert cli.item("permission") == item
            wait_until(lambda: "Nothing was pasted" not in tmux.screen())
            tmux.press("y")
            wait_until((repo / "made").exists, tmux.screen)


async def test_no_wrong_key_a_card_that_is_pushed_off_the_screen_takes_no_yes(repo):
    async with at_the_deck(repo, (45, 14)) as owner:
        answers = post(owner, "one", "make")
        await owner.go_to_card("make")
        owner.app.main.query_one("#lists").styles.height = 12
        await owner.until(lambda: "│ make" not in owner.text())
        await owner.answer("make", "y")
        await owner.see("esc back")
        assert not answers
