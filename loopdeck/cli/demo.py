"""`loopdeck demo`."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from loopdeck.cli.client import call
from loopdeck.cli.loop import follow_loop
from loopdeck.cli.standin import offer_standin
from loopdeck.model.changes import Topic
from loopdeck.model.errors import Refusal
from loopdeck.store.paths import DeckPaths

WATCHING_PACE_S = 1.5
LANES = 3


@click.command()
@click.option("--headless", is_flag=True, help="Answer for you, print the progress, and check the result.")
def demo(headless: bool) -> None:
    """Run a loop and two single agents on a sample repository. All are scripted stand-ins, so it needs no account.

    \b
    Examples:
      loopdeck demo
      loopdeck demo --headless
    """
    from loopdeck.cli.lifecycle import attach_deck

    if not headless and not (os.isatty(0) and os.isatty(1)):
        raise Refusal("The demo needs a terminal to show itself in. `loopdeck demo --headless` needs none.")
    folder = Path(tempfile.mkdtemp(prefix="loopdeck-demo-")).resolve()
    click.echo(f"Making a sample project in {folder}. Its agents are scripted stand-ins; the rest is loopdeck itself.")
    with sample_loop(folder, 0 if headless else WATCHING_PACE_S) as (paths, name):
        if headless:
            _follow_and_answer(paths, name)
        else:
            start_single_agents(paths)
            attach_deck(paths)
    _report(paths.root, must_be_whole=headless)


@contextlib.contextmanager
def sample_loop(folder: Path, pace_s: float) -> Iterator[tuple[DeckPaths, str]]:
    """A deck that runs the sample's loop, with its settings and state in `folder`, apart from the owner's."""
    import threading

    from loopdeck.board import backlog as board
    from loopdeck.cli.lifecycle import ensure_deck, stop_deck
    from loopdeck.demo import sample
    from loopdeck.demo.standin.provider import PROVIDER, SWITCH
    from loopdeck.workflows.prepare import finish, take_survey

    root, scripts = folder / "pantry", folder / "scripts.json"
    scripts.write_text(sample.scripts(pace_s))
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        del os.environ[name]
    os.environ.update({"XDG_STATE_HOME": str(folder / "state"), "XDG_CONFIG_HOME": str(folder), SWITCH: str(scripts)})
    os.environ["XDG_DATA_HOME"] = str(folder / "data")
    offer_standin()
    sample.write_project(root)
    board.create_board(root, prefix=sample.PREFIX)
    for task in sample.tasks():
        board.create_task(root, task)
    sample.git(root, "add", "-A")
    sample.git(root, "commit", "-qm", "Start the pantry and its board")
    paths = DeckPaths.find(root)
    answers = {"gate": sample.GATE, "lanes": str(LANES), "provider": PROVIDER.name, "land": "local"}
    finish(take_survey(paths, os.environ, PROVIDER.name), answers, (), say=lambda step: None, stop=threading.Event())
    paths.create()
    paths.demo_mark.touch()
    ensure_deck(paths)
    try:
        yield paths, call(paths, "loop.run", charter="", overnight=False)["name"]
    finally:
        stop_deck(paths)


def start_single_agents(paths: DeckPaths) -> None:
    from loopdeck.demo import sample
    from loopdeck.demo.standin.provider import PROVIDER

    for name, (prompt, *_) in sample.SINGLE_AGENTS.items():
        call(paths, "new", name=name, provider=PROVIDER.name, autonomy="edit", prompt=prompt)


def _follow_and_answer(paths: DeckPaths, name: str) -> None:
    for change in follow_loop(paths, name):
        value = change["value"]
        if change["topic"] == Topic.LOG:
            click.echo(value["text"])
        elif value["kind"] in ("permission", "question"):
            with contextlib.suppress(Refusal):
                call(paths, "answer", id=value["id"], option="1")
                click.echo(f'The demo answers for you: "{value["options"][0]}" to {value["agent"]}: {value["text"]}')


def _report(root: Path, *, must_be_whole: bool) -> None:
    from loopdeck.demo import sample

    landed = sample.git(root, "log", "--reverse", "--format=%h %s", "--grep=^Task: ", "main").splitlines()
    tests = subprocess.run(sample.GATE, shell=True, cwd=root, capture_output=True, text=True)
    total = len(sample.tasks())
    click.echo("\n".join([f"\n{len(landed)} of {total} tasks are on main:", *(f"  {line}" for line in landed)]))
    click.echo(f"`{sample.GATE}` on main: {' '.join(tests.stderr.strip('-').split())}")
    click.echo(f"The sample stays in {root} for you to look at. Delete {root.parent} when you are done.")
    if must_be_whole and (tests.returncode or len(landed) != total):
        raise Refusal("The demo did not end with every task on main and the sample's tests passing.")
