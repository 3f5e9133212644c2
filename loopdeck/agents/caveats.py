"""What may not work with a provider that can be used: a version newer than any tested, and the owner's settings."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from pathlib import Path

from loopdeck.agents import health
from loopdeck.model.frozen import frozen
from loopdeck.model.provider import CostlySetting, Health, Readiness
from loopdeck.providers import registry
from loopdeck.providers.common.program import at_least
from loopdeck.store.settings import Settings

log = logging.getLogger(__name__)


@frozen
class Caveats:
    tested: str = ""
    newer_than_tested: bool = False
    settings: tuple[CostlySetting, ...] = ()

    def warnings(self) -> list[str]:
        newer = (
            f"This version is newer than {self.tested}, the newest that loopdeck was tested on. "
            "If a screen is misread, save it from the agent's menu for a bug report."
        )
        return ([newer] if self.newer_than_tested else []) + [each.words for each in self.settings]


def find(settings: Settings, env: Mapping[str, str], name: str, found: Health, cwd: Path) -> Caveats:
    tested = registry.get(name).tested
    if found.state is Readiness.MISSING:
        return Caveats(tested)
    newer = bool(tested and found.version) and not at_least(tested, found.version)
    return Caveats(tested, newer, costly(settings, env, name, cwd))


def costly(settings: Settings, env: Mapping[str, str], name: str, cwd: Path) -> tuple[CostlySetting, ...]:
    """Reads the CLI's settings files, so it blocks."""
    provider = registry.get(name)
    try:
        return tuple(provider.costly_settings(health.install(settings, env, provider), cwd))
    except Exception as error:
        log.info("cannot check the settings of %s", name, exc_info=True)
        return (CostlySetting("*", f"the settings of {provider.label}", f"They could not be checked. {error}"),)
