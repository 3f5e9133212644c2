"""Where OpenCode keeps its files, and what the owner's settings in them say."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from loopdeck.providers.common.jsonc import parsed, read
from loopdeck.providers.common.jsonl import Record

FOLDERS = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}
"""The default of each `XDG_…_HOME`, in which OpenCode has a folder."""
CONTENT_VARIABLE, TUI_VARIABLE = "OPENCODE_CONFIG_CONTENT", "OPENCODE_TUI_CONFIG"

Env = Mapping[str, str]


def folder(env: Env, kind: str) -> Path:
    return Path(env.get(f"XDG_{kind}_HOME") or _home(env) / FOLDERS[kind], "opencode")


def is_on(env: Env, variable: str) -> bool:
    return env.get(variable, "").lower() in ("1", "true")


def settings(env: Env, cwd: Path | None = None) -> list[tuple[str, Record]]:
    """Each source of the main settings, by its name. A later one overrides an earlier one."""
    paths = (folder(env, "CONFIG") / "config.json", *_files(env, "opencode", "OPENCODE_CONFIG", cwd))
    found = [(str(path), read(path)) for path in paths]
    return [each for each in (*found, (CONTENT_VARIABLE, parsed(env.get(CONTENT_VARIABLE, "")))) if each[1]]


def interface_settings(env: Env, cwd: Path) -> list[tuple[str, Record]]:
    """The same for `tui.json`."""
    return [(str(path), found) for path in _files(env, "tui", TUI_VARIABLE, cwd) if (found := read(path))]


def latest(sources: list[tuple[str, Record]], *keys: str) -> tuple[str, object]:
    """The source that decides a setting, and its value there. The value is None if none sets it."""
    for source, found in reversed(sources):
        value: object = found
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return source, value
    return "", None


def _files(env: Env, name: str, variable: str, cwd: Path | None) -> Iterator[Path]:
    def within(place: Path) -> tuple[Path, Path]:
        return place / f"{name}.json", place / f"{name}.jsonc"

    yield from within(folder(env, "CONFIG"))
    if env.get(variable):
        yield Path(env[variable])
    project = _project(cwd) if cwd and not is_on(env, "OPENCODE_DISABLE_PROJECT_CONFIG") else []
    for place in (*project, *(each / ".opencode" for each in (*project, _home(env)))):
        yield from within(place)
    if env.get("OPENCODE_CONFIG_DIR"):
        yield from within(Path(env["OPENCODE_CONFIG_DIR"]))


def _project(cwd: Path) -> list[Path]:
    """The folders from the top of the checkout down to `cwd`."""
    upwards = [cwd, *cwd.parents]
    top = next((index for index, each in enumerate(upwards) if (each / ".git").exists()), len(upwards))
    return upwards[: top + 1][::-1]


def _home(env: Env) -> Path:
    return Path(env.get("HOME") or Path.home())
