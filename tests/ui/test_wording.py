"""What the screen rewords or shortens, and what it must leave as it is."""

import pytest

from loopdeck.model.inbox import Card
from loopdeck.providers.common.diffs import unified
from loopdeck.ui.plain_words import plain
from loopdeck.ui.short_paths import shortened


def edit(path):
    return Card("permission", "a", "Edit", path, diff=unified(path, "old\n", "++ /trees/a/x\n"))


def test_an_edit_in_the_agents_folder_is_shown_by_its_relative_path():
    assert shortened(edit("/trees/a/src/b.py"), "/trees/a") == edit("src/b.py")


@pytest.mark.parametrize(
    "path", ["/trees/ab/x", "/trees/a/../b/x", "/etc/trees/a/x", "/trees/a//etc/x", "/trees/a/~/x"]
)
def test_any_other_path_stays_whole(path):
    assert shortened(edit(path), "/trees/a") == edit(path)


def test_a_command_stays_whole():
    card = Card("permission", "a", "Run", "/trees/a/clean.sh")
    assert shortened(card, "/trees/a") == card


def test_the_protocols_words_are_put_plainly_but_not_in_commands_flags_or_paths():
    assert plain("A lane's work meets the gate. Lanes wait.") == "An agent's work meets the test command. Agents wait."
    kept = "`make gate` with --lane-gate, see /logs/lane/gate.log and charter.md"
    assert plain(kept) == kept
