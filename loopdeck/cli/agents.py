"""Commands that start and drive one agent."""

from __future__ import annotations

import time
from typing import Any

import click

from loopdeck.cli.client import call, here
from loopdeck.cli.events import follow
from loopdeck.cli.printing import report_start, report_unsent
from loopdeck.cli.starting import call_or_start
from loopdeck.model.changes import Topic
from loopdeck.model.errors import Refusal
from loopdeck.model.states import Autonomy, State

COMPLETION_PATIENCE_S = 2
DEADLINE_CHECK_S = 0.1
CLOSED = {"state": State.EXITED, "caught_up": True, "message": "it was closed"}
"""What `wait` takes an agent for once the deck no longer has it."""
AUTONOMY = click.Choice([level.value for level in Autonomy], case_sensitive=False)
STATE = click.Choice([state.value for state in State], case_sensitive=False)
_STATES = f"May be given several times. One of: {', '.join(State)}."


def _complete_name(ctx: click.Context, param: click.Parameter, begun: str) -> list[str]:
    try:
        agents = call(here(), "status", patience_s=COMPLETION_PATIENCE_S)["agents"]
    except Refusal:
        return []
    return [agent["name"] for agent in agents if agent["name"].startswith(begun)]


agent_name = click.argument("name", shell_complete=_complete_name)


@click.command()
@click.argument("name")
@click.option(
    "--provider",
    default="",
    metavar="P",
    help="One that `doctor` lists. Default: the setting, or the first that is ready. A,B: one of each.",
)
@click.option("--autonomy", type=AUTONOMY, help="What it may do without asking. Default: the setting, or ask.")
@click.option(
    "--model", default="", metavar="M", help="As the provider names it. Default: the setting, or the provider's own."
)
@click.option("--effort", default="", metavar="E", help="Its reasoning effort, such as low or high.")
@click.option("--no-worktree", is_flag=True, help="Work in the repository's own checkout.")
@click.option("--prompt", default="", metavar="TEXT", help="Its first message.")
@click.option("--resume", default="", metavar="ID", help="Go on with a conversation from `loopdeck conversations`.")
def new(name: str, no_worktree: bool, provider: str, **options: str | None) -> None:
    """Start an agent in a worktree of its own.

    \b
    Examples:
      loopdeck new login --autonomy edit --prompt "Fix the login redirect"
      loopdeck new totals --provider claude,codex --prompt "Round totals to cents"
    """
    providers = provider.lower().replace(",", " ").split()
    if len(providers) <= 1:
        report_start(call_or_start("new", name=name, provider="".join(providers), worktree=not no_worktree, **options))
        return
    if options.pop("model"):
        raise click.UsageError("--model fits one provider. For several, set providers.NAME.model in the settings.")
    if options.pop("resume") or no_worktree:
        raise click.UsageError("Agents that are compared start afresh, each in a worktree of its own.")
    for agent in call_or_start("compare.new", name=name, providers=providers, **options):
        report_start(agent)
    click.echo(f"`loopdeck compare {name}` compares them.")


@click.command()
@click.argument("name")
@click.argument("command", nargs=-1)
@click.option("--worktree", is_flag=True, help="Give it a worktree of its own.")
@click.option(
    "--in", "beside", metavar="AGENT", shell_complete=_complete_name, help="Open it in this agent's worktree."
)
def shell(name: str, command: tuple[str, ...], worktree: bool, beside: str | None) -> None:
    """Open a plain terminal pane, with your shell or COMMAND.

    \b
    Examples:
      loopdeck shell server -- npm run dev
      loopdeck shell tests --in login -- npm test
    """
    if beside is None:
        report_start(call_or_start("shell", name=name, command=command, worktree=worktree))
    elif worktree:
        raise click.UsageError("--in uses the agent's worktree, and --worktree makes a new one. Give one of them.")
    else:
        report_start(call(here(), "beside.shell", beside=beside, name=name, command=command))


# With `-h`, a text such as "- fix the test" would be read as a row of short options, and print the help.
@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@agent_name
@click.argument("text")
def send(name: str, text: str) -> None:
    """Queue a message. It is typed once the agent is idle and its input box is empty.

    A shell pane gets it at once, with Enter, whatever it is running.

    \b
    Example:
      loopdeck send login "Add a test for it"
    """
    call(here(), "send", name=name, text=text)


@click.command()
@click.argument("id")
@click.argument("option", required=False)
@click.option("--text", default="", help="The words for a free-text option, or the reason for a No.")
@click.option("--deck", metavar="DECK", help="Answer in this deck: a name from `status --all`, or a repository's.")
def answer(id: str, option: str | None, text: str, deck: str | None) -> None:
    """Answer an inbox item. OPTION is yes, no, a number from 1, or numbers such as 1,3.

    \b
    Examples:
      loopdeck answer 7 yes
      loopdeck answer 8 no --text "Use the staging database"
      loopdeck answer --deck box:shop 3 yes
    """
    if deck is None:
        call(here(), "answer", id=id, option=option, text=text)
        return
    from loopdeck.cli.hub import answer_in_deck  # Imported late, as it would slow every other answer.

    answer_in_deck(deck, id=id, option=option, text=text)


@click.command()
@agent_name
def capture(name: str) -> None:
    """Print a pane's screen as text.

    \b
    Example:
      loopdeck capture login | tail
    """
    click.echo(call(here(), "capture", name=name))


@click.command()
@agent_name
@click.option("--until", "states", type=STATE, multiple=True, required=True, metavar="STATE", help=_STATES)
@click.option("--timeout", type=click.FloatRange(min=0), metavar="S", help="Exit 1 after this many seconds.")
def wait(name: str, states: tuple[str, ...], timeout: float | None) -> None:
    """Wait for an agent's state. It is idle only once its queued messages are answered.

    \b
    Example:
      loopdeck wait login --until permission --until idle --timeout 600
    """
    deadline = None if timeout is None else time.monotonic() + timeout
    agents: dict[str, Any] = {}
    agent, ready = None, False
    for change in follow(here(), [Topic.AGENT], quiet_s=None if timeout is None else DEADLINE_CHECK_S):
        if change["topic"] == Topic.DECK:
            agents, ready = {}, False
        elif change["topic"] == Topic.AGENT:
            agents[change["key"]] = change["value"]
        ready = ready or change["topic"] == Topic.READY
        if ready:
            if agent is None and name not in agents:
                there = f"There are: {', '.join(agents)}." if agents else "`loopdeck new NAME` starts one."
                raise Refusal(f'No agent is named "{name}". {there}')
            agent = agents.get(name) or CLOSED
            if agent["state"] in states and agent["caught_up"]:
                click.echo(agent["state"])
                return
            if agent["state"] == State.EXITED:
                raise Refusal(f"{name} has exited ({agent['message']}).")
        if agent and deadline is not None and time.monotonic() >= deadline:
            queued = ", and a message waits for it" if agent["queued"] else ""
            raise Refusal(f"{name} was not {' or '.join(states)} within {timeout:g} s. It is {agent['state']}{queued}.")


@click.command()
@agent_name
@click.option("--remove-worktree", is_flag=True, help="Remove its worktree and branch too, unless they hold work.")
def close(name: str, remove_worktree: bool) -> None:
    """End an agent and all that it started. Its worktree stays.

    \b
    Example:
      loopdeck close login --remove-worktree
    """
    report_unsent(call(here(), "close", name=name, remove_worktree=remove_worktree))


@click.command()
@agent_name
def revive(name: str) -> None:
    """Start an agent that has exited again, in the same folder and conversation.

    \b
    Example:
      loopdeck revive login
    """
    report_start(call_or_start("revive", name=name))


@click.command()
@agent_name
@click.argument("new_name", metavar="NEW")
def rename(name: str, new_name: str) -> None:
    """Give an agent or a shell pane another name. It runs on, in the same worktree and on the same branch.

    \b
    Example:
      loopdeck rename fix-login login
    """
    call(here(), "rename", name=name, new_name=new_name)
