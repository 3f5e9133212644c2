"""Which providers can be used. Checking one runs its program, so it blocks."""

from __future__ import annotations

import logging
import os
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from loopdeck.model.errors import Refusal
from loopdeck.model.provider import Health, Readiness
from loopdeck.providers import registry
from loopdeck.providers.ports import Install, Provider
from loopdeck.store.settings import Settings

log = logging.getLogger(__name__)


def check_names(settings: Settings) -> None:
    """Refuse settings for a provider that does not exist, which would otherwise be ignored without a word."""
    known = dict.fromkeys([*registry.BUILT_IN, *registry.names()])
    for name in settings.providers.keys() - known:
        raise Refusal(f"The settings have `providers.{name}`, and there is no such provider. Use: {', '.join(known)}.")


def install(settings: Settings, env: Mapping[str, str], provider: Provider) -> Install:
    own = settings.of(provider.name)
    return Install(os.path.expanduser(own.program) or provider.program, env, own.args)


def require(settings: Settings, env: Mapping[str, str], provider: Provider) -> Install:
    found = install(settings, env, provider)
    if not shutil.which(found.program, path=env.get("PATH")):
        raise Refusal(
            f"{provider.label} is not installed: there is no `{found.program}` to run. "
            f"`loopdeck doctor` says how to get it; the setting `providers.{provider.name}.program` gives its path."
        )
    return found


def check(settings: Settings, env: Mapping[str, str], name: str) -> Health:
    try:
        provider = registry.get(name)
        return provider.detect(install(settings, env, provider))
    except Exception as error:
        log.info("cannot detect %s", name, exc_info=True)
        return Health(Readiness.UNSUPPORTED, fix=f"loopdeck could not check it: {error}")


def check_all(settings: Settings, env: Mapping[str, str]) -> dict[str, Health]:
    names = registry.names()
    with ThreadPoolExecutor() as pool:
        return dict(zip(names, pool.map(lambda name: check(settings, env, name), names), strict=True))


def pick(settings: Settings, env: Mapping[str, str]) -> str:
    """The default provider: the one in the settings, or else the first that is ready."""
    if settings.provider:
        return registry.get(settings.provider).name
    for name in registry.names():
        if check(settings, env, name).state is Readiness.READY:
            return name
    raise Refusal("No provider is ready. `loopdeck doctor` says what each one needs.")
