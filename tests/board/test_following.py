import asyncio

from loopdeck.board.sources import task_source
from tests.runner.loops import add_task
from tests.support import eventually


async def test_following_the_board_ends_when_it_is_cancelled_and_not_when_its_watch_times_out(repo, monkeypatch):
    monkeypatch.setattr("loopdeck.board.backlog.watching.LOOK_ANYWAY_S", 60)
    add_task(repo, 1)
    source, readings = task_source(repo), []

    async def reread():
        readings.append(source.read())
        return readings[-1]

    following = asyncio.create_task(source.follow(reread))
    await eventually(lambda: len(readings) >= 2)
    following.cancel()
    await eventually(following.cancelled, timeout=20)
