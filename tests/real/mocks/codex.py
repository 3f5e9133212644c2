"""Prompts that make the mock API drive Codex."""

import json

API = "openai"
USAGE = {"input_tokens": 1000, "output_tokens": 80, "cache_read_tokens": 200, "cache_write_tokens": 0}


def reply(rig, text):
    return f"[[say {text}]]"


def run(rig, command):
    # Where nothing is ever asked, Codex turns down the very request to leave the sandbox, and a model runs it plainly.
    plain = f"tools.exec_command({{cmd: {json.dumps(command)}}})"
    asking = plain.replace("})", ', sandbox_permissions: "require_escalated", justification: "May I?"})')
    return f"[[tool exec try {{ await {asking} }} catch (e) {{ if (/approval policy/.test(e)) await {plain} }}]]"


def write(rig, path, text):
    lines = text.removesuffix("\n").replace("\n", "\\n")
    return f"[[patch {path} {lines}]]"


def slow(rig):
    return f"[[slow 1]] [[say {'word ' * 120}]]"


def quota(rig, five_hour_used, weekly_used):
    return f"[[used {five_hour_used} {weekly_used}]] [[say Counted.]]"
