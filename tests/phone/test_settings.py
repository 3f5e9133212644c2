"""Who may turn the phone on. What needs an ntfy server is in tests/real/test_phone.py."""

import subprocess
import sys

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.store import settings
from tests.harness import paths_at
from tests.runner.loops import configure
from tests.sandbox.helpers import gate, needs_bubblewrap

TOPIC = "loopdeck-0f3a9c1e5b7d2468ace013579bdf8642"
URL = f"https://ntfy.example.com/{TOPIC}"


@pytest.mark.parametrize("text", [f"[phone]\nurl = '{URL}'", "Phone.answers = true"])
def test_a_repository_can_neither_name_a_topic_nor_turn_answers_on(repo, text):
    (repo / "loopdeck.toml").write_text(text)
    with pytest.raises(Refusal, match=r"has \[phone\].*Remove it"):
        settings.load(paths_at(repo))


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("url = 'https://ntfy.example.com'", "line 2: phone.url.*SERVER/TOPIC"),
        (f"url = 'https://me:pw@ntfy.example.com/{TOPIC}'", "SERVER/TOPIC"),
        ("url = 'https://ntfy.example.com/alerts'\nanswers = true", "line 3: phone.answers.*guesses the topic"),
    ],
)
def test_a_bad_setting_is_named_without_the_topic(home, lines, words):
    configure(home, f"[phone]\n{lines}\n")
    with pytest.raises(Refusal, match=words) as refused:
        settings.load_own()
    assert TOPIC not in str(refused.value)


@pytest.mark.parametrize("before", ["", "[Phone]\nURL = ''\n[notify]\nbell = false\n", "phone.after_seconds = 120\n"])
def test_saving_keeps_the_other_lines_and_makes_the_file_private(home, before):
    configure(home, f"# Mine\ntheme = 'nord'\n{before}")
    settings.save_phone(URL, True)
    own, file = settings.load_own(), settings.owner_file()
    assert (own.phone.url, own.phone.answers, own.theme) == (URL, True, "nord")
    assert file.read_text().startswith("# Mine\n") and file.stat().st_mode & 0o777 == 0o600


@needs_bubblewrap
def test_a_sandbox_cannot_read_the_topic_or_the_token(repo, home, monkeypatch):
    (home / "dotfile").write_text(f"[phone]\nurl = '{URL}'\n")
    configure(home, f"[phone]\nurl = '{URL}'\n")
    monkeypatch.setenv("NTFY_TOKEN", TOPIC)
    look = "cat ~/.config/loopdeck/config.toml; echo $NTFY_TOKEN looked"
    assert TOPIC not in (seen := gate(repo, look, "writable ~/.config/loopdeck").tail) and "looked" in seen
    settings.owner_file().unlink()
    settings.owner_file().symlink_to(home / "dotfile")
    assert TOPIC not in (seen := gate(repo, f"cat ~/dotfile; {look}").tail) and "looked" in seen


def test_nothing_of_the_phone_is_imported_without_the_setting(repo):
    code = """
import asyncio, pathlib, sys
from loopdeck.deck.deck import Deck
from loopdeck.store.paths import DeckPaths
from loopdeck.terminal.host import LocalHost
async def run():
    paths = DeckPaths.find(pathlib.Path.cwd())
    paths.create()
    deck = Deck(paths, LocalHost())
    await deck.start()
    await deck.phone.reload()
    await deck.stop(for_good=True)
asyncio.run(run())
print([name for name in sys.modules if name.startswith(("loopdeck.phone", "segno", "httpx2"))])
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=repo, capture_output=True, text=True).stdout == "[]\n"
