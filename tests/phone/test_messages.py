"""What a message holds, which buttons it gets, and when a button is good."""

import pytest

from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.reading import Option, Role
from loopdeck.phone.buttons import GOOD_FOR_S, PhoneButtons, ReplyFault
from loopdeck.phone.messages import MAX_BYTES, MAX_LINES, for_phone

YES, NO, WORDS = Option("Yes", Role.YES), Option("No", Role.NO), Option("Type something", Role.TEXT)
ALWAYS = Option("Yes, and don't ask again", Role.LASTING)
TOKEN = "ghp_" + "r8Kq2LmZ7vXw4TnB9cYd3HsF6jPa1GeU5oNi"


def shown(kind="permission", text="npm test", options=(YES, ALWAYS, NO), source="dialog", title="Bash", **more):
    return for_phone(InboxItem("1", f"{source}:a", Card(kind, "a", title, text, options, **more), 0), answers=True)


def labels(**card):
    return [label for label, _ in shown(**card).buttons]


def test_a_permission_has_the_narrow_yes_and_the_no_and_only_with_answers_on():
    assert shown().buttons == (("Yes", 0), ("No", 2)) and shown().text == "Bash\nnpm test"
    item = InboxItem("1", "dialog:a", Card("permission", "a", "Bash", "npm test", (YES, NO)), 0)
    assert for_phone(item, answers=False).buttons == ()
    edit = shown(text="cart.py", diff="@@ -1 +1 @@\n-old\n+new\n")
    assert edit.text.endswith("-old\n+new") and len(edit.buttons) == 2


@pytest.mark.parametrize(
    "card",
    [
        {"text": "é" * (MAX_BYTES // 2)},
        {"text": "ls" + "\n" * MAX_LINES + "rm -r ~"},
        {"text": "ls" + "\u2028" * MAX_LINES + "rm -r ~"},
        {"text": "cart.py", "diff": "+line\n" * 100},
        {"text": f"curl -u {TOKEN} example.com"},
        {"text": ".env", "diff": f"@@ -0,0 +1 @@\n+KEY={TOKEN[4:]}"},
        {"note": "Part of this is not on the agent's screen"},
    ],
)
def test_a_card_that_is_not_in_the_message_whole_has_no_yes(card):
    message = shown(**card)
    assert message.buttons == (("No", 2),)
    assert "at the deck" in message.text and TOKEN[4:] not in message.text
    assert len(message.text.encode()) < MAX_BYTES + 100


@pytest.mark.parametrize(
    ("card", "offered"),
    [
        ({"kind": "trust"}, []),
        ({"kind": "merge", "source": "loop"}, []),
        ({"kind": "escalation", "source": "loop"}, []),
        ({"kind": "question", "options": (YES, Option("Turn on full access"), NO)}, []),
        ({"kind": "question", "options": (Option("A"), WORDS), "multiple": True}, []),
        ({"title": "Ready to code?"}, ["No"]),
        ({"options": (Option("Yes, grant these permissions for this turn", Role.YES), NO)}, ["No"]),
        ({"options": (Option("In new words"), NO)}, ["No"]),
    ],
)
def test_nothing_that_lasts_or_widens_rights_has_a_button(card, offered):
    assert labels(**card) == offered


def test_a_question_has_its_first_options_as_buttons_and_all_of_them_in_its_text():
    options = (Option("Cents", detail="exact"), Option("Euros"), WORDS, Option("Chat about this"))
    asked = shown("question", "Round how?", options)
    assert asked.buttons == (("1. Cents", 0), ("2. Euros", 1)) and "1. Cents: exact" in asked.text
    lanes = (Option("As recommended: A", Role.YES), Option("B"), Option("C"), WORDS, NO, Option("Park the task"))
    assert labels(kind="question", options=lanes, source="loop") == ["1. As recommended: A", "2. B", "5. No"]


def test_a_button_is_good_once_for_its_own_card_and_soon_expires():
    buttons = PhoneButtons()
    yes, no, other, late, gone = (
        buttons.issue(*each, now=0) for each in [("1", 0), ("1", 2), *zip("234", [0] * 3, strict=True)]
    )
    assert buttons.spend(yes[:-1], 1) == (None, ReplyFault.FORGED)
    button, fault = buttons.spend(yes, 1)
    assert (button.item, button.option, fault) == ("1", 0, None)
    assert [buttons.spend(each, 2)[1] for each in (yes, no, other)] == [ReplyFault.REPLAYED] * 2 + [None]
    assert [buttons.spend(late, GOOD_FOR_S)[1] for _ in range(2)] == [ReplyFault.EXPIRED, ReplyFault.REPLAYED]
    buttons.end("4")
    assert buttons.spend(gone, 1)[1] is ReplyFault.STALE
