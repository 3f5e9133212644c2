"""The owner's settings and sign-in, as Copilot keeps them in its folder and the environment."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from loopdeck.model.provider import CostlySetting
from loopdeck.providers.common.jsonc import read
from loopdeck.providers.common.jsonl import Record, as_record
from loopdeck.providers.ports import Install

LANES_TOKEN = "COPILOT_GITHUB_TOKEN"
FORGE_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
NO_SIGN_IN_FOR_LANES = (
    "A sandboxed lane never gets your GitHub sign-in, which can push. Set COPILOT_GITHUB_TOKEN to a fine-grained token "
    "of its own that has only the Copilot Requests permission."
)

_UNREADABLE = "Its screens cannot be read, so it shows as unknown, takes no messages and cannot work a lane."
_COSTLY_ARGS = {
    "--screen-reader": _UNREADABLE,
    "--available-tools": "The deck's tools are missing unless you list them there too, and lanes need them.",
    **dict.fromkeys(
        ("--allow-all", "--yolo", "--allow-all-tools", "--assisted-approval"),
        "Tools run unasked at every autonomy, and do not reach the inbox.",
    ),
    **dict.fromkeys(("--plan", "--autopilot", "--mode"), "Agents start in that mode, whatever their autonomy."),
}


def folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("COPILOT_HOME") or Path(env.get("HOME") or Path.home(), ".copilot"))


def setting(env: Mapping[str, str], cwd: Path, key: str) -> tuple[object, Path | None]:
    """The value that holds in this folder, and the file that sets it. Older versions kept settings in config.json."""
    project = next((each for each in (cwd, *cwd.parents) if (each / ".git").exists()), cwd) / ".github/copilot"
    files = [project / "settings.local.json", project / "settings.json"]
    files += [folder(env) / "settings.json", folder(env) / "config.json"]
    return next(((values[key], path) for path in files if key in (values := read(path))), (None, None))


def own_providers(env: Mapping[str, str]) -> Record:
    """The owner's file of model providers, with which Copilot needs no GitHub account."""
    return read(Path(env.get("COPILOT_PROVIDERS_CONFIG") or folder(env) / "providers.json"))


def has_own_provider(env: Mapping[str, str]) -> bool:
    return bool(env.get("COPILOT_PROVIDER_BASE_URL") or any(own_providers(env).values()))


def has_token_for_lanes(env: Mapping[str, str]) -> bool:
    """Only a fine-grained token can be kept from the repositories, and one that `gh` uses too has not been."""
    token = env.get(LANES_TOKEN, "")
    return token.startswith("github_pat_") and token not in map(env.get, FORGE_TOKENS)


def can_sign_in_sandboxed(env: Mapping[str, str]) -> bool:
    return has_own_provider(env) or has_token_for_lanes(env)


def is_signed_in(env: Mapping[str, str]) -> bool:
    """Copilot has no command that says so. It also takes the sign-in of `gh`."""
    state = read(folder(env) / "config.json")
    config = env.get("XDG_CONFIG_HOME") or Path(env.get("HOME") or Path.home(), ".config")
    hosts = Path(env.get("GH_CONFIG_DIR") or Path(config, "gh"), "hosts.yml")
    return (
        has_own_provider(env)
        or any(map(env.get, (LANES_TOKEN, *FORGE_TOKENS)))
        or any(map(state.get, ("loggedInUsers", "lastLoggedInUser", "logged_in_users", "copilotTokens", "authTokens")))
        or (hosts.is_file() and b"user:" in hosts.read_bytes())
    )


def given(args: Sequence[str]) -> set[str]:
    """The options among the owner's arguments."""
    return {arg.partition("=")[0] for arg in args if arg.startswith("-")}


def costly(install: Install, cwd: Path) -> Sequence[CostlySetting]:
    return list(_costly(install, cwd))


def _costly(install: Install, cwd: Path) -> Iterator[CostlySetting]:
    env = install.env
    value, source = setting(env, cwd, "screenReader")
    if value:
        yield CostlySetting("screenReader", str(source), _UNREADABLE)
    value, source = setting(env, cwd, "sandbox")
    if as_record(value).get("enabled"):
        cost = "Its own sandbox cannot start inside loopdeck's, so a sandboxed lane's commands may all fail."
        yield CostlySetting("sandbox.enabled", str(source), cost)
    for option in sorted(given(install.args) & _COSTLY_ARGS.keys()):
        yield CostlySetting(option, "args", _COSTLY_ARGS[option])
    if is_signed_in(env) and not can_sign_in_sandboxed(env):
        cost = f"It is unset or not fit for lanes, so none starts in a sandbox. {NO_SIGN_IN_FOR_LANES}"
        yield CostlySetting(LANES_TOKEN, "the environment", cost)
