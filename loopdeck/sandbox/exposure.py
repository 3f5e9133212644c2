"""What one sandbox can see and reach, independent of the tool that builds it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from loopdeck.model.frozen import frozen
from loopdeck.model.sandbox import LOOPBACK, CliNeeds, OpeningKind, Sandbox, split_host
from loopdeck.sandbox import caches, credentials


@frozen
class Exposure:
    writable: tuple[Path, ...]
    """Writable in addition to the worktree."""
    hidden: tuple[Path, ...]
    shown: tuple[Path, ...]
    """The credential files that the owner has allowed."""
    cache: Path
    env: dict[str, str | None]
    """Changes to the environment; None removes a variable."""
    network: bool
    hosts: tuple[str, ...]
    services: tuple[int, ...]


def exposure(sandbox: Sandbox, env: Mapping[str, str], cli: CliNeeds | None) -> Exposure:
    writable = [_located(text, sandbox, env) for text in sandbox.opened(OpeningKind.WRITABLE)]
    opened = {*sandbox.opened(OpeningKind.CREDENTIAL), *(cli.credentials if cli else ())}
    found = [(name, path.resolve()) for name, path in credentials.files(env)]
    found += [(text, Path(text).resolve()) for text in sandbox.sign_ins if os.path.exists(text)]
    shown = [path for name, path in found if name in opened]
    if "~/.gnupg" in opened:
        # gpg writes lock files in its folder, and reaches its agent through the second path.
        writable += [*(path for name, path in found if name == "~/.gnupg"), Path(f"/run/user/{os.getuid()}/gnupg")]
    cache = Path(sandbox.state, "cache")
    changes = caches.environment(env, cache, writable)
    changes |= dict.fromkeys(set(credentials.variables(env, models=cli is None)) - opened)
    network = bool(sandbox.opened(OpeningKind.NETWORK))
    if not network:
        changes |= dict.fromkeys(("all_proxy", "ALL_PROXY"))
    hosts, services = [], [int(port) for port in sandbox.opened(OpeningKind.SERVICE)]
    for text in (*sandbox.opened(OpeningKind.HOST), *(cli.urls if cli else ())):
        with suppress(ValueError):
            host, port = split_host(text)
            if host in (*LOOPBACK, "0.0.0.0"):
                services.append(port or (443 if text.startswith("https") else 80))
            else:
                hosts.append(f"{host}:{port}" if port else host)
    hidden = [path for _, path in found if path not in (*shown, *writable)]
    return Exposure(
        tuple(writable),
        # The app's own environment counts here, since a CLI's may name another HOME.
        tuple(dict.fromkeys([*hidden, *credentials.own_settings(os.environ)])),
        tuple(shown),
        cache,
        changes,
        network,
        tuple(dict.fromkeys(hosts)),
        tuple(dict.fromkeys(services)),
    )


def _located(text: str, sandbox: Sandbox, env: Mapping[str, str]) -> Path:
    """A relative path starts at the repository."""
    in_home = text == "~" or text.startswith("~/")
    return (credentials.home_of(env) / text[2:] if in_home else Path(sandbox.root, text)).resolve()
