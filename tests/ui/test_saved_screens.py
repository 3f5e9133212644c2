"""A screen is saved with one key, and `explain` reads it as the deck did."""

import json
from dataclasses import replace

from click.testing import CliRunner

from loopdeck.agents.recording import ScreenRecording
from loopdeck.cli.explain import explain
from loopdeck.model.states import State
from loopdeck.store.paths import state_home
from loopdeck.terminal.emulator import Emulator
from tests.ui.driving import at_the_deck


async def test_one_key_saves_the_screen_for_explain(repo):
    async with at_the_deck(repo) as owner:
        await owner.start("a", "[[permit touch made]]", State.PERMISSION)
        await owner.go_to_card("touch made")
        await owner.press("percent_sign")
        await owner.until(lambda: any("private text" in note.message for note in owner.app._notifications))
        [path] = (state_home() / "screens").iterdir()
        found = json.loads(CliRunner().invoke(explain, ["--json", str(path)]).stdout)
    assert (found["state"], found["options"][0]) == ("permission", "Yes")
    assert path.parent.stat().st_mode & 0o077 == 0


def test_a_saved_screen_keeps_styles_and_reports_and_no_scrollback(tmp_path):
    emulator = Emulator(30, 3)
    emulator.feed('secret\r\n\n\n\x1b]2;title\a\x1b]7501;state=working\a❯ \x1b[2;38;2;1;2;3m日本 "x"'.encode())
    live = replace(emulator.snapshot(), printing=True, call="Done")
    path = ScreenRecording.of("claude", live, "unknown").save(tmp_path, "a")
    saved = ScreenRecording.parse(path.read_bytes(), path).snapshot()
    assert saved == live and saved.status.state == "working"
    assert saved.spans(2) == live.spans(2)
    assert "secret" not in path.read_text() and path.read_text().count("日本") == 1

    path.write_text(path.read_text()[:-9])
    assert "is not a saved screen" in str(CliRunner().invoke(explain, [str(path)]).exception)
    assert CliRunner().invoke(explain, ["screen.txt"]).exit_code == 2
