"""A charter's `priorities` and `exclude`, as people write them."""

from __future__ import annotations

import re

from loopdeck.formats.names import ANY_CASE_ID, closing
from loopdeck.model.charter import Selector

KINDS = ("label", "milestone", "status", "priority", "type", "id", "all")
_CURLY_QUOTES = str.maketrans("“”‘’", "\"\"''")
_EVERYTHING = ("*", "all", "any", "rest", "the rest", "everything", "everything else")
_LABEL = re.compile(r"""\blabels?\s?:\s?(?:"([^"]+)"|'([^']+)'|([^\s,;()`]+))""", re.I)
_SELECTOR = re.compile(r"""(\w+)\s*:\s*(?:"([^"]*)"|'([^']*)'|([^(]*)).*""")


def parse_priorities(text: str) -> tuple[Selector, ...]:
    """Parse the selectors. One that is not understood keeps its place, with a kind that matches nothing."""
    selectors, text = [], text.translate(_CURLY_QUOTES)
    for part in (part.strip(" `\t") for part in re.findall(r'(?:"[^"]*"|[^>,;])+', text)):
        if found := _SELECTOR.fullmatch(part):
            selectors.append(Selector(found[1].lower(), (found[2] or found[3] or found[4] or "").strip(" `")))
        elif part.lower() in _EVERYTHING:
            selectors.append(Selector("all", ""))
        elif task := ANY_CASE_ID.match(part):
            selectors.append(Selector("id", task[0].upper()))
        elif part:
            selectors.append(Selector("", part))
    return tuple(selectors)


def write_selector(selector: Selector) -> str:
    if selector.kind in ("", "all"):
        return selector.value or "all"
    return f"{selector.kind}:" + (selector.value if re.fullmatch(r"[\w.-]+", selector.value) else f'"{selector.value}"')


def parse_exclude(text: str) -> tuple[tuple[str, ...], tuple[str, ...], str]:
    """Ids, labels, and the words that are neither."""
    bare, text = "", text.translate(_CURLY_QUOTES)
    while (start := text.find("(")) >= 0 and (end := closing(text[start:])) > 0:
        bare, text = f"{bare}{text[:start]} ", text[start + end + 1 :]
    bare += text
    labels = [(found[1] or found[2] or found[3]).lower() for found in _LABEL.finditer(bare)]
    bare = _LABEL.sub(" ", bare)
    ids = [name.upper() for name in ANY_CASE_ID.findall(bare)]
    words = [word for word in re.findall(r"\w+", ANY_CASE_ID.sub(" ", bare)) if word.lower() not in ("none", "and")]
    return tuple(dict.fromkeys(ids)), tuple(dict.fromkeys(labels)), " ".join(words)
