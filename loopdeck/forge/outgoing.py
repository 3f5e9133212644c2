"""Makes agents' text safe to post: it mentions nobody, closes nothing, and gives away no secret or local path."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from loopdeck.model.text import clip
from loopdeck.repo.admission.secrets import HIDDEN, hidden
from loopdeck.text_file import unpasted, without_controls

MAX_CHARS = 50_000
"""GitHub takes 65,536 characters in a body or a comment. This leaves room for loopdeck's own lines."""
_JOINER = "\u2060"
"""Has no width, so the text reads the same, and `unpasted` removes it when loopdeck reads the text back."""
_CLOSING = re.compile(
    r"(?<![A-Za-z0-9])[cfr](?=(?:los(?:e|es|ed)|ix(?:es|ed)?|esolve[sd]?|eopen(?:s|ed)?)"  # a word that closes...
    r"[\W_]{1,20}(?:[\w.-]{1,100}/[\w.-]{1,100}[#!]\d|(?<=[#!])\d|gh-\d|https?:))",  # ...before an issue's name
    re.IGNORECASE,
)
_ACTIVE = re.compile(
    r"(?<![A-Za-z0-9])@(?=[\W_]{0,4}[A-Za-z0-9])"  # a mention, but no mail address
    r"|<(?=[A-Za-z/!?])|!(?=\[)"  # HTML, a hidden comment or an image
    r"|&(?=#|\w+;)"  # an entity, which could spell any of these
    f"|{_CLOSING.pattern}",
    re.IGNORECASE,
)
_LOGIN_IN_URL = re.compile(r"(?<=://)(?!git@)(?:[^\s/@:]{1,200}:[^\s/]{1,500}|[\w.~%+=-]{1,500})@")
"""A name alone may be a token. `git@` is everybody's."""
_PRIVATE_FOLDERS = ("/home", "/Users", "/root", "/tmp", "/var/folders", "/private/var", "/private/tmp")


def safe_text(text: str, *, root: Path, folders: Sequence[str] = (), secrets: Iterable[str] = ()) -> str:
    """Paths under `root` become relative. Those under `folders`, or anyone's home, keep only their last name."""
    text = without_controls(unpasted(text))
    for secret in sorted(set(secrets), key=len, reverse=True):
        text = text.replace(secret, HIDDEN) if len(secret) >= 8 else text
    text = _LOGIN_IN_URL.sub("", text)
    # A path may be joined to an option, as in `-I/home/ann/inc`.
    start = r"(?:file://|(?<![\w./~-])(-{1,2}[A-Za-z]{1,20})?)"
    inside = rf"{start}{re.escape(str(root))}(/|(?![\w.-]))"
    text = re.sub(inside, lambda found: (found[1] or "") + ("" if found[2] else "."), text)
    private = sorted({folder.rstrip("/") for folder in (*folders, *_PRIVATE_FOLDERS)} - {""}, key=len, reverse=True)
    path = rf"{start}(?:{'|'.join(map(re.escape, private))})(?![\w-])((?:/[^\s/'\"`:,;()<>\[\]]+)*)"
    # The first name below /home is a person's.
    text = re.sub(path, lambda found: (found[1] or "") + "…/" + found[2][1:].partition("/")[2].rpartition("/")[2], text)
    return clip(inert(hidden(text)), MAX_CHARS)


def inert(text: str) -> str:
    """The same text to a reader, but nothing in it mentions, closes, hides or loads anything."""
    return _ACTIVE.sub(rf"\g<0>{_JOINER}", text)


def closing_nothing(text: str) -> str:
    """For a commit's subject, which closes an issue that it names after a word such as "fix"."""
    return _CLOSING.sub(rf"\g<0>{_JOINER}", text)
