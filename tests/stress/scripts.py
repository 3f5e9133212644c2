"""For each CLI, the words in a prompt that make its mock model ask to run commands."""

from functools import partial

WAIT_S = 1.5
"""Before a slow turn's first command, so that the owner can begin a draft meanwhile."""


class Anthropic:
    api = "anthropic"

    def __init__(self, rig):
        self.rig, self.scripts = rig, {}

    def directive(self, commands, *, parallel, slow):
        calls = [["Bash", {"command": command}] for command in commands]
        turns = [{"tools": calls}] if parallel else [{"tools": [call]} for call in calls]
        turns.append({"text": "Done."})
        turns[0]["wait"] = WAIT_S * slow
        name = f"turn{len(self.scripts)}"
        self.scripts[name] = turns
        self.rig.script(self.api, self.scripts)
        return f"#{name}"


class OpenAI:
    api = "openai"

    def __init__(self, verb, rig):
        self.verb = verb

    def directive(self, commands, *, parallel, slow):
        calls = (" [[and]] " if parallel else " ").join(f"[[{self.verb} {command}]]" for command in commands)
        return f"[[wait {WAIT_S * slow}]] {calls} [[say Done.]]"


MODELS = {
    "claude": Anthropic,
    "codex": partial(OpenAI, "escalate"),
    "pi": partial(OpenAI, "run"),
    "opencode": partial(OpenAI, "run"),
    "copilot": partial(OpenAI, "run"),
}
