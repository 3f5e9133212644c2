"""Reads the settings files, and holds back a repository's commands until the owner has accepted them."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from loopdeck.atomic import write_atomic
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.store.paths import DeckPaths, config_home
from loopdeck.store.settings.base import RUNS
from loopdeck.store.settings.general import Settings
from loopdeck.store.settings.providers import DEFINING

MAX_BYTES = 256 * 1024
Table = dict[str, Any]


@frozen
class LoadedSettings:
    settings: Settings
    unaccepted: tuple[str, ...]
    """The repository's settings that were left out, each as `key = value`."""


def owner_file() -> Path:
    return config_home() / "config.toml"


def load(paths: DeckPaths) -> LoadedSettings:
    own, _ = _read(owner_file())
    table, parsed = _read(paths.root / "loopdeck.toml")
    if "phone" in table:
        raise Refusal(
            f"{paths.root / 'loopdeck.toml'} has [phone], which would let a repository read and answer your cards. "
            f"Remove it: it counts only in {owner_file()}."
        )
    unaccepted: list[str] = []
    trusted = _without_unaccepted(table, parsed, "", _accepted(paths), unaccepted)
    for name, section in table.get("providers", {}).items():
        # A provider is defined whole or not at all: without its `env`, a second set-up would use the first's sign-in.
        if any(key in section for key in DEFINING) and trusted["providers"][name] != section:
            trusted["providers"].pop(name)
    return LoadedSettings(Settings.model_validate(_merged(own, trusted)), tuple(unaccepted))


def load_own() -> Settings:
    """The owner's settings alone, for what belongs to no repository."""
    return _read(owner_file())[1]


def accept(paths: DeckPaths, lines: Iterable[str]) -> None:
    """Accept exactly these lines of `Loaded.unaccepted`. A value that changes has to be accepted again."""
    paths.create()
    write_atomic(paths.state / "accepted-settings", "\n".join(sorted({*_accepted(paths), *lines})) + "\n")


def save_defaults(values: Mapping[str, str]) -> None:
    """Set top-level keys in the owner's file, and leave every other line as it is."""
    with _owners_document() as document:
        _update(document, values)


def save_phone(url: str, answers: bool) -> None:
    with _owners_document() as document:
        section = next((key for key in document if _plain_key(key) == "phone"), "phone")
        document.setdefault(section, {})
        _update(document[section], {"url": url, "answers": answers})
    if url:
        owner_file().chmod(0o600)


@contextmanager
def _owners_document() -> Iterator[MutableMapping[str, Any]]:
    import tomlkit  # Imported late, since few commands write settings.

    path = owner_file()
    # If the file has a mistake, fail with the same message that starting the deck gives.
    _read(path)
    document = tomlkit.parse(re.sub(r"\r(?!\n)", "\n", _text(path)))
    yield document
    write_atomic(path, document.as_string())


def _update(table: MutableMapping[str, Any], values: Mapping[str, object]) -> None:
    spelled = {_plain_key(key): key for key in table}
    table.update({spelled.get(key, key): value for key, value in values.items()})


def _accepted(paths: DeckPaths) -> set[str]:
    return set(filter(None, _text(paths.state / "accepted-settings").split("\n")))


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise Refusal(f"{path} is larger than {MAX_BYTES // 1024} KB, which no settings need. Is it the right file?")
    try:
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refusal(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from error


def _read(path: Path) -> tuple[Table, Settings]:
    text = re.sub(r"\r\n?", "\n", _text(path))
    try:
        table = _plain_keys(tomllib.loads(text))
        return table, Settings.model_validate(table)
    except tomllib.TOMLDecodeError as error:
        unseen = " It has a no-break space, as text from a web page does: use a plain one." if "\xa0" in text else ""
        raise Refusal(f"{path} is not valid TOML: {error}.{unseen}") from error
    except RecursionError as error:
        raise Refusal(f"{path} is nested too deeply to be settings.") from error
    except ValidationError as error:
        raise Refusal(_explain(path, text, error)) from error


def _explain(path: Path, text: str, error: ValidationError) -> str:
    first = error.errors()[0]
    keys = [part for part in first["loc"] if isinstance(part, str) and part != "[key]"]
    spelled = re.escape(keys[-1]).replace("_", "[-_]")
    found = re.search(rf"(?mi)^[ \t\[]*([\w-]+\.)*{spelled}\s*[=\].]", text)
    line = text.count("\n", 0, found.start()) + 1 if found else None
    cause = (
        "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
    )
    where = f"{path}, line {line}" if line else str(path)
    return f"{where}: {'.'.join(keys)}: {cause}. docs/settings.md lists the settings and their values."


def _plain_key(key: str) -> str:
    """Letter case and `-` for `_` make no difference in a key."""
    return key.lower().replace("-", "_")


def _plain_keys(value: Any, within: tuple[str, ...] = ()) -> Any:
    """The names of variables stay as they are written, and those of providers keep their dashes."""
    if within[:1] == ("providers",) and within[2:] == ("env",):
        return value
    if isinstance(value, dict):
        plain = str.lower if within == ("providers",) else _plain_key
        return {plain(key): _plain_keys(inner, (*within, plain(key))) for key, inner in value.items()}
    return [_plain_keys(inner) for inner in value] if isinstance(value, list) else value


def _merged(below: Table, above: Table) -> Table:
    both = (key for key in above if isinstance(above[key], dict) and isinstance(below.get(key), dict))
    return below | above | {key: _merged(below[key], above[key]) for key in both}


def _runs_something(parsed: object) -> bool:
    if isinstance(parsed, BaseModel):
        fields = type(parsed).model_fields
        return any(
            RUNS in fields[key].metadata or _runs_something(getattr(parsed, key)) for key in parsed.model_fields_set
        )
    return isinstance(parsed, tuple | list) and any(map(_runs_something, parsed))


def _without_unaccepted(table: Table, parsed: Any, prefix: str, accepted: set[str], left_out: list[str]) -> Table:
    kept: Table = {}
    for key, value in table.items():
        if isinstance(parsed, BaseModel):
            inner, marked = getattr(parsed, key), RUNS in type(parsed).model_fields[key].metadata
        else:
            inner, marked = parsed[key], False
        line = f"{prefix}{key} = {json.dumps(value, default=str)}"
        if not marked and isinstance(inner, BaseModel | dict) and isinstance(value, dict):
            kept[key] = _without_unaccepted(value, inner, f"{prefix}{key}.", accepted, left_out)
        elif (marked or _runs_something(inner)) and line not in accepted:
            left_out.append(line)
        else:
            kept[key] = value
    return kept
