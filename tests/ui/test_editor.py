"""The field for an agent's words: pasted lines, drafts, history and the owner's editor."""

import pytest
from textual import events

from loopdeck.ui.screens.editor import MessageEditor
from tests.ui.driving import at_the_deck

pytestmark = pytest.mark.slow


async def editor_after(owner, key):
    await owner.press(key)
    await owner.until(lambda: isinstance(owner.app.focused, MessageEditor))
    return owner.app.focused


async def test_pasted_lines_are_sent_whole_and_come_back_from_the_history(repo):
    async with at_the_deck(repo) as owner:
        await owner.start("a")
        sent = []
        owner.deck.agents.send = lambda name, text: sent.append(text)
        await editor_after(owner, "m")
        owner.app.post_message(events.Paste("one\rtwo\r\nthree"))
        await owner.see("three")
        await owner.press("ctrl+j", "x", "enter")
        await owner.until(lambda: sent == ["one\ntwo\nthree\nx"])
        editor = await editor_after(owner, "m")
        assert editor.text == ""
        await owner.press("h", "up")
        assert editor.text == sent[0]
        await owner.press("down")
        assert editor.text == "h"


async def test_a_draft_survives_esc_and_a_restart(repo):
    async with at_the_deck(repo) as owner:
        await editor_after(owner, "plus")
        await owner.press(*"half", "escape")
        await owner.until(lambda: owner.deck.drafts.get("new agent") == "half")
    async with at_the_deck(repo) as owner:
        assert (await editor_after(owner, "plus")).text == "half"


async def test_the_owners_editor_changes_the_text_and_a_missing_one_loses_nothing(repo, monkeypatch):
    monkeypatch.setenv("VISUAL", """sh -c 'echo ready; read more; echo " $more" >> "$0"'""")
    async with at_the_deck(repo) as owner:
        editor = await editor_after(owner, "plus")
        await owner.press("a", "ctrl+g")
        await owner.until(lambda: getattr(owner.app.focused, "has_keyboard", False))
        await owner.see("ready")
        await owner.press("b", "enter")
        await owner.until(lambda: editor.text == "a b" and owner.app.focused is editor)
        monkeypatch.setenv("VISUAL", "no-such-editor")
        await owner.press("ctrl+g")
        await owner.see("`no-such-editor` failed")
        assert (editor.text, owner.deck.agents.views()) == ("a b", [])
