"""No stored name is ever lost. `names.txt` lists them all, and only grows."""

import importlib
import os
import re
from pathlib import Path

import pytest

import loopdeck
from loopdeck.agents.outbox import MessageStage
from loopdeck.loop.events import Event
from loopdeck.runner.event_kinds import EVENTS
from loopdeck.store.documents import Document
from tests.store.names import faults, stored_names

LIST = Path(__file__).with_name("names.txt")
PACKAGE = Path(loopdeck.__file__).parent
SOURCES = {path.relative_to(PACKAGE.parent): path.read_text() for path in sorted(PACKAGE.rglob("*.py"))}
COLUMNS = [Document("message-stage", MessageStage)]
"""Values that have a column of their own."""


@pytest.fixture(scope="module")
def documents():
    declaring = [".".join(path.with_suffix("").parts) for path, text in SOURCES.items() if "Document(" in text]
    values = [value for name in declaring for value in vars(importlib.import_module(name)).values()]
    return [*{value for value in values if isinstance(value, Document)}, *EVENTS, *COLUMNS]


def test_no_stored_name_is_lost_and_every_one_is_listed(documents):
    listed = set(LIST.read_text().splitlines())
    if found := faults(documents, sorted(listed)):
        pytest.fail("\n".join(found[:10]), pytrace=False)
    new = {line for document in documents for line in stored_names(document)} - listed
    if os.environ.get("REWRITE"):
        LIST.write_text("".join(f"{line}\n" for line in sorted(listed | new)))
    elif new:
        advice = "Run `REWRITE=1 pytest tests/store/test_names.py` and commit names.txt, to list these new stored names"
        pytest.fail("\n".join([f"{advice}:", *sorted(new)[:10]]), pytrace=False)


def test_no_two_documents_share_a_kind(documents):
    kinds = [document.kind for document in documents]
    assert not {kind for kind in kinds if kinds.count(kind) > 1}


def test_every_event_of_a_loop_has_a_stored_name(documents):
    def leaves(kind):
        # `dataclass(slots=True)` makes a second class, and the first stays a subclass until it is collected.
        below = [each for each in kind.__subclasses__() if "__slots__" in vars(each)]
        return [leaf for each in below for leaf in leaves(each)] or [kind]

    # A goal and a pull request are stored whole, without their events.
    journaled = {kind for kind in leaves(Event) if not re.search(r"\.(goal|pulls|forge_steps)\b", kind.__module__)}
    unnamed = sorted(kind.__name__ for kind in journaled - {document.shape for document in EVENTS})
    assert not unnamed, f"Add a line for each of {unnamed} to loopdeck/runner/event_kinds.py."


def test_nothing_is_stored_but_through_a_document():
    raw = [str(path) for path, text in SOURCES.items() if path.parts[1] != "store" and "db.put(" in text]
    assert not raw, f'In {raw}, declare `NAME = Document("kind", Shape)` and call `NAME.put(db, key, value)`.'
