from pathlib import Path

import pytest

from loopdeck.agents import worktrees
from loopdeck.model.agent import Changes
from loopdeck.model.errors import Refusal
from loopdeck.model.states import Autonomy, State
from tests.harness import deck_at
from tests.support import commit, eventually, git, worktrees_of


@pytest.fixture
async def deck(repo):
    async with deck_at(repo) as deck:
        yield deck


async def new(deck, name="a", **options):
    started = await deck.agents.new(name, provider="standin", **options)
    await deck.agents.wait(name, (State.IDLE,), 60)
    return started


async def new_spec(deck, name="a", **options):
    return deck.agents.view((await new(deck, name, **options)).name).spec


async def test_an_agent_gets_a_worktree_and_its_row_counts_the_changes(deck, repo):
    spec = await new_spec(deck, prompt="[[write cart.py one\\ntwo]]")
    assert (spec.cwd, spec.branch) == (str(worktrees_of(repo) / "loopdeck-a"), "loopdeck/a")
    await eventually(lambda: deck.agents.view("a").changes == Changes(1, 2, 0))
    assert git(repo, "status", "--porcelain") == ""


async def test_agents_that_wait_their_turn_to_be_counted_are_counted_without_more_news(deck, monkeypatch):
    monkeypatch.setattr(worktrees, "MID_TURN_COUNTS", 1)
    monkeypatch.setattr(worktrees, "COUNT_EVERY_S", 0.01)
    specs = [await new_spec(deck, name) for name in "ab"]
    await eventually(lambda: [view.changes for view in deck.agents.views()] == [Changes()] * 2)
    fleet = deck._services.fleet
    for spec in specs:
        Path(spec.cwd, "cart.py").write_text("one\n")
        fleet.get(spec.name).feed.entry_count += 1
    fleet._services.changed()
    await eventually(lambda: [view.changes for view in deck.agents.views()] == [Changes(1, 1, 0)] * 2)


@pytest.mark.parametrize("options", [{"worktree": False}, {"autonomy": Autonomy.PLAN}])
async def test_some_work_in_place(deck, repo, options):
    assert (await new_spec(deck, **options)).cwd == str(repo)


async def test_outside_git_there_is_no_worktree(tmp_path):
    async with deck_at(tmp_path) as deck:
        started = await new(deck)
        assert (deck.agents.view("a").spec.cwd, started.warning) == (str(tmp_path), "")


async def test_when_no_worktree_can_be_made_it_says_so_and_works_in_place(deck, repo):
    worktrees_of(repo).parent.mkdir(parents=True)
    worktrees_of(repo).write_text("in the way")
    started = await new(deck)
    assert deck.agents.view("a").spec.cwd == str(repo)
    assert "No worktree could be made" in started.warning


@pytest.mark.parametrize("name", ["", "-a", "a b", "../a", "a/b", "a:b", "a.lock", "x" * 49])
async def test_a_name_that_could_be_more_than_a_name_is_refused(deck, name):
    with pytest.raises(Refusal, match="cannot name an agent"):
        await new(deck, name)


async def test_a_provider_that_is_not_installed_leaves_nothing_behind(deck, repo, home):
    (home / ".config/loopdeck").mkdir(parents=True)
    (home / ".config/loopdeck/config.toml").write_text('providers.standin.program = "/no/such/cli"')
    with pytest.raises(Refusal, match="not installed"):
        await new(deck)
    assert deck.agents.views() == []
    assert git(repo, "branch", "--format=%(refname:short)") == "main"


async def test_settings_for_a_misspelt_provider_are_not_left_out_in_silence(deck, repo):
    (repo / "loopdeck.toml").write_text('providers.claud.model = "opus"')
    with pytest.raises(Refusal, match=r"`providers\.claud`.*Use: claude, codex"):
        await new(deck)


async def test_a_prompt_of_white_space_is_none(deck):
    assert (await new_spec(deck, worktree=False, prompt=" \n")).prompt == ""


async def test_a_repositorys_setup_runs_only_once_it_is_accepted(deck, repo):
    commit(repo, {"loopdeck.toml": 'setup = "touch set-up"'})
    assert not Path((await new_spec(deck, "a")).cwd, "set-up").exists()
    [item] = deck.inbox()
    assert item.card.text == 'setup = "touch set-up"'
    await deck.answer(item.id, "yes")
    assert Path((await new_spec(deck, "b")).cwd, "set-up").exists()


async def test_no_work_is_lost_a_worktree_goes_only_after_its_merge_and_on_the_owners_word(deck, repo):
    worktree = Path((await new_spec(deck)).cwd)
    commit(worktree, {"cart.py": "total = 1\n"})
    with pytest.raises(Refusal, match="not merged"):
        await deck.agents.close("a", remove_worktree=True)
    assert deck.inbox() == []
    git(repo, "merge", "loopdeck/a")
    [item] = await eventually(deck.inbox)
    assert (item.card.kind, worktree.exists()) == ("merge", True)
    await deck.answer(item.id, "yes")
    assert (deck.agents.views(), worktree.exists(), git(repo, "branch", "--list", "loopdeck/*")) == ([], False, "")


async def test_after_a_reboot_each_agent_is_offered_with_the_same_arguments_folder_and_conversation(repo):
    async with deck_at(repo) as deck:
        options = {"autonomy": Autonomy.EDIT, "model": "m", "prompt": "[[say one]] [[next]] [[say two]]"}
        spec = await new_spec(deck, **options)
    async with deck_at(repo) as deck:
        [item] = deck.inbox()
        assert deck.agents.view("a").state is State.EXITED
        await deck.answer(item.id, "yes")
        deck.agents.send("a", "go on")
        await deck.agents.wait("a", (State.IDLE,), 60)
        assert deck.agents.view("a").spec == spec
        assert (await deck.agents.chat("a"))[-1].text == "two"


async def test_a_stored_worktree_that_git_does_not_list_on_that_branch_is_ignored(repo):
    async with deck_at(repo) as deck:
        old = await new_spec(deck)
    git(old.cwd, "switch", "-qc", "other")
    async with deck_at(repo) as deck:
        started = await deck.agents.resume("a")
        assert deck.agents.view("a").spec.cwd != old.cwd
        assert "no longer lists" in started.warning


async def test_a_shell_pane(deck, repo, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/sh")
    await deck.agents.shell("sh")
    deck.agents.send("sh", "echo $((6 * 7)); exit 4")
    await deck.agents.wait("sh", (State.EXITED,), 60)
    assert "42" in deck.agents.capture("sh")
    assert deck.agents.view("sh").message == "exit status 4"


async def test_a_pane_has_the_owners_variables_but_not_those_of_the_outer_terminal(deck, monkeypatch):
    for name in ("STY", "STYLE", "TMUX", "TMUX_TMPDIR", "KITTY_PID"):
        monkeypatch.setenv(name, f"<{name}>")
    await deck.agents.shell("sh", ("sh", "-c", 'echo "$STY$STYLE$TMUX$TMUX_TMPDIR$KITTY_PID"'))
    await deck.agents.wait("sh", (State.EXITED,), 60)
    assert deck.agents.capture("sh") == "<STYLE><TMUX_TMPDIR>"


async def test_the_first_run_opens_once_and_never_over_panes(deck, home):
    assert await deck.providers.needs_first_run()
    await new(deck)
    assert not await deck.providers.needs_first_run()
    await deck.agents.close("a")
    deck.providers.finish_first_run("standin", Autonomy.EDIT)
    assert not await deck.providers.needs_first_run()
    assert (deck.settings().provider, deck.settings().autonomy) == ("standin", Autonomy.EDIT)
