"""Decks that answer on their sockets, and an `ssh` that runs its command on this machine under another HOME."""

import contextlib
import sys

import pytest

from loopdeck.api.control import control_socket
from loopdeck.hub.drafts import HubDrafts
from loopdeck.hub.hub import Hub
from loopdeck.hub.remote import machines
from loopdeck.model.inbox import Card
from loopdeck.model.reading import Option, Role
from loopdeck.store.paths import state_home
from loopdeck.store.settings import load_own
from loopdeck.ui.hub.app import HubApp, HubOptions
from tests.harness import deck_at
from tests.support import make_repo
from tests.ui.driving import Owner

SSH = """\
#!/bin/sh
while [ "$1" != -- ]; do shift; done
export HOME="$(dirname "$0")/$2"
exec sh -c "$3"
"""


def ssh_to(folder, **programs):
    """The `ssh` for these hosts. Each has a script as its `loopdeck`, or the real one for `...`, or none for None."""
    for host, script in programs.items():
        (folder / host / ".local/bin").mkdir(parents=True, exist_ok=True)
        (folder / host / ".profile").write_text("printf 'Welcome'\nPATH=/usr/bin:/bin\n")
        if script:
            real = f'exec {sys.executable} -P -m loopdeck "$@"'
            _program(folder / host / ".local/bin/loopdeck", f"#!/bin/sh\n{real if script is ... else script}\n")
    return _program(folder / "ssh", SSH)


def _program(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


@contextlib.asynccontextmanager
async def served(root, home=None):
    """A deck of this machine, or of the one with that HOME."""
    root = root if root.exists() else make_repo(root)
    async with contextlib.AsyncExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            if home:
                patch.setenv("HOME", str(home))
            deck = await stack.enter_async_context(deck_at(root))
            await stack.enter_async_context(control_socket(deck))
        yield deck


def post(deck, text, **more):
    """Put a card in the inbox. Returns the list that its answers go to."""
    answers = []

    async def take(item, choice):
        answers.append(choice)

    options = (Option("Go on", Role.YES), Option("Leave it", Role.NO))
    deck._services.inbox.handle(source := f"test{len(text)}", take)
    deck._services.inbox.post(f"{source}:card", Card("question", "", "Asks", text, options, **more))
    return answers


@contextlib.asynccontextmanager
async def at_the_hub(size=(140, 40)):
    hub = Hub(machines(load_own().hub))
    options = HubOptions(HubDrafts(state_home() / "drafts"), state_home() / "log", "textual-dark", {}, False, False)
    app = HubApp(hub, options)
    async with hub.following(), app.run_test(size=size, notifications=True) as pilot:
        yield Owner(hub, app, pilot)
