"""pi's command line. Everything that loopdeck adds lives in the agent's own folder."""

from __future__ import annotations

import json
from importlib import resources

from loopdeck.model.errors import Refusal
from loopdeck.model.states import Autonomy
from loopdeck.providers.common.keymap import replacements
from loopdeck.providers.common.program import fits_an_argument
from loopdeck.providers.pi import costs, sessions
from loopdeck.providers.pi.keys import guarded
from loopdeck.providers.pi.program import EFFORTS
from loopdeck.providers.ports import EVENTS_FILE, TOKEN_VARIABLE, Install, Launch, LaunchOptions

SETTINGS_FILE = "pi-extension.json"


def launch(install: Install, start: LaunchOptions) -> Launch:
    if start.effort and start.effort not in EFFORTS:
        raise Refusal(f'pi has no effort "{start.effort}". Choose one of: {", ".join(EFFORTS)}.')
    session, session_args = _session(install, start)
    argv = [install.program, "--extension", str(start.folder / "index.ts"), *session_args]
    if start.model:
        argv += ["--model", start.model]
    if start.effort:
        argv += ["--thinking", start.effort]
    argv += start.extra_args
    takes_prompt = fits_an_argument(start.prompt)
    if start.prompt and takes_prompt:
        argv += ["--", guarded(start.prompt)]
    return Launch(
        tuple(argv),
        env={"PI_PROGRAM_STATUS": "1", "LOOPDECK_PI": str(start.folder / SETTINGS_FILE)},
        files={**_extension(), SETTINGS_FILE: json.dumps(_settings(start))},
        session=session,
        takes_prompt=takes_prompt,
        keys=replacements(costs.own_keys(install.env, start.extra_args)),
    )


def _session(install: Install, start: LaunchOptions) -> tuple[str, list[str]]:
    """The id of the conversation that will run, and the arguments that open it."""
    if not start.resume:
        return start.new_session, ["--session-id", start.new_session]
    # `--session-id` looks only among this folder's conversations, and starts an empty one for any other id.
    here = sessions.find(install.env, start.cwd, start.resume)
    source = here or sessions.find_anywhere(install.env, start.resume)
    if start.fork or source != here:
        return start.new_session, ["--fork", str(source or start.resume), "--session-id", start.new_session]
    return start.resume, ["--session-id", start.resume]


def _settings(start: LaunchOptions) -> dict[str, object]:
    settings: dict[str, object] = {
        # The owner's own command line runs at `full`, since plain pi never asks for approval.
        "level": (Autonomy.FULL if start.own_mode else start.autonomy).value,
        "allow": start.allow,
        "events": str(start.folder / EVENTS_FILE),
    }
    if start.tools_url:
        # pi expands the variable itself, so the token is never written to a file.
        settings["tools"] = {"url": start.tools_url, "headers": {"Authorization": f"Bearer ${{{TOKEN_VARIABLE}}}"}}
    return settings


def _extension() -> dict[str, str]:
    """The extension's files, to be copied, since pi reloads them on /new and loopdeck may be upgraded by then."""
    folder = resources.files("loopdeck.providers.pi") / "extension"
    return {file.name: file.read_text(encoding="utf-8") for file in folder.iterdir() if file.name.endswith(".ts")}
