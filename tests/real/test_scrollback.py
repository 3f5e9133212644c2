"""Search and copy in the pane of the real Claude Code, which is full-screen and so has no scrollback of its own."""

from tests.rig.mock_anthropic import bash
from tests.support import eventually
from tests.ui.driving import at_the_deck

FINDING = "Finding {0}: **the** `price_{0}` is rounded twice, which a line that is far too long for one row explains."


async def test_what_has_scrolled_far_out_of_view_is_found_as_it_was_shown_and_copied_whole(rig, repo, monkeypatch):
    copied = []

    async def copy(app, text):
        copied.append(text)
        return "Copied."

    monkeypatch.setattr("loopdeck.ui.pane.outer_terminal.copy", copy)
    reply = "\n\n".join([*map(FINDING.format, range(60)), "That is all."])
    rig.script("anthropic", {"audit": [{"tools": [bash("seq -f 'case_%g passed' 1500")]}, {"text": reply}]})
    async with at_the_deck(repo) as owner:
        await owner.deck.agents.new("a", provider="claude", worktree=False, prompt="#audit")
        await owner.until(lambda: any("That is all." in entry.text for entry in owner.deck.agents.conversation("a")))
        await owner.see("Finding 59: the price_59 is")
        assert "price_7 " not in owner.text()
        # As just after a reply, when the deck has not read the transcript yet.
        monkeypatch.setattr(owner.deck.agents, "conversation", lambda name: [])
        for count, words in enumerate(("the price_7 is", "case_1490"), 1):
            await owner.press("left_square_bracket", "slash", *words, "enter")
            await owner.until(lambda: "n older" in owner.text() and "not found" not in owner.text())
            await owner.press("V", "y")
            await eventually(lambda count=count: len(copied) == count, owner.text)
        assert copied == [FINDING.format(7).replace("*", "").replace("`", ""), "case_1490 passed"]
