"""agy's command line. What loopdeck adds goes in by `--settings`, for this session only."""

from __future__ import annotations

import json
import shlex
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.model.states import Autonomy
from loopdeck.providers.agy import costs
from loopdeck.providers.agy.conversations import gemini_folder
from loopdeck.providers.agy.keys import guarded
from loopdeck.providers.agy.program import EFFORTS, family
from loopdeck.providers.common.jsonl import Record, as_record, json_object
from loopdeck.providers.common.keymap import replacements
from loopdeck.providers.common.program import run
from loopdeck.providers.ports import EVENTS_FILE, Install, Launch, LaunchOptions

SETTINGS_FILE, TITLE_SCRIPT = "agy-settings.json", "agy-title.sh"

_MODES = {
    Autonomy.ASK: (),
    Autonomy.EDIT: ("--mode", "accept-edits"),
    Autonomy.PLAN: ("--mode", "plan"),
    Autonomy.FULL: ("--dangerously-skip-permissions",),
}


def launch(install: Install, start: LaunchOptions) -> Launch:
    if start.fork:
        raise Refusal("agy cannot start as a fork. Resume the conversation and type /fork in its pane.")
    argv = [install.program, *(() if start.own_mode else _MODES[start.autonomy]), *_model(start)]
    files = {}
    if _takes_settings(install):
        files = {SETTINGS_FILE: json.dumps(_settings(install, start)), TITLE_SCRIPT: _title_script(start)}
        argv += ["--settings", str(start.folder / SETTINGS_FILE)]
    if start.resume:
        argv += ["--conversation", start.resume]
    argv += start.extra_args
    # With MCP tools the prompt is typed, because a prompt in the arguments runs before the tools are offered.
    takes_prompt = not (start.tools_url and is_registered(install))
    if start.prompt and takes_prompt:
        argv.append(f"--prompt-interactive={guarded(start.prompt)}")
    keys = replacements(costs.own_keys(install.env))
    return Launch(tuple(argv), {"AGY_CLI_OSC7501": "on"}, files, start.resume, takes_prompt, keys)


def _model(start: LaunchOptions) -> list[str]:
    model, effort = start.model, start.effort
    if effort and effort not in EFFORTS:
        raise Refusal(f'agy has no effort "{effort}". Choose one of: {", ".join(EFFORTS)}.')
    if effort and family(model) != model:
        # A model id that ends in an effort level conflicts with `--effort`, so change the id instead.
        return ["--model", f"{family(model)}-{effort}"]
    return [*(["--model", model] if model else []), *(["--effort", effort] if effort else [])]


def _takes_settings(install: Install) -> bool:
    """Whether this agy has `--settings`.

    An older one would refuse to start, and the first version with it is unknown.
    """
    answer = run(install, "--help")
    return answer.status is None or "--settings" in answer.stdout + answer.stderr


def _settings(install: Install, start: LaunchOptions) -> dict[str, object]:
    title = f"sh {shlex.quote(str(start.folder / TITLE_SCRIPT))}"
    # Turn off the feedback survey, which would swallow the digit that answers a dialog.
    settings: dict[str, object] = {"showFeedbackSurvey": False, "title": {"command": title, "enabled": True}}
    rules = [f"command({prefix})" for prefix in start.allow] + (["mcp(loopdeck/*)"] if start.tools_url else [])
    if rules:
        # Copy the owner's rules in, so that their denials hold whether agy merges this key or replaces it.
        own = as_record(_read(gemini_folder(install.env) / "antigravity-cli/settings.json").get("permissions"))
        allowed = own.get("allow")
        settings["permissions"] = {**own, "allow": [*(allowed if isinstance(allowed, list) else []), *rules]}
    return settings


def _title_script(start: LaunchOptions) -> str:
    """A title command that records agy's state at every change. Hooks would need a file in agy's own folder."""
    events = shlex.quote(str(start.folder / EVENTS_FILE))
    return f"""printf '{{"at":%s,"status":%s}}\\n' "$(date +%s)" "$(tr -d '\\n')" >> {events}\necho agy\n"""


def is_registered(install: Install) -> bool:
    return "loopdeck" in as_record(_read(gemini_folder(install.env) / "config/mcp_config.json").get("mcpServers"))


def _read(path: Path) -> Record:
    try:
        return json_object(path.read_bytes())
    except OSError:
        return {}
