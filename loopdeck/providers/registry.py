"""The only module that names the providers. Each is imported when first asked for."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from importlib import import_module

from loopdeck.model.errors import Refusal
from loopdeck.providers.ports import Provider

log = logging.getLogger(__name__)

BUILT_IN = {
    "claude": "Claude Code",
    "codex": "Codex",
    "pi": "pi",
    "agy": "Antigravity CLI",
    "opencode": "OpenCode",
    "copilot": "GitHub Copilot CLI",
}
"""Their labels, in the order in which they are offered. They stand here so that showing one loads no provider."""
SIGN_IN_FOLDERS = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "PI_CODING_AGENT_DIR")
"""The variables that move a CLI's sign-in to another folder, and so may select another account."""

_loaded: dict[str, Provider] = {}
_broken: dict[str, str] = {}
_defined: dict[str, Provider] = {}
"""Those that the settings define."""


def names() -> tuple[str, ...]:
    """The providers that load. A broken one is logged once and left out."""
    working = tuple(name for name in BUILT_IN if _load(name))
    return (*working, *(name for name in _loaded if name not in BUILT_IN), *_defined)


def shipped() -> tuple[str, ...]:
    """The names that need no definition in the settings, whether or not they load."""
    return tuple(dict.fromkeys((*BUILT_IN, *_loaded)))


def labels() -> dict[str, str]:
    known = BUILT_IN | {name: provider.label for name, provider in (_loaded | _defined).items()}
    return {name: label for name, label in known.items() if name not in _broken}


def find(name: str) -> Provider | None:
    return _load(name) or _defined.get(name)


def get(name: str) -> Provider:
    if provider := find(name):
        return provider
    available = ", ".join(names()) or "none"
    if name in _broken:
        raise Refusal(f"The {name} provider does not load ({_broken[name]}). Reinstall loopdeck, or use: {available}.")
    hint = " For Gemini CLI, use agy, or add it as docs/adding-a-cli.md shows." if name == "gemini" else ""
    raise Refusal(f'No provider is named "{name}". Available: {available}.{hint}')


def add(provider: Provider) -> None:
    """Offer one more provider in this process, such as the demo's stand-in."""
    _loaded[provider.name] = provider


def define(providers: Iterable[Provider]) -> None:
    """Offer the providers that the settings define, in place of those that they defined before."""
    global _defined  # Replaced whole, since threads read it.
    _defined = {provider.name: provider for provider in providers}


def _load(name: str) -> Provider | None:
    if name in BUILT_IN and name not in _loaded and name not in _broken:
        try:
            _loaded[name] = import_module(f"loopdeck.providers.{name}").PROVIDER
        except Exception as error:
            _broken[name] = f"{type(error).__name__}: {error}"
            log.warning("The %s provider does not load and is left out: %s", name, _broken[name])
    return _loaded.get(name)


def peers(name: str) -> list[str]:
    """The providers that may take over this one's work unasked. The stand-in's never goes to one that costs money.

    A CLI that only the settings describe gets no work unless it is named.
    """
    known = [each for each in names() if each == name or each not in _defined or _defined[each].like]
    return [each for each in known if _is_added(each) == _is_added(name)]


def _is_added(name: str) -> bool:
    cli = _defined[name].like if name in _defined else name
    return cli in _loaded and cli not in BUILT_IN
