"""`loopdeck merge`."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import click

from loopdeck.cli.agents import agent_name
from loopdeck.cli.client import call, here
from loopdeck.cli.events import follow, require_stream
from loopdeck.model.changes import Topic
from loopdeck.model.errors import Refusal
from loopdeck.model.merge import MergeOutcome
from loopdeck.model.text import printable
from loopdeck.store.paths import DeckPaths

OUTPUT_S = 0.3
"""How often the output is read. It is a file, and tells nobody when it grows."""


def work_options(command: Callable[..., None]) -> Callable[..., None]:
    """What `merge` and `pr` both take, and pass on to `gate_work`."""
    for option in (
        click.option("-y", "--yes", is_flag=True, help="Do not ask before the gate runs."),
        click.option("--leave-out", multiple=True, metavar="PATH", help="Go on without a withheld file."),
        click.option(
            "--allow", multiple=True, metavar="PATH", help="Let a withheld file land, such as a very large one."
        ),
        click.option("--send-back", is_flag=True, help="Send a conflict or a red gate to the agent."),
        click.option("-m", "--message", default="", metavar="TEXT", help="For the commit that loopdeck makes."),
        click.option(
            "--gate", default="", metavar="CMD", help="A test command. The repository's own gate runs as well."
        ),
    ):
        command = option(command)
    return command


@click.command()
@agent_name
@work_options
def merge(name: str, **options: Any) -> None:
    """Gate a single agent's work in a clean checkout, and merge it if it passes.

    \b
    Example:
      loopdeck merge login --gate "make test" -m "Fix the login redirect"
    """
    paths = here()
    gate_work(paths, call(paths, "review.merge_plan", name=name), **options)


def gate_work(
    paths: DeckPaths,
    plan: Any,
    *,
    gate: str,
    message: str,
    send_back: bool,
    allow: tuple[str, ...],
    leave_out: tuple[str, ...],
    yes: bool,
) -> None:
    """Show the plan of a merge or a pull request, carry it out, and print how it ended."""
    name, by_pull = plan["agent"], bool(plan.get("pull"))
    plan |= {"gate": gate, "source": "--gate"} if gate.strip() else {}
    plan |= {"message": message} if message.strip() else {}
    plan |= {
        key: [os.path.normpath(path) for path in given]
        for key, given in (("allow", allow), ("leave_out", leave_out))
        if given
    }
    if not plan["gate"]:
        raise Refusal("No test command was found in this repository. Give the gate, as in --gate 'make test'.")
    rows = [_heading(plan)]
    rows += [f"! The work {each}" for each in plan["cautions"].splitlines()]
    rows += [f"Setup: {plan['setup']}"] if plan["setup"] else []
    rows.append(f"Gate, from {plan['source']}: {plan['gate']}")
    if plan.get("required", "") not in ("", plan["gate"]):
        rows.append(f"Then the repository's own gate: {plan['required']}")
    click.echo(printable("\n".join(rows)))
    # A gate given with --gate needs no confirmation, unless a setup command that the owner has not seen runs too.
    if not yes and not (gate.strip() and not plan["setup"]):
        if not os.isatty(0):
            raise Refusal("Nothing was run. If that is right, add --yes.")
        click.confirm(f"Run it, and {'push' if by_pull else 'merge'} if it passes?", abort=True)
    require_stream(paths)
    ended = follow_merge(paths, name, call(paths, "review.merge_start", plan=plan))
    if ended["outcome"] in (MergeOutcome.MERGED, MergeOutcome.OPENED):
        click.echo(printable(ended["said"]))
        return
    then = ""
    if ended["outcome"] == MergeOutcome.FAULTY and send_back:
        call(paths, "review.merge_send_back", name=name)
        then = f"\nIt has been sent to {name}."
    elif ended["outcome"] == MergeOutcome.FAULTY:
        then = f"\nThe inbox offers to send this to {name}."
        then += (
            " To decide yourself, add --allow PATH or --leave-out PATH."
            if "needs your word" in plan["cautions"]
            else ""
        )
    # The output of a gate of one command has just been printed.
    evidence = "" if ended["evidence"].startswith(f"$ {plan['gate']}\n") else ended["evidence"]
    nothing = "" if by_pull else "Nothing is merged."
    raise Refusal(printable(f"{nothing} {ended['said']}\n{evidence}".strip() + then))


def _heading(plan: Any) -> str:
    work = f"{plan['files']} file{'' if plan['files'] == 1 else 's'} of {plan['agent']}"
    if not plan.get("pull"):
        return f"Merge {work} into {plan['target']}."
    if number := plan["pull_number"]:
        return f"Add a commit to pull request #{number}: {plan['message']}"
    return f"Open a pull request into {plan['target']} with {work}: {plan['message']}"


def follow_merge(paths: DeckPaths, name: str, log: str) -> Any:
    """Print the output as it comes, until the merge has ended."""
    from loopdeck.repo.command import CONTROLS

    said, offset, decoder = "", 0, codecs.getincrementaldecoder("utf-8")("replace")
    while True:
        try:
            for merge in _progress(paths, name):
                running = merge["outcome"] == MergeOutcome.RUNNING
                if running and merge["said"] != said:
                    click.echo(f"{(said := merge['said'])}…")
                with suppress(FileNotFoundError), open(log, "rb") as file:
                    # The file starts afresh when the gate follows the setup.
                    file.seek(offset if offset <= os.fstat(file.fileno()).st_size else 0)
                    click.echo(printable(CONTROLS.sub("", decoder.decode(file.read()))), nl=False)
                    offset = file.tell()
                if not running:
                    return merge
        except KeyboardInterrupt:
            call(paths, "review.merge_cancel", name=name)


def _progress(paths: DeckPaths, name: str) -> Iterator[Any]:
    """How the merge stands, at each change and between changes."""
    merge = None
    for change in follow(paths, [Topic.MERGE], quiet_s=OUTPUT_S):
        if change["topic"] == Topic.DECK:
            merge = None
        elif change["key"] == name:
            merge = change["value"]
        if merge:
            yield merge
        elif change["topic"] == Topic.READY or change["key"] == name:
            raise Refusal(f"The app has restarted during the merge of {name}. Nothing ungated has landed. Merge again.")
