import pytest

from loopdeck.cli.lifecycle import stop_deck
from tests.terminal.keeper.support import SOURCE, TinyDeck, Window


@pytest.fixture
def idle_deck(tmp_path, monkeypatch):
    """A deck in a plain folder, not yet started."""
    monkeypatch.setenv("PYTHONPATH", SOURCE)
    deck = TinyDeck(tmp_path)
    yield deck
    (tmp_path / "busy").unlink(missing_ok=True)
    stop_deck(deck.paths)


@pytest.fixture
def deck(idle_deck):
    assert idle_deck.start()
    return idle_deck


@pytest.fixture
def window():
    opened = []

    def open_window(*args, **options):
        opened.append(Window(*args, **options))
        return opened[-1]

    yield open_window
    for each in opened:
        each.close()
