"""What stops a night reaches the owner, also after the loop has closed, and uses up no task."""

from loopdeck.formats.closeout import read_closeout
from loopdeck.formats.layout import newest_closeout
from tests.runner.loops import add_remote, add_task, landed, running, statuses, write_charter
from tests.support import git


async def told_everywhere(repo, words):
    """Run a night, and see that the words are in the inbox, at the end of the output and at the top of the closeout."""
    async with running(repo, overnight=True) as watched:
        await watched.closed()
        item = await watched.item(words)
        assert words in watched.story().split("\n")[-2]
        await watched.deck.answer(item.id, "yes")
        assert not [each for each in watched.deck.inbox() if words in each.card.text]
    assert words in newest_closeout(repo).read_text().split("\n")[3]
    assert read_closeout(newest_closeout(repo)).parked == ()


async def test_a_setup_that_fails_for_every_lane_leaves_the_board_as_it_was(repo):
    for number in (1, 2, 3):
        add_task(repo, number)
    write_charter(repo, setup="echo registry is $((400 + 3)); false")
    await told_everywhere(repo, "registry is 403")
    assert set(statuses(repo).values()) == {"To Do"}
    assert len(git(repo, "worktree", "list").splitlines()) == 1


async def test_a_refused_push_is_told_with_gits_reason(repo):
    add_task(repo, 1)
    hook = add_remote(repo) / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho main is frozen >&2\nexit 1\n")
    hook.chmod(0o755)
    write_charter(repo, land="push")
    await told_everywhere(repo, "main is frozen")
    assert landed(repo) == ["T-1"]
