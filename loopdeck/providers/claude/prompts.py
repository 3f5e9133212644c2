"""Pastes text into the input box so that Claude Code treats it as a prompt, never as a command."""

from __future__ import annotations

import re
import unicodedata

from loopdeck.providers.common.scripts import bracketed

MAX_UNFOLDED = 20_000
"""In characters. Longer text goes in as one folded paste, because the box is redrawn for each piece."""

_PIECE = re.compile(r"[^\n]{0,500}\n|[^\n]{1,500}")
# Claude Code replaces a pasted picture path with the picture, unless the path arrives in two pastes.
_IN_PICTURE_NAME = re.compile(r"(?<=\.)(?=(?:png|jpe?g|gif|webp)\b)", re.I)
_FOLDED = re.compile(r"\[Pasted text #\d+(?: \+(\d+) lines?)?\]")
_SCROLLED = re.compile(r"\[↑ (\d+) more\]\n")
_EXITS = ("exit", "quit", ":q", ":q!", ":wq", ":wq!")
_JOINERS = "\u200c\u200d"
_FILLERS = "\u115f\u1160\u2800\u3164\uffa0"


def as_prompt(text: str) -> str:
    """The text, changed just enough that Claude Code sends it to the model and does not run it as a command.

    A leading space or an invisible character would not work: both are removed before the check for a command.
    """
    text = "".join(char for char in text if unicodedata.category(char) != "Cf" or char in _JOINERS)
    bare = _bare(text)
    if bare.startswith(("/", "!", "@")):
        return "\\" + text.lstrip()
    return text.rstrip() + "." if bare.lower() in _EXITS else text


def paste(text: str) -> bytes:
    # The final space closes a completion that Enter would accept, and keeps a backslash from escaping the Enter.
    text = as_prompt(text) + " "
    return bracketed(text) if len(text) > MAX_UNFOLDED else in_pieces(text)


def in_pieces(text: str) -> bytes:
    """Split text into pastes too short to be folded into `[Pasted text]`, which the model is told to trust less.

    Every byte is inside a paste, so a dialog that opens meanwhile ignores all of it.
    """
    return b"".join(bracketed(piece) for part in _IN_PICTURE_NAME.split(text) for piece in _PIECE.findall(part))


def holds(draft: str, text: str) -> bool:
    prompt = as_prompt(text)
    if folded := _FOLDED.fullmatch(draft.strip()):
        return len(prompt) >= MAX_UNFOLDED and int(folded[1] or 0) == prompt.count("\n")
    if scrolled := _SCROLLED.match(draft):
        # Only the end of a long text is visible, so compare that and the row count. The box was empty before.
        end = draft[scrolled.end() :]
        rows = int(scrolled[1]) + end.count("\n") + 1
        return rows > prompt.count("\n") and bool(_bare(end)) and _bare(prompt).endswith(_bare(end))
    return bool(draft) and same_words(draft, prompt)


def same_words(shown: str, typed: str) -> bool:
    return _bare(shown) == _bare(typed)


def _bare(text: str) -> str:
    """The text without white space and invisible characters."""
    text = "".join(text.split())
    if text.isascii():
        return text
    chars = unicodedata.normalize("NFC", text)
    return "".join(char for char in chars if unicodedata.category(char) not in ("Cf", "Mn") and char not in _FILLERS)
