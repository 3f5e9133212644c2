"""`loopdeck phone`."""

from __future__ import annotations

import asyncio
import io
import os
import secrets
from urllib.parse import urlsplit

import click
from pydantic import ValidationError

from loopdeck.cli.client import NoDeck, call, here, refuse_hosted
from loopdeck.model.errors import Refusal
from loopdeck.model.sandbox import LOOPBACK
from loopdeck.model.text import printable
from loopdeck.store import settings
from loopdeck.store.paths import recorded_decks
from loopdeck.store.settings.phone import PhoneSettings

PUBLIC_SERVER = "https://ntfy.sh"
PATIENCE_S = 20
SEEN_BY_THE_SERVER = """\
{host} will see, and by default keep for 12 hours:
  - the names of your repositories, agents and tasks, and this machine's address
  - each card that waits: its command, question, short diff, or the last lines of a pane
  - how each loop has ended
Likely secrets are hidden, and some may be missed. Nothing is encrypted end to end.
Whoever knows the topic can read all this too."""
ANSWERING = (
    "With answers on, the server's operator and whoever knows the topic can also approve\n"
    "an agent's command in your place."
)


@click.command()
@click.option("--server", metavar="URL", help=f"Make a new topic on this ntfy server; the first is on {PUBLIC_SERVER}.")
@click.option("--new", is_flag=True, help="Replace the topic, as when somebody else has learned it.")
@click.option("--answers/--no-answers", default=None, help="Let buttons answer cards. It is off at first.")
@click.option("--off", is_flag=True, help="Forget the topic, and send nothing any more.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
def phone(server: str | None, new: bool, answers: bool | None, off: bool, yes: bool) -> None:
    """Send waiting cards to your phone through ntfy. It shows the topic as a QR code, and sends a test message.

    \b
    Examples:
      loopdeck phone
      loopdeck phone --server https://ntfy.example.com --answers
    """
    refuse_hosted(here())
    if off and (server or new or answers):
        raise click.UsageError("--off goes with no other option.")
    if off:
        _save(PhoneSettings())
        click.echo("The phone is off: nothing is sent, and no button works.")
        return
    old = settings.load_own().phone
    if answers is False and old.answers:
        # Do this first, so that it holds even if the server cannot be reached.
        _save(old := old.model_copy(update={"answers": False}))
    wanted = _wanted(old, server, new, answers)
    click.echo(_what_is_seen(wanted))
    if not yes and (wanted.url != old.url or wanted.answers > old.answers):
        if not os.isatty(0):
            raise Refusal("Nothing was sent or changed. Run this in a terminal, or agree with --yes.")
        click.confirm("Go on?", abort=True)
    asyncio.run(_send_test(wanted.url))
    _save(wanted)
    _show(wanted)


def _wanted(old: PhoneSettings, server: str | None, new: bool, answers: bool | None) -> PhoneSettings:
    url, old_server = old.url, old.url.rpartition("/")[0]
    server = (server or old_server or PUBLIC_SERVER).strip().rstrip("/")
    server = server if "://" in server else f"https://{server}"
    if new or server != old_server:
        url = f"{server}/loopdeck-{secrets.token_hex(16)}"
    try:
        return PhoneSettings(url=url, answers=old.answers if answers is None else answers)
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("url",):
            raise Refusal("--server takes an address such as https://ntfy.example.com, with no login.") from None
        raise Refusal(f"Answers stay off: {first['ctx']['error']}.") from None


def _what_is_seen(wanted: PhoneSettings) -> str:
    place = urlsplit(wanted.url)
    lines = [SEEN_BY_THE_SERVER.format(host=place.netloc), *([ANSWERING] if wanted.answers else [])]
    if place.hostname in (*LOOPBACK, "::1"):
        lines.append("A phone cannot reach this address, which is this machine's own.")
    elif place.scheme == "http":
        lines.append("This address is not https, so the same goes for anyone on the network in between.")
    return "\n".join(lines)


async def _send_test(url: str) -> None:
    from loopdeck.phone.ntfy import Ntfy, PhoneMessage

    ntfy = Ntfy(url, os.environ)
    try:
        await ntfy.publish(PhoneMessage("loopdeck", "This is a test. Cards that wait for you will arrive here."))
    except Refusal as refusal:
        raise Refusal(f"The test message was not sent, so nothing was set up. {refusal}") from None
    finally:
        await ntfy.close()


def _save(wanted: PhoneSettings) -> None:
    settings.save_phone(wanted.url, wanted.answers)
    for paths in recorded_decks():
        try:
            call(paths, "phone.reload", patience_s=PATIENCE_S)
        except NoDeck:
            pass
        except Refusal:
            click.echo(printable(f"The deck of {paths.root} is older. Run `loopdeck restart` there."), err=True)


def _show(wanted: PhoneSettings) -> None:
    import segno

    code = io.StringIO()
    segno.make_qr(wanted.url).terminal(code, compact=True, border=2)
    click.echo()
    for row in code.getvalue().splitlines():
        # The blocks are the code's light squares, so it would be inverted on a light terminal.
        click.secho(row, fg="bright_white", bg="black")
    server, _, topic = wanted.url.rpartition("/")
    click.echo(f"\nScan this, or subscribe in the ntfy app. A test message waits there.\n  server  {server}")
    click.echo(f"  topic   {topic}\nIt is saved in {settings.owner_file()}. Keep it as you would a password.")
    if wanted.answers:
        click.echo("Answers are on. `loopdeck phone --no-answers` turns them off.")
    else:
        click.echo("Answers are off. `loopdeck phone --answers` adds buttons.")
