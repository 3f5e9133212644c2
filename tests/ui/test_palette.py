from tests.ui.driving import at_the_deck


async def test_a_note_is_read_and_then_forgotten(repo):
    async with at_the_deck(repo) as owner:
        notes = owner.deck.tools._notes
        notes.keep("tests", "Run them with make.\n[b]Not[/b] with pytest.", "ada")
        await owner.choose("Read the agents' notes")
        await owner.see("tests  Run them")
        await owner.press("enter")
        await owner.see("tests · kept by ada")
        await owner.press("y", "escape")
        await owner.see("enter choose")
        assert len(notes.find()) == 1
        await owner.press("enter")
        await owner.see("x forget it")
        await owner.press("x")
        await owner.see("No agent has kept a note yet.")


async def test_your_setup_is_yours_until_you_approve_the_command_on_the_screen(repo, tmp_path, monkeypatch):
    program = tmp_path / "agy"
    program.write_text(f'#!/bin/sh\n[ "$1" = mcp ] && echo "$@" > {tmp_path}/ran\necho It is added\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    async with at_the_deck(repo) as owner:
        await owner.choose("Add the deck's tools")
        await owner.click("agy · Antigravity")
        await owner.see("agy mcp add loopdeck --")
        assert not (tmp_path / "ran").exists()
        await owner.press("y")
        await owner.see("It is added")
        assert (tmp_path / "ran").read_text().endswith("-m loopdeck mcp --name agy\n")


async def test_the_palette_shows_each_key_on_a_phone_and_follows_the_theme(repo):
    async with at_the_deck(repo, (45, 30)) as owner:
        await owner.press("colon")
        await owner.see("+ Start an agent")
        owner.app.theme = "textual-light"
        await owner.until(lambda: min(owner.style_of("Start an agent").bgcolor.triplet) > 200)
