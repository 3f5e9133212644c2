"""Chooses the key to press for a job, from the owner's key bindings for a CLI."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from loopdeck.model.frozen import frozen
from loopdeck.model.provider import CostlySetting
from loopdeck.providers.common.jsonl import as_texts
from loopdeck.providers.ports import KeyJob

_ALIASES = {"control": "ctrl", "esc": "escape", "return": "enter"} | dict.fromkeys(("meta", "opt", "option"), "alt")
_NAMED = r"enter|escape|tab|up|down|left|right|home|end|pageup|pagedown|insert|f[1-9]|f1[0-2]"
_HELD = r"(?:(?:alt|ctrl|shift)\+)"
# A key that types a letter is left out, since a text field would take it as text.
_PRESSABLE = re.compile(rf"{_HELD}*(?:{_NAMED})|(?=alt|ctrl){_HELD}+(?:space|[!-*,-~])")
_IN_THE_PANE = "Some dialogs can be answered only in the pane."
_LOST = {
    KeyJob.SUBMIT: "No message can be sent, so it cannot work in a loop.",
    KeyJob.INTERRUPT: "A turn can be interrupted only in the pane.",
    KeyJob.MODE: "Autonomy can be changed only in the pane.",
}


@frozen
class OwnKeys:
    """The keys that do one job under the owner's settings."""

    job: KeyJob
    usual: str
    keys: Sequence[str]
    setting: str
    source: str


def listed(value: object) -> list[str]:
    """The keys of a setting that is one key or a list."""
    return as_texts(value if isinstance(value, list) else [value])


def spelled(name: str) -> str:
    """One spelling for every CLI's: `Meta-Return` is `alt+enter`. Spaces separate the keys of a sequence."""
    keys = []
    for key in re.sub(r"page[-_]", "page", name.lower()).split():
        *held, last = (_ALIASES.get(part, part) for part in re.split(r"(?<=\w)[+-](?=.)", key))
        keys.append("+".join([*sorted(held), last]))
    return " ".join(keys)


def replacements(bindings: Iterable[OwnKeys]) -> dict[str, str]:
    """The value for `Launch.keys`."""
    return {each.job.value: key for each in bindings if (key := _best(each)) != each.usual}


def costs(bindings: Iterable[OwnKeys]) -> list[CostlySetting]:
    why = "Without `{}` it has no key that loopdeck can press."
    return [
        CostlySetting(each.setting, each.source, f"{_LOST.get(each.job, _IN_THE_PANE)} {why.format(each.usual)}")
        for each in bindings
        if not _best(each)
    ]


def _best(own: OwnKeys) -> str:
    usable = [name for name in map(spelled, own.keys) if name and all(map(_PRESSABLE.fullmatch, name.split()))]
    return own.usual if own.usual in usable else min(usable, key=lambda name: name.count(" "), default="")
