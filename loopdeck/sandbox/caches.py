"""Package caches. HOME is read-only, so a deck's sandboxes share caches of their own, which outlast a loop."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from loopdeck.sandbox.credentials import home_of

IN_XDG_CACHE = (
    *("pip", "uv", "pypoetry", "pdm", "pipenv", "hatch", "virtualenv", "pre-commit", "black", "pylint", "yarn", "pnpm"),
    *("node-gyp", "deno", "typescript", "go-build", "golangci-lint", "staticcheck", "composer", "ccache", "sccache"),
    *("bazel", "zig", "coursier", "rubocop_cache", "fontconfig", "matplotlib", "claude-cli-nodejs"),
)
"""The caches that tools write to, so the sandbox has its own. The rest of ~/.cache, such as browsers, is read-only."""
_MOVED = {
    "npm_config_cache": ".npm",
    "npm_config_store_dir": ".local/share/pnpm/store",
    "YARN_GLOBAL_FOLDER": ".yarn/berry",
    "BUN_INSTALL_CACHE_DIR": ".bun/install/cache",
    "CARGO_HOME": ".cargo",
    "GOPATH": "go",
    "GRADLE_USER_HOME": ".gradle",
    "MAVEN_USER_HOME": ".m2",
    "WORKON_HOME": ".local/share/virtualenvs",
    "NUGET_PACKAGES": ".nuget/packages",
    "BUNDLE_USER_CACHE": ".bundle/cache",
    "HEX_HOME": ".hex",
    "PUB_CACHE": ".pub-cache",
}
"""The variable that moves each cache, and the cache's usual place in HOME."""
if sys.platform == "darwin":
    # There these tools do not follow XDG_CACHE_HOME, and Go builds nothing without a cache that it can write.
    _MOVED |= {
        "GOCACHE": "Library/Caches/go-build",
        "PIP_CACHE_DIR": "Library/Caches/pip",
        "POETRY_CACHE_DIR": "Library/Caches/pypoetry",
        "YARN_CACHE_FOLDER": "Library/Caches/Yarn",
        "DENO_DIR": "Library/Caches/deno",
        "npm_config_store_dir": "Library/pnpm/store",
    }
_BACK_TO_USUAL = ("PIP_CACHE_DIR", "UV_CACHE_DIR", "GOCACHE", "GOMODCACHE", "NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER")
_SETTINGS = ("bin", "config", "config.toml", "gradle.properties", "init.d", "init.gradle")
"""Entries of those cache folders that are the owner's settings and programs, and are linked into the new ones."""


def xdg_cache(env: Mapping[str, str]) -> Path:
    return Path(env.get("XDG_CACHE_HOME") or home_of(env) / ".cache")


def owners(env: Mapping[str, str]) -> list[Path]:
    """The owner's own caches, which an install that works offline may need."""
    places = [*(xdg_cache(env) / name for name in IN_XDG_CACHE), *(_place(env, name) for name in _MOVED)]
    return [place for place in places if place.is_dir()]


def environment(env: Mapping[str, str], cache: Path, writable: Sequence[Path]) -> dict[str, str | None]:
    """Changes that send each tool to `cache`, unless its own cache has been made writable."""

    def is_open(place: Path) -> bool:
        return any(place.resolve().is_relative_to(folder) for folder in writable)

    changes: dict[str, str | None] = {
        name: None for name in _BACK_TO_USUAL if name in env and not is_open(Path(env[name]))
    }
    for variable in _MOVED:
        place, own = _place(env, variable), cache / variable.lower()
        if not is_open(place):
            changes[variable] = str(own)
            for name in (name for name in _SETTINGS if os.path.exists(place / name) and variable != "GOPATH"):
                own.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    (own / name).symlink_to(place / name)
    if maven := changes.get("MAVEN_USER_HOME"):
        changes["MAVEN_OPTS"] = f"{env.get('MAVEN_OPTS', '')} -Dmaven.repo.local={maven}/repository".strip()
    # Set the store only if pnpm is in use, since npm warns about this variable. pnpm 11 reads the second name.
    if (store := changes.pop("npm_config_store_dir", None)) and _place(env, "npm_config_store_dir").is_dir():
        changes |= dict.fromkeys(("npm_config_store_dir", "pnpm_config_store_dir"), store)
    # Without this, uv warns at every install that it cannot link files across mounts.
    return changes | {"UV_LINK_MODE": env.get("UV_LINK_MODE", "copy")}


def _place(env: Mapping[str, str], variable: str) -> Path:
    return Path(env.get(variable, "").partition(os.pathsep)[0] or home_of(env) / _MOVED[variable])
