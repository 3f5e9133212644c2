"""A whole day by keys alone, in a real terminal, with five agents on the real Claude Code and Codex."""

import json
import re
import sys
from urllib.request import urlopen

import pytest

from tests.harness import Cli
from tests.real.mocks.claude import writes
from tests.rig.mock_anthropic import bash
from tests.runner.loops import PATIENCE_S, configure, landed, statuses
from tests.support import commit, git, wait_until
from tests.tmux import Tmux

MAKEFILE = f"test:\n\t@! grep -s floor *.py\ndev:\n\t@{sys.executable} -m http.server -b 127.0.0.1 $$PORT\n"
SETTINGS = """
provider = "claude"
autonomy = "edit"
providers.pi.program = "not-installed"
loop.roles.worker = ["claude"]
"""
PLAN = {
    "summary": "Two small steps.",
    "tasks": [
        {"name": "new-1", "title": "Parse a coupon", "description": "#parse", "check": "test -f coupon.py"},
        {"name": "new-2", "title": "Show it", "description": "#show", "check": "test -f show.py", "needs": ["new-1"]},
    ],
}
CLAUDE = {
    "login": [{"tools": [bash("python3 -c 'print(6 * 7)'")]}, *writes("login.py", "check(user)\nredirect(home)")],
    "expiry": [{"tools": [bash("touch expiry.py")]}, {"text": "Both comments are dealt with."}],
    "round": writes("cents.py", "floor(total)"),
    "docs": writes("guide.md", "A guide that nobody wants"),
    "idea": [{"text": f"```json\n{json.dumps(PLAN)}\n```"}],
    "parse": writes("coupon.py"),
    "show": writes("show.py"),
}
CODEX = {
    "Sum totals": "[[say Cents or whole euros?]]",
    "In cents": "[[say Cents it is.]]",
    "#round": "[[patch cents.py round(total)]][[say Rounded.]]",
}


class Desk(Tmux):
    """The owner's hands and eyes."""

    def gone(self, text):
        wait_until(lambda: text not in self.screen(), self.screen)

    def enter(self, text):
        self.type(text)
        self.see(text)
        self.press("Enter")

    def back(self, title):
        self.press("Escape")
        self.gone(title)

    def leave_pane(self, name):
        self.see(f"Typing in {name}")
        self.press("F12")
        self.gone("Typing in")

    def go_to(self, name):
        for _ in range(8):
            self.press(">")
            self.see("Typing in")
            found = f"Typing in {name} " in self.screen()
            self.leave_pane("")
            if found:
                return
        raise AssertionError(f"no pane {name} in:\n{self.screen()}")

    def start(self, prompt, name, *, field=0, downs=0):
        """`field` is the number of tabs to a choice of the form, and `downs` the way down its menu."""
        self.press("+")
        self.see("New agent")
        self.type(prompt)
        if field:
            self.press(*["Tab"] * field, "Enter", *["Down"] * downs, "Enter", *["BTab"] * field)
        self.press("Enter")
        self.leave_pane(name)

    def merge(self, name):
        self.press("M")
        self.read("$ make test")
        self.press("Enter")
        self.see(f"The work of {name} passed")
        self.back(f"Merge {name}")

    def remove_worktree(self, name):
        self.see(f"? loopdeck/{name} is merged")
        self.press("i")
        self.read("Remove the worktree and its branch")
        self.press("y")
        self.gone(f"loopdeck/{name} is merged")


@pytest.fixture
def desk(rig, repo, home):
    commit(repo, {"Makefile": MAKEFILE})
    configure(home, SETTINGS)
    rig.script("anthropic", CLAUDE)
    rig.script("openai", CODEX)
    try:
        with Desk([sys.executable, "-m", "loopdeck"], repo, rig.env, size=(140, 44)) as desk:
            yield desk
    finally:
        Cli(repo, rig.env)("stop", check=False)


def start_five(desk):
    desk.see("✓ codex")
    desk.back("Welcome")
    desk.start("Fix login #login", "fix-login")
    desk.start("Sum totals", "sum-totals", field=2, downs=1)
    desk.start("Round cents #round", "round-cents-claude", field=3, downs=2)
    desk.start("Write docs #docs", "write-docs")


def answer_and_switch(desk):
    desk.see("1 needs you")
    desk.see("Cents or whole euros?")
    desk.press("Space")
    desk.read("y Yes")
    assert "fix-login · Bash" in desk.screen() and "print(6 * 7)" in desk.screen()
    desk.press("y")
    desk.gone("needs you")
    desk.go_to("sum-totals")
    desk.press("Enter")
    desk.see("Typing in sum-totals")
    desk.type("In cents")
    desk.read("In cents")
    desk.press("Enter")
    desk.see("Cents it is.")
    desk.press("F12", "<")
    desk.leave_pane("fix-login")
    desk.see("+2 −0")


def work_beside(desk):
    desk.press("!")
    desk.see("Typing in fix-login-shell")
    desk.type("echo $(cat login.py) on $PORT\n")
    port = wait_until(lambda: re.search(r"redirect\(home\) on (\d+)", desk.screen()), desk.screen)[1]
    desk.leave_pane("fix-login-shell")
    desk.go_to("fix-login")
    desk.press("@")
    desk.see("make dev")
    desk.press("Enter")
    desk.see(f"fix-login-dev is at http://localhost:{port}")
    with urlopen(f"http://localhost:{port}/login.py") as served:
        assert b"check(user)" in served.read()
    desk.go_to("fix-login")


def review_and_merge(desk, rig, repo):
    desk.press("d")
    desk.see("+ check(user)")
    for words in ("Check the expiry too #expiry", "Go back to where they were"):
        desk.press("c")
        desk.see("Comment on login.py")
        desk.enter(words)
        desk.gone("Comment on login.py")
        desk.press("G")
    desk.press("s")
    desk.see("Send 2 comments to fix-login")
    desk.press("Enter")
    desk.gone("Send 2 comments")
    desk.back("c comment")
    desk.see("Both comments are dealt with.")
    messages = [json.dumps(each) for body in rig.requests("anthropic") for each in body.get("messages", ())]
    assert any("expiry too" in each and "where they were" in each for each in messages)
    desk.merge("fix-login")
    assert {"login.py", "expiry.py"} <= set(git(repo, "ls-files").split())
    desk.remove_worktree("fix-login")
    desk.gone("fix-login-dev")


def compare_and_discard(desk, repo):
    desk.go_to("round-cents-codex")
    desk.press("=")
    desk.see("+ floor(total)")
    desk.see("+ round(total)")
    desk.press("t")
    desk.read("$ make test")
    desk.press("Enter")
    desk.see("tests failed")
    desk.see("tests passed")
    desk.press("Enter")
    desk.read("Keep round-cents-codex?")
    desk.press("y")
    desk.see("discarded round-cents-claude")
    desk.merge("round-cents-codex")
    assert (repo / "cents.py").read_text() == "round(total)\n"
    desk.remove_worktree("round-cents-codex")

    desk.go_to("write-docs")
    desk.press("X")
    desk.read("Discard the work of write-docs?")
    desk.press("y")
    desk.see("Discarded the work of write-docs")
    assert "write-docs" not in git(repo, "worktree", "list")
    desk.press("w")
    desk.see("✗ write-docs")
    desk.press("End", "Enter")
    desk.gone("Worktrees ·")
    desk.see("A guide that nobody wants")
    assert "write-docs" in git(repo, "worktree", "list")


def plan_and_loop(desk, repo):
    desk.press("B")
    desk.see("What do you want built?")
    desk.enter("Take coupons #idea")
    desk.see("2 tasks, not on the board yet")
    assert not (repo / "backlog").exists()
    desk.press("y")
    desk.read("Add 2 tasks to the board?")
    desk.press("y")
    desk.see("To do · 2")
    desk.press("l")
    desk.see("2 tasks will run")
    desk.press("C-s")
    desk.read("Run this loop now?")
    desk.press("y")
    wait_until(lambda: re.search("C report|2 of 2 landed", desk.screen()), desk.screen, PATIENCE_S)
    assert landed(repo) == ["TASK-1", "TASK-2"]


def morning_and_undo(desk, repo):
    # If the loop took over a minute, the page has opened by itself, and there the key does nothing.
    desk.press("C")
    desk.see("2 of 2 landed")
    desk.see("its check failed before, passes now")
    desk.press("j", "j", "d")
    desk.see("+ made")
    desk.back("+ made")
    desk.read("2 of 2 landed")
    desk.press("U")
    desk.read("Undo TASK-2?")
    desk.enter("Not yet")
    desk.see("1 of 2 landed")
    assert statuses(repo) == {"TASK-1": "Done", "TASK-2": "To Do"}
    assert git(repo, "ls-files", "*.py").split() == ["cents.py", "coupon.py", "expiry.py", "login.py"]


def test_a_whole_day_by_keys_alone(desk, rig, repo):
    start_five(desk)
    answer_and_switch(desk)
    work_beside(desk)
    review_and_merge(desk, rig, repo)
    compare_and_discard(desk, repo)
    plan_and_loop(desk, repo)
    morning_and_undo(desk, repo)
