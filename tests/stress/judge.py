"""The verdict, from outside loopdeck: the files that commands made, and the requests that reached the mock API."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Story:
    """What the owner did to one agent."""

    messages: dict = field(default_factory=dict)
    """Each text that must reach the model once, by a mark that only it holds."""
    discarded: list = field(default_factory=list)
    """Drafts that the owner deleted, which must never reach it."""
    turns: list = field(default_factory=list)
    """The names of the commands of each turn."""
    approved: set = field(default_factory=set)
    counts: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)


def wrong_commands(story, folder):
    """Each command appends one line to a file of its name."""
    for names in story.turns:
        for name in names:
            runs = len((folder / name).read_text().split()) if (folder / name).exists() else 0
            if runs > (name in story.approved):
                yield f"wrong approval: {name} ran {runs} times and was approved {int(name in story.approved)}"
            # A No may end the whole turn, and with it a command that was approved and had not begun.
            elif not runs and story.approved.issuperset(names):
                yield f"lost approval: {name} never ran"


def wrong_messages(story, requests):
    """Every request repeats the conversation, so a message that was doubled is twice in one of them."""
    conversations = [_told(body.get("messages") or body.get("input") or []) for body in requests]
    for mark, text in story.messages.items():
        whole = _squashed(text)
        if not any(whole in typed or whole in results for typed, results in conversations):
            yield f"lost message: {mark}"
        # Claude Code itself repeats the reason for a No, in a note of its own after the result.
        if any(typed.count(mark) + (mark in results) > 1 for typed, results in conversations):
            yield f"doubled message: {mark}"
    for draft in story.discarded:
        if any(draft in typed or draft in results for typed, results in conversations):
            yield f"sent draft: {draft}"


def _told(messages):
    """What the model was told, without white space: as the user's words, and as the results of its tools."""
    typed, results = [], []
    for message in messages:
        content = message.get("content") or []
        for part in [content] if isinstance(content, str) else content:
            is_result = message.get("role") == "tool" or (isinstance(part, dict) and part.get("type") == "tool_result")
            if is_result or _text(part).lstrip().startswith("[Tool call refused by user]"):
                results.append(_text(part))
            elif message.get("role") != "assistant":
                typed.append(_text(part))
    return _squashed(" ".join(typed)), _squashed(" ".join(results))


def _text(value):
    if isinstance(value, dict):
        value = [value.get("content"), value.get("text")]
    if isinstance(value, list):
        return " ".join(map(_text, value))
    return value or ""


def _squashed(text):
    return "".join(text.split())
