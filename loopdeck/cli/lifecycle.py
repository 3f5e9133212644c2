"""Opening, starting, restarting and stopping the deck of a repository."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress

import click

from loopdeck import processes
from loopdeck.cli.client import call, here, refuse_hosted
from loopdeck.cli.printing import report_unsent
from loopdeck.cli.why_down import NO_DECK, STATE_PATIENCE_S, has_lost_socket, keeper_state, socket_gone, why_down
from loopdeck.model.errors import Refusal
from loopdeck.store.paths import DeckPaths
from loopdeck.terminal.keeper import client, lock
from loopdeck.terminal.keeper.attach import attach, terminal_size
from loopdeck.terminal.keeper.plan import KeeperPlan
from loopdeck.terminal.keeper.wire import QUIT_GRACE_S, Channel, Message

APP = "loopdeck.cli.serve"
# Long enough for the slowest exit of one app, and then the start of the next on a busy machine.
PATIENCE_S = QUIT_GRACE_S + 90


@click.command()
def start() -> None:
    """Start the deck in the background, and return once it answers."""
    started = ensure_deck(here())
    click.echo(f"The deck {'has started' if started else 'is running already'}. `loopdeck` opens it.")


@click.command()
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
def stop(yes: bool) -> None:
    """End the deck and its agents. Worktrees and the journal stay.

    \b
    Example:
      loopdeck stop --yes
    """
    paths = here()
    refuse_hosted(paths)
    with suppress(Refusal):  # An app that is down, or of another release, is stopped all the same.
        report_unsent(call(paths, "unsent", patience_s=STATE_PATIENCE_S))
    if not yes and _at_terminal() and (loss := _what_stopping_ends(paths)):
        click.confirm(f"Stop the deck of {paths.root.name} and end {loss}?", abort=True)
    click.echo("The deck has stopped." if stop_deck(paths) else NO_DECK)


@click.command()
def restart() -> None:
    """Start the app afresh, say after an upgrade. The agents keep running."""
    paths = here()
    refuse_hosted(paths)
    if (holder := lock.holder(str(paths.lock))) and holder.foreground:
        raise _in_foreground(holder)
    if (channel := client.send(str(paths.keeper_socket), "restart", python=sys.executable)) is None:
        raise Refusal(why_down(paths))
    if _await_app(paths, channel) is None:
        raise Refusal("The deck was stopped before it had restarted. `loopdeck start` starts it.")
    click.echo("The app has restarted.")


def open_deck(foreground: bool) -> None:
    if foreground:
        _run_in_foreground(here())
    else:
        attach_deck(here())


def attach_deck(paths: DeckPaths) -> None:
    """Show the deck in this terminal until it is detached or stopped."""
    refuse_hosted(paths)
    _require_terminal()
    paths.create()
    if starting := _launch(paths, APP):
        parting = _attach_while_starting(paths, starting)
    else:
        ensure_deck(paths, APP)
        if (holder := lock.holder(str(paths.lock))) and holder.foreground:
            raise _in_foreground(holder)
        parting = attach(str(paths.keeper_socket))
    with suppress(OSError):  # The terminal may have been closed.
        os.write(1, f"{parting}\n".encode())


def ensure_deck(paths: DeckPaths, app: str = APP) -> bool:
    """Return once the control socket answers, and say whether this call started the deck."""
    refuse_hosted(paths)
    paths.create()
    started = False
    for _ in _attempts():
        if channel := client.send(str(paths.keeper_socket), "start"):
            up = _await_app(paths, channel) is not None
        elif channel := _launch(paths, app):
            if _await_app(paths, channel) is None:
                raise Refusal(f"The deck ended while it was starting. The log is {paths.log}")
            up = started = True
        else:
            # Another command is starting or stopping it, or it runs in the foreground.
            up = bool((holder := lock.holder(str(paths.lock))) and holder.foreground)
            if holder and not up and has_lost_socket(paths):
                raise Refusal(socket_gone(paths))
        if up and (connection := client.connect(str(paths.control_socket))):
            connection.close()
            return started
    raise _stuck(paths)


def stop_deck(paths: DeckPaths) -> bool:
    """Return once the deck and its agents are gone, and say whether there was one.

    It goes by a signal and not by the socket, so that it also stops a deck of another release.
    """
    refuse_hosted(paths)
    if not paths.lock.exists():
        return False
    found = False
    for _ in _attempts():
        if holder := lock.holder(str(paths.lock)):
            if not processes.ask_to_end(holder.pid, lock.STOP_SIGNAL, PATIENCE_S):
                break
            return True
        if (lock_fd := lock.try_lock(str(paths.lock))) is not None:
            try:
                processes.end_leftovers(paths.id, str(paths.state))
            finally:
                os.close(lock_fd)
            return found
        found = True
    raise _stuck(paths)


def _launch(paths: DeckPaths, app: str) -> Channel | None:
    """Start a keeper, unless the deck is taken. The channel will say whether its app came up."""
    if (lock_fd := lock.try_lock(str(paths.lock))) is None:
        return None
    try:
        # Create the folders again: the previous keeper may have removed one just before it released the lock.
        paths.create()
        return client.launch(_plan(paths, app), lock_fd)
    finally:
        os.close(lock_fd)


def _attach_while_starting(paths: DeckPaths, starting: Channel) -> str:
    """Attach at once, so that the keeper can show a notice while its app loads."""
    with closing(starting):
        try:
            return attach(str(paths.keeper_socket))
        except Refusal:
            # A keeper whose app has refused to start may be gone before the attach. It has left the reason here.
            with suppress(TimeoutError):
                client.await_reply(starting, 0)
            raise


def _run_in_foreground(paths: DeckPaths) -> None:
    import asyncio

    from loopdeck.cli.serve import serve
    from loopdeck.terminal.host import LocalHost

    async def run() -> None:
        host, loop = LocalHost(), asyncio.get_running_loop()
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, host.quit, "lost")
        loop.add_signal_handler(lock.STOP_SIGNAL, host.stop)
        # Claimed only while the signal has a handler: without one it would leave the terminal raw.
        claim_fd = lock.claim(str(paths.lock), foreground=True)
        try:
            await serve(paths, host, interface=True)
        finally:
            await host.close()
            os.close(claim_fd)

    refuse_hosted(paths)
    _require_terminal()
    paths.create()
    with ExitStack() as stack:
        stack.callback(os.close, _lock_for_foreground(paths))
        paths.create()
        os.environ[processes.DECK_MARK] = str(paths.state)
        processes.end_leftovers(paths.id, str(paths.state))
        stack.callback(processes.end_leftovers, paths.id, str(paths.state))
        asyncio.run(run())


def _lock_for_foreground(paths: DeckPaths) -> int:
    for _ in _attempts():
        if (lock_fd := lock.try_lock(str(paths.lock))) is not None:
            return lock_fd
        if holder := lock.holder(str(paths.lock)):
            if holder.foreground:
                raise _in_foreground(holder)
            raise Refusal("This deck runs in the background already. `loopdeck` attaches, `loopdeck stop` ends it.")
    raise _stuck(paths)


def _plan(paths: DeckPaths, app: str) -> KeeperPlan:
    places = paths.root, paths.state, paths.keeper_socket, paths.control_socket, paths.lock, paths.log
    root, state, keeper_socket, control_socket, lock_file, log = map(str, places)
    return KeeperPlan(paths.id, root, state, keeper_socket, control_socket, lock_file, log, app, *terminal_size())


def _attempts() -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        yield
        time.sleep(0.03)


def _await_app(paths: DeckPaths, channel: Channel) -> Message | None:
    try:
        return client.await_reply(channel, PATIENCE_S)
    except TimeoutError:
        raise _stuck(paths) from None


def _what_stopping_ends(paths: DeckPaths) -> str:
    if lock.holder(str(paths.lock)) is None:
        return ""
    with suppress(Refusal):  # A keeper of another release will not say.
        if state := keeper_state(paths):
            return ", ".join(state["running"])
    return "its agents"


def _at_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def _require_terminal() -> None:
    if not _at_terminal():
        raise Refusal("The deck needs a terminal to show itself in. Without one, use `loopdeck start` and `status`.")


def _in_foreground(holder: lock.LockHolder) -> Refusal:
    return Refusal(
        f"This deck runs with --foreground in another terminal (process {holder.pid}), and has no keeper. "
        "Use it there, or end it with `loopdeck stop`."
    )


def _stuck(paths: DeckPaths) -> Refusal:
    holder = lock.holder(str(paths.lock))
    who = f"The deck (process {holder.pid})" if holder else f"Whatever holds {paths.lock}"
    return Refusal(f"{who} has not responded in {PATIENCE_S} s. See {paths.log}, and end it with `kill` if need be.")
