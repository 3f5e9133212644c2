"""The owner's settings for Codex, from its files and from the arguments of a launch."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path

from loopdeck.model.frozen import frozen
from loopdeck.providers.common.jsonl import Record, as_record
from loopdeck.providers.common.options import values_of

SYSTEM = Path("/etc/codex")


def home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME") or Path.home()) / ".codex")


@frozen
class CodexConfig:
    layers: tuple[tuple[str, Record], ...]
    """Each source with its settings, the strongest first."""
    faults: tuple[str, ...]
    """For each file that is not TOML, its path and why."""

    def find(self, *path: str) -> tuple[object, str]:
        """A setting's value and its source. The value is None if nothing sets it."""
        for source, settings in self.layers:
            value: object = settings
            for key in path:
                value = as_record(value).get(key)
            if value is not None:
                return value, source
        return None, ""

    def get(self, *path: str) -> object:
        return self.find(*path)[0]


def load(env: Mapping[str, str], args: Sequence[str]) -> CodexConfig:
    profiles = [home(env) / f"{name}.config.toml" for name in values_of(args, "--profile", "-p")]
    layers, faults = [("args", settings) for settings in reversed(list(_overrides(args)))], []
    for path in (*profiles[-1:], home(env) / "config.toml", SYSTEM / "config.toml"):
        try:
            layers.append((str(path), read(path)))
        except ValueError as error:
            faults.append(f"{path}: {error}")
    return CodexConfig(tuple(layers), tuple(faults))


def read(path: Path) -> Record:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8"))
    except OSError:
        return {}


def _overrides(args: Sequence[str]) -> Iterator[Record]:
    for override in values_of(args, "--config", "-c"):
        key, _, text = override.partition("=")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except ValueError:
            value = text.strip()  # Codex takes what is not TOML as a string.
        yield reduce(lambda inner, name: {name: inner}, reversed(key.strip().split(".")), value)
    for flag, on in (("--enable", True), ("--disable", False)):
        yield from ({"features": {name: on}} for name in values_of(args, flag))
    if "--oss" in args:
        yield {"model_provider": "oss"}
