"""Renders screenshots/ from the running demo: `make screenshots`."""

import json
import os
import re
import sys
import tempfile
import time
from collections import deque
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from loopdeck.cli.demo import WATCHING_PACE_S, sample_loop, start_single_agents
from loopdeck.demo import sample
from tests.harness import running_deck
from tests.picture import animate, draw
from tests.support import GITCONFIG, make_repo, wait_until
from tests.tmux import Tmux

FOLDER = Path(__file__).parent.parent / "screenshots"
TOAST_EDGE = "▌"
PACE_S = 0.5
"""Only so that the timeline has some length."""
LOOPDECK = [sys.executable, "-m", "loopdeck"]
FILM_SIZE, FRAME_S = (120, 28), 0.4


def held_scripts(until):
    """The demo's scripts, but that PAN-1 and PAN-4 stop with their code written until the file exists."""
    scripts = json.loads(sample.scripts(PACE_S))
    for prompt, script in scripts.items():
        if re.match(prompt, "Lane: w1 · Task: PAN-1 ") or re.match(prompt, "Lane: w4 · Task: PAN-4 "):
            scripts[prompt] = script.replace("[[run ", f"[[until {until}]] [[run ")
    return json.dumps(scripts)


def shoot(tmux, name, *signs):
    """Wait for a frame that stands still, with no toast and all the signs: patterns, which may include colours."""
    last = deque(maxlen=5)

    def frame():
        captured = tmux.run("capture-pane", "-p", "-e", "-N")
        both = captured + re.sub(r"\x1b\[[0-9;:]*m", "", captured)
        last.append(captured)
        steady = last.count(captured) == last.maxlen and TOAST_EDGE not in captured
        return steady and all(re.search(sign, both) for sign in signs) and captured

    captured = wait_until(frame, lambda: f"not all of {signs} in:\n{tmux.screen()}")
    size = map(int, tmux.run("display", "-p", "#{pane_width} #{pane_height}").split())
    draw(captured, *size, FOLDER / f"{name}.png")
    print(FOLDER / f"{name}.png")


def visit(tmux, key, name, *signs):
    tmux.press(key)
    shoot(tmux, name, "esc back", *signs)
    tmux.press("Escape")
    wait_until(lambda: "esc back" not in tmux.screen(), tmux.screen)


def go_to(tmux, agent):
    def shown():
        return re.findall(r"[─·] (\S+) · standin", tmux.screen())

    for _ in range(12):
        if (before := wait_until(shown, tmux.screen)) == [agent]:
            return
        tmux.press("j")
        wait_until(lambda: shown() != before, tmux.screen)
    raise AssertionError(f"no row of {agent} in:\n{tmux.screen()}")


def tour(tmux, go_on):
    tmux.see("PAN-4 ")
    tmux.see("1 landed")
    go_to(tmux, "sorting")
    shoot(tmux, "deck", r"PAN-4 +standin +\S+ +\+\d", r"PAN-1 +standin +\S+ +\+\d", "units too", "y yes")
    go_to(tmux, "w4")
    tmux.run("resize-window", "-x", 132, "-y", 26)
    visit(tmux, "d", "diff", r"return(\x1b\[[0-9;]+m)+ ")
    visit(tmux, "g", "grid", "press a number", r"return dict\(totals\)")
    go_on.touch()
    tmux.see("6 landed")
    visit(tmux, "L", "timeline", "PAN-7.*✓")
    visit(tmux, "u", "usage", "Busiest limit")
    go_to(tmux, "sorting")
    tmux.run("resize-window", "-x", 80, "-y", 24)
    shoot(tmux, "deck-80x24", "Agents", "Tasks", "y yes.*q quit")
    tmux.run("resize-window", "-x", 45, "-y", 30)
    shoot(tmux, "deck-45x30", "Agents", "Tasks", "y Yes", r"\? help")


def hub(folder):
    """Beside the demo's deck, a second repository has one agent that asks and one that has replied."""
    with running_deck(make_repo(folder / "shop")) as cli:
        for name, script in (("totals", "[[say Cents or whole euros?]]"), ("login", "[[permit npm test]]")):
            cli("new", name, "--provider", "standin", "--prompt", script)
        with Tmux([*LOOPDECK, "hub"], folder, size=(120, 24)) as tmux:
            shoot(tmux, "hub", "npm test", "whole euros", "pantry", "y Yes")


class Film:
    """Records the screen with a caption under it. Waits are cut short, so a slow machine makes much the same film."""

    def __init__(self, tmux):
        self.tmux, self.frames, self.caption = tmux, [], ""

    def _frame(self):
        return f"{self.tmux.run('capture-pane', '-p', '-e', '-N')}\x1b[m\n\x1b[1;97m {self.caption}\n"

    def roll(self, pattern, most_frames=6):
        """Record until the screen matches."""
        seen, taken = [], [0.0]

        def matches():
            if time.monotonic() - taken[0] > FRAME_S:
                taken[0] = time.monotonic()
                if (frame := self._frame()) not in seen[-1:]:
                    seen.append(frame)
            return re.search(pattern, self.tmux.screen())

        wait_until(matches, self.tmux.screen, timeout=300)
        self.frames += [(frame, FRAME_S) for frame in seen[:: len(seen) // most_frames + 1]]

    def hold(self, caption, text, seconds=2.8):
        self.caption = caption
        self.tmux.read(text)
        self.frames.append((self._frame(), seconds))

    def answer(self, text, caption, key):
        for _ in range(4):
            if text in self.tmux.screen():
                break
            before = self.tmux.screen()
            self.tmux.press("Space")
            wait_until(lambda before=before: self.tmux.screen() != before, self.tmux.screen)
            self.tmux.read("Agents")
        self.hold(caption, text)
        self.tmux.press(key)
        wait_until(lambda: text not in self.tmux.screen(), self.tmux.screen)


def film(tmux):
    take = Film(tmux)
    tmux.see("needs you: git grep")
    take.hold("A loop works a board of eight tasks, beside two agents of your own.", "needs you: git grep")
    take.answer("sorting · Run a command", "space goes to the agent that needs you, and y answers it.", "y")
    take.roll("The list is sorted by name")
    tmux.press("d")
    take.hold("d shows its diff.", "key=str.lower)")
    tmux.press("M")
    take.hold("M runs your tests on the merge, and moves main only if they pass.", "test and merge")
    tmux.press("Enter")
    take.roll("passed the tests")
    take.hold(take.caption, "passed the tests", 2)
    for _ in range(2):
        tmux.read("esc")
        if "Agents" not in tmux.screen():
            tmux.press("Escape")
    take.caption = "Meanwhile, each task of the loop is checked, gated and landed."
    take.roll("needs you: How many", 16)
    take.answer("1 Four (recommended)", "A question holds only its own task.", "1")
    take.caption = "Meanwhile, each task of the loop is checked, gated and landed."
    take.roll("Commit the board|8 of 8 landed", 16)
    if "8 of 8 landed" not in tmux.screen():
        tmux.press("C")
    take.hold("At the end, one page says what landed, and why it counts as done.", "its check failed before", 5)
    animate(take.frames, FILM_SIZE[0], FILM_SIZE[1] + 2, FOLDER / "demo.gif")
    print(FOLDER / "demo.gif")


@contextmanager
def fresh_home():
    with tempfile.TemporaryDirectory() as home:
        folder = Path(home).resolve()
        (folder / ".gitconfig").write_text(GITCONFIG)
        env = {"PATH": os.environ["PATH"], "HOME": home, "LANG": "C.UTF-8", "COLORTERM": "truecolor"}
        with patch.dict(os.environ, env, clear=True):
            yield folder


def stills():
    with (
        fresh_home() as folder,
        patch.object(sample, "scripts", return_value=held_scripts(folder / "go-on")),
        sample_loop(folder, PACE_S) as (paths, _),
        Tmux(LOOPDECK, paths.root, size=(132, 36)) as tmux,
    ):
        start_single_agents(paths)
        tour(tmux, folder / "go-on")
        hub(folder)


def moving():
    with (
        fresh_home() as folder,
        sample_loop(folder, WATCHING_PACE_S) as (paths, _),
        Tmux(LOOPDECK, paths.root, size=FILM_SIZE) as tmux,
    ):
        start_single_agents(paths)
        film(tmux)


if __name__ == "__main__":
    stills()
    moving()
