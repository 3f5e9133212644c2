"""Prompts that make the mock Anthropic API do one thing."""

import json

from tests.rig.mock_anthropic import bash
from tests.rig.mock_anthropic import quota as quota_headers

API = "anthropic"
USAGE = {"input_tokens": 1200, "output_tokens": 80, "cache_read_tokens": 15000, "cache_write_tokens": 300}


def script(rig, *turns):
    """A prompt that plays these turns. The script is named, so that none of its text is on the screen."""
    scripts = json.loads((rig.home / f"{API}-scripts.json").read_text())
    name = f"script{len(scripts)}"
    rig.script(API, {**scripts, name: turns})
    return f"please #{name}"


def call(rig, tool, **arguments):
    return script(rig, {"tools": [[tool, arguments]]})


def reply(rig, text):
    return script(rig, {"text": text})


def run(rig, command):
    return script(rig, {"tools": [bash(command)]})


def write(rig, path, text):
    return call(rig, "Write", file_path=str(path), content=text)


def writes(name, text="made"):
    """The turns of a lane that writes one file and says that it is done."""
    return [{"tools": [["Write", {"file_path": name, "content": f"{text}\n"}]]}, {"text": "Done."}]


def slow(rig):
    return script(rig, {"text": "One more line of a long reply.\n\n" * 200, "delay": 0.08})


def quota(rig, five_hour_used, weekly_used):
    return script(
        rig, {"text": "Within quota.", "headers": quota_headers("allowed", five_hour_used / 100, weekly_used / 100)}
    )


def prepare(rig, monkeypatch):
    """Only a subscription has windows."""
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy-token-for-the-mock-api")
