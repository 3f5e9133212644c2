"""The real CLIs as people set them up: other keys, vim's keys and other looks."""

import json

import pytest

from loopdeck.model.states import Autonomy, State
from tests.real.bench import bench_for
from tests.real.mocks import claude, codex, pi

MOCKS = {"claude": claude, "codex": codex, "pi": pi}
CLAUDE_KEYS = {
    "enter": "chat:newline",
    "meta+enter": "chat:submit",
    "escape": None,
    "ctrl+x ctrl+g": "chat:cancel",
    "shift+tab": None,
    "meta+m": "chat:cycleMode",
}
CLAUDE_LOOKS = {
    "axScreenReader": True,
    "tui": "default",
    "theme": "light-ansi",
    "viewMode": "verbose",
    "prefersReducedMotion": True,
    "showTurnDuration": False,
    "spinnerVerbs": {"mode": "replace", "verbs": ["On it"]},
}
CODEX_KEYS = """
[tui]
alternate_screen = "never"
animations = false
status_line = []
disable_paste_burst = true
[tui.keymap]
composer.submit = "ctrl-enter"
editor.insert_newline = "enter"
chat.interrupt_turn = "f9"
list.move_up = "ctrl-p"
list.move_down = "ctrl-n"
list.accept = "f7"
list.cancel = "f8"
"""
PI_KEYS = {
    "tui.input.submit": "ctrl+enter",
    "tui.input.newLine": "enter",
    "app.interrupt": "f9",
    "tui.select.down": "ctrl+n",
    "tui.select.confirm": ["l", "right"],
}
PI_LOOKS = {"tuiMode": "regular", "editorPaddingX": 3, "outputPad": 0, "quietStartup": True, "showHardwareCursor": True}
SET_UPS = {
    "claude-keys": {
        ".claude/keybindings.json": {"bindings": [{"context": "Chat", "bindings": CLAUDE_KEYS}]},
        ".claude/settings.json": CLAUDE_LOOKS,
    },
    "claude-vim": {".claude/settings.json": {"editorMode": "vim", "disableAllHooks": True}},
    "codex-keys": {".codex/config.toml": CODEX_KEYS},
    "codex-vim": {".codex/config.toml": "[tui]\nvim_mode_default = true\nraw_output_mode = true\n"},
    "pi-keys": {".pi/agent/keybindings.json": PI_KEYS, ".pi/agent/settings.json": PI_LOOKS},
}


def add_settings(path, more):
    path.parent.mkdir(exist_ok=True)
    before = path.read_text() if path.exists() else ""
    path.write_text(before + more if isinstance(more, str) else json.dumps(json.loads(before or "{}") | more))


@pytest.mark.parametrize("set_up", SET_UPS)
async def test_an_agent_is_interrupted_takes_a_message_and_is_answered(rig, repo, set_up):
    name = set_up.partition("-")[0]
    mock = MOCKS[name]
    for file, settings in SET_UPS[set_up].items():
        add_settings(rig.home / file, settings)
    async with bench_for(rig, name) as bench:
        await bench.start(prompt=mock.slow(rig))
        await bench.until(lambda: bench.agent.state is State.WORKING and rig.requests(mock.API))
        await bench.agent.command("interrupt")
        await bench.idle()
        bench.send(f"!touch obeyed.txt\nSecond line\n{mock.run(rig, 'touch approved.txt')}")
        await bench.answer("yes")
        await bench.turn()
        feed = bench.agent.feed
        await bench.until(lambda: feed.reply in [each.text for each in feed.entries if each.kind == "assistant"])
        assert (repo / "approved.txt").exists() and not (repo / "obeyed.txt").exists()
        assert "!touch obeyed.txt\\nSecond line\\n" in bench.sent(mock.API)
        await bench.agent.set_autonomy(Autonomy.EDIT)
        await bench.until(lambda: bench.agent.view().autonomy is Autonomy.EDIT)
        if name == "codex":
            bench.send("[[askasync Colour?|Blue]] [[wait 120]]")
            await bench.answer(None, "Teal")
            await bench.until(lambda: any("Teal" in prompt for prompt in feed.prompts))
