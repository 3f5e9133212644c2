"""The peer of the first frame: an empty Textual app, alone or in the place of the deck's app behind a keeper."""

import os
import sys

from textual.app import App
from textual.widgets import Static


class Empty(App):
    def compose(self):
        yield Static("No agents yet")


async def kept(host):
    import asyncio

    app = Empty()
    running = asyncio.create_task(app.run_async())
    host.ready()
    await host.wait_quit()
    app.exit()
    await running


if "LOOPDECK_KEEPER" in os.environ:
    from loopdeck.terminal.keeper.host import run_kept

    # Textual draws on stderr, which a keeper takes for its log.
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())
    run_kept(kept)
else:
    Empty().run()
