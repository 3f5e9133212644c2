"""Which providers can be used. Checking one runs its program, so it blocks."""

from __future__ import annotations

import logging
import os
import shlex
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from loopdeck.model.errors import Refusal
from loopdeck.model.provider import Health, Readiness
from loopdeck.providers import registry
from loopdeck.providers.ports import Install, Provider
from loopdeck.store.settings import Settings

log = logging.getLogger(__name__)


def install(settings: Settings, env: Mapping[str, str], provider: Provider) -> Install:
    own = settings.of(provider.name)
    program = own.program or settings.of(provider.like).program or provider.program
    return Install(os.path.expanduser(program), own.environment(env), own.args)


def require(settings: Settings, env: Mapping[str, str], provider: Provider) -> Install:
    found = install(settings, env, provider)
    if not shutil.which(found.program, path=found.env.get("PATH")):
        raise Refusal(
            f"{provider.label} is not installed: there is no `{found.program}` to run. "
            f"`loopdeck doctor` says how to get it; the setting `providers.{provider.name}.program` gives its path."
        )
    return found


def check(settings: Settings, env: Mapping[str, str], name: str) -> Health:
    try:
        provider = registry.get(name)
        found = provider.detect(install(settings, env, provider))
    except Exception as error:
        log.info("cannot detect %s", name, exc_info=True)
        return Health(Readiness.UNSUPPORTED, fix=f"loopdeck could not check it: {error}")
    if found.state is not Readiness.SIGNIN:
        return found
    # The plain command would sign in the CLI's usual set-up, and not this one.
    own = settings.of(name)
    variables = "".join(f"{key}={shlex.quote(path)} " for key, path in own.paths_in_env().items())
    if removed := own.paths_removed(env):
        variables = f"env -u {' -u '.join(removed)} {variables}"
    return replace(found, fix=found.fix.replace(f"`{provider.program}", f"`{variables}{provider.program}"))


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
