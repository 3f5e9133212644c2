"""Offers the providers that the settings define."""

from __future__ import annotations

from loopdeck.model.errors import Refusal
from loopdeck.providers import registry
from loopdeck.providers.ports import Provider
from loopdeck.providers.second_set_up import set_up_like
from loopdeck.store import settings as settings_files
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings
from loopdeck.store.settings.providers import ProviderSettings


def load_settings(paths: DeckPaths) -> Settings:
    """The settings for a command that works without a deck, with their providers on offer."""
    settings = settings_files.load(paths).settings
    offer(settings)
    return settings


def offer(settings: Settings) -> None:
    """Raises `Refusal` for a section that defines nothing usable, after offering the others."""
    defined, faults = [], []
    shipped = registry.shipped()
    for name, own in settings.providers.items():
        try:
            if provider := _defined(name, own, shipped):
                defined.append(provider)
        except Refusal as refusal:
            faults.append(refusal)
    registry.define(defined)
    if faults:
        raise faults[0]


def _defined(name: str, own: ProviderSettings, shipped: tuple[str, ...]) -> Provider | None:
    section, known = f"The settings have `providers.{name}`", ", ".join(shipped)
    if name in shipped:
        if own.like:
            raise Refusal(f"{section} with `like`, and {name} is built in. Give your own set-up another name.")
        return None
    if not own.like:
        raise Refusal(f"{section}, and there is no such provider. Use: {known}. Or define it with `like`.")
    if own.like not in shipped:
        raise Refusal(f'{section} with `like = "{own.like}"`, which is not built in. Use: {known}.')
    return set_up_like(registry.get(own.like), name)
