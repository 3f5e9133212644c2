import pytest

from loopdeck.model.inbox import Card
from loopdeck.model.reading import Choice, Option, Role
from loopdeck.model.states import State
from loopdeck.ui.widgets import card
from tests.runner.loops import configure
from tests.ui.driving import at_the_deck

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_one_key_answers_without_entering_or_resizing_the_pane(repo, size):
    async with at_the_deck(repo, size) as owner:
        await owner.start("a")
        await owner.see("❯")
        terminal = owner.deck.agents.terminal("a")
        await owner.until(lambda: terminal.cols == owner.app.main.pane.size.width)
        before = terminal.cols, terminal.rows
        owner.deck.agents.send("a", "[[permit touch yes]] [[permit touch no]]")
        await owner.see("y Yes   2 Yes, and always allow this command   n No")
        await owner.go_to_card("touch yes")
        assert (terminal.cols, terminal.rows) == before
        await owner.answer("touch yes", "y")
        await owner.answer("touch no", "n")
        await owner.until(lambda: "needs you" not in owner.text())
        assert ((repo / "yes").exists(), (repo / "no").exists()) == (True, False)


async def test_no_wrong_key_a_card_that_has_just_appeared_ignores_keys(repo, monkeypatch):
    async with at_the_deck(repo) as owner:
        await owner.start("a", "[[permit touch one]] [[permit touch two]]", State.PERMISSION)
        await owner.until(lambda: owner.app.main.card.armed)
        monkeypatch.setattr(card, "GUARD_S", 3600)
        await owner.press("y")
        await owner.until(lambda: [item.card.text for item in owner.deck.inbox()] == ["touch two"])
        await owner.until(lambda: owner.app.keystrokes.quiet and "│ touch two" in owner.text())
        await owner.press("y")
        assert not owner.app.keystrokes.holding
        [item] = owner.deck.inbox()
        await owner.deck.answer(item.id, "no")
        await owner.deck.agents.wait("a", (State.IDLE,), 60)
        assert ((repo / "one").exists(), (repo / "two").exists()) == (True, False)


async def test_no_wrong_key_a_long_command_is_approved_only_after_all_of_it_was_shown(repo):
    command = "true\\n" * 50 + "touch made"
    async with at_the_deck(repo, (80, 24)) as owner:
        await owner.start("a", f"[[permit {command}]]", State.PERMISSION)
        await owner.see("v shows all of it")
        await owner.see("─ a · ")
        await owner.answer("touch made", "y")
        await owner.see("j/k space scroll")
        whole = owner.app.screen.query_one(card.CardView)
        while "touch made" not in owner.text():
            assert not (repo / "made").exists()
            await owner.until(lambda: whole.armed)
            await owner.press("y")
        await owner.until(lambda: whole.armed)
        assert owner.deck.inbox()
        await owner.press("y")
        await owner.until((repo / "made").exists)
        await owner.until(lambda: "needs you" not in owner.text())


async def test_keys_typed_in_a_pane_never_answer_a_card(repo):
    async with at_the_deck(repo) as owner:
        await owner.start("a")
        await owner.start("b", "[[permit touch made]]", State.PERMISSION)
        await owner.go_to_card("touch made")
        await owner.press("k", "enter", "y", "1")
        await owner.see("❯ y1")
        await owner.deck.agents.close("a")
        await owner.see("a has closed")
        await owner.press("y")
        assert (len(owner.deck.inbox()), (repo / "made").exists()) == (1, False)


async def test_words_for_a_question_and_a_reason_for_a_no(repo):
    async with at_the_deck(repo) as owner:
        await owner.start("a", "[[ask Which?|Red]] [[permit touch made]]", State.QUESTION)
        await owner.answer("Which?", "2")
        await owner.see("Your answer")
        await owner.press(*"teal", "enter")
        await owner.answer("touch made", "r")
        await owner.see("Why not?")
        await owner.press(*"later", "enter")
        await owner.see("> later")
        assert "Which? → teal" in owner.text()


async def test_several_options_are_ticked_and_then_submitted(repo):
    answers = []

    async def handler(item, choice):
        answers.append(choice)

    async with at_the_deck(repo) as owner:
        inbox = owner.deck._services.inbox
        inbox.handle("test", handler)
        boxes = [Option(label, number=number) for number, label in enumerate(("Lint", "Types", "[b]Tests[/b]"), 1)]
        options = (*boxes, Option("Next"))
        inbox.post("test:1", Card("question", "", "[red]Checks", "Which [/nope]?\x1b[2J", options, multiple=True))
        await owner.answer("Which", "3", "2", "4", "1", "2")
        await owner.see("1 [x] Lint   2 [ ] Types   3 [x] [b]Tests[/b]")
        assert "Which [/nope]?\\x1b[2J" in owner.text()
        assert "[red]Checks" in owner.text()
        assert "Next" not in owner.text()
        await owner.answer("Which", "y")
        assert await owner.until(lambda: answers) == [Choice((0, 2))]


async def test_no_wrong_key_toasts_never_cover_a_card(repo):
    rows = [f"echo {'word ' * 13}{number}" for number in range(6)]
    async with at_the_deck(repo, (80, 24)) as owner:
        owner.app.NOTIFICATION_TIMEOUT = 3600
        await owner.start("a", "[[permit " + "\\n".join(rows) + "]]", State.PERMISSION)
        for _ in range(12):
            owner.app.tell("Something has happened. " * 4)
        for sign in ("─ a · Run a command", "j/k space scroll"):
            await owner.until(lambda sign=sign: all(each in owner.text() for each in (sign, "has happened", *rows)))
            await owner.press("v")


@pytest.mark.parametrize("size", [(45, 30), (80, 24), (140, 42)])
async def test_no_wrong_key_toasts_never_cover_a_card_that_has_no_pane(repo, size):
    rows = [f"{'word ' * 6}{number}" for number in range(6)]
    async with at_the_deck(repo, size) as owner:
        owner.app.NOTIFICATION_TIMEOUT = 3600
        options = (Option("Remove it", Role.YES), Option("Keep it", Role.NO))
        owner.deck._services.inbox.post("test:1", Card("merge", "", "Remove its worktree?", "\n".join(rows), options))
        for _ in range(12):
            owner.app.tell("Something has happened. " * 4)
        signs = ("─ Remove its worktree?", "has happened", "y Remove it", *rows)
        await owner.until(lambda: all(each in owner.text() for each in signs))


async def test_a_card_shows_the_owners_keys_and_not_those_of_the_cli(repo, home):
    configure(home, '[keys]\nyes = "Y"')
    answers = []

    async def handler(item, choice):
        answers.append(choice.options)

    async with at_the_deck(repo) as owner:
        owner.deck._services.inbox.handle("test", handler)
        options = (Option("Always (p)", Role.LASTING), Option("Proceed (y)", Role.YES), Option("No (esc)", Role.NO))
        owner.deck._services.inbox.post("test:1", Card("permission", "", "Run", "make", options))
        await owner.see("1 Always   Y Proceed   n No  ")
        await owner.press("v")
        await owner.see("j/k space scroll")
        await owner.until(lambda: owner.app.screen.query_one(card.CardView).armed)
        await owner.press("Y")
        assert await owner.until(lambda: answers) == [(1,)]


async def test_options_that_do_not_fit_the_box_are_one_key_away(repo):
    options = tuple(Option(f"{'word ' * 20}end{number}") for number in range(1, 9))
    async with at_the_deck(repo, (80, 24)) as owner:
        await owner.start("a")
        owner.deck._services.inbox.post("test:1", Card("question", "a", "Design", "Which?", options))
        await owner.see("v shows all of it")
        assert "end8" not in owner.text()
        await owner.press("v")
        await owner.see("end8")
