"""Offers the providers that the settings define."""

from __future__ import annotations

from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.model.sandbox import CliNeeds
from loopdeck.providers import registry
from loopdeck.providers.common import endpoints
from loopdeck.providers.configured import configured_provider
from loopdeck.providers.configured.definition import CliDefinition, TurnDefinition
from loopdeck.providers.ports import Provider
from loopdeck.providers.second_set_up import set_up_like
from loopdeck.store import settings as settings_files
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings
from loopdeck.store.settings.providers import DEFINING, FailurePatterns, ProviderSettings

_OF_A_COMMAND = {"prompt_args", "login", "autonomy", "screen", "title", "turn"}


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
    defining = [key for key in DEFINING if getattr(own, key)]
    if len(defining) > 1:
        raise Refusal(f"{section} with both `like` and `command`. Keep one of them.")
    if name in shipped and defining:
        raise Refusal(
            f"{section} with `{defining[0]}`, and {name} is built in. "
            "Give your own provider another name, or set this one's `program` and `args`."
        )
    if name not in shipped and not defining:
        raise Refusal(f"{section}, and there is no such provider. Use: {known}. Or define it with `like` or `command`.")
    if own.command:
        return configured_provider(_definition(name, own))
    for key in sorted(own.model_fields_set & _OF_A_COMMAND):
        raise Refusal(f"{section} with `{key}`, which is only for a provider that has a `command`. Take it out.")
    if own.like and own.like not in shipped:
        raise Refusal(f'{section} with `like = "{own.like}"`, which is not built in. Use: {known}.')
    return set_up_like(registry.get(own.like), name) if own.like else None


def _definition(name: str, own: ProviderSettings) -> CliDefinition:
    turn = own.turn
    needs = CliNeeds(
        urls=(*turn.hosts, *endpoints.base_urls(own.env)),
        credentials=turn.credentials,
        home=Path(turn.home).expanduser() if turn.home else None,
        scratch=turn.scratch,
    )
    failures = turn.model_dump(include=set(FailurePatterns.model_fields), exclude_defaults=True)
    return CliDefinition(
        name,
        tuple(own.command),
        tuple(own.prompt_args),
        tuple(own.login),
        {level: tuple(words) for level, words in own.autonomy.items()},
        own.screen.model_dump(exclude_defaults=True),
        own.title.model_dump(exclude_defaults=True),
        TurnDefinition(tuple(turn.command), tuple(turn.read_only), failures, needs),
    )
