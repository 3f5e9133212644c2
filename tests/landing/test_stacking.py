"""A batch that is gated on top of another, on real git."""

import psutil

from tests.runner.loops import add_task, configure, landed, running, write_charter
from tests.support import commit, git

GATE = """\
test -e bad || exit 0
if test -e f2 && mkdir {folder}/once; then
    echo $$ $(git rev-parse HEAD) >{folder}/part && mv {folder}/part {folder}/stacked
    while true; do sleep 0.05; done
fi
until test -e {folder}/go; do sleep 0.05; done
exit 1
"""


async def test_a_batch_is_gated_on_top_of_the_one_in_flight_and_thrown_away_when_that_is_red(repo, home, tmp_path):
    start = commit(repo, {"gate.sh": GATE.format(folder=tmp_path)})
    configure(home, "[loop]\ngates_at_once = 2\n")
    add_task(repo, 1, "[[write bad 1]]", "test -f bad")
    write_charter(repo, gate="sh gate.sh", lane_gate="true")
    async with running(repo) as watched:
        await watched.until(lambda: any(gate.batch and gate.purpose == "gate" for gate in watched.loop.view().gates))
        add_task(repo, 2)
        await watched.until((tmp_path / "stacked").exists)
        pid, stacked = (tmp_path / "stacked").read_text().split()
        assert (landed(repo, stacked), git(repo, "rev-parse", "main")) == (["T-1", "T-2"], start)
        assert [task.note for task in watched.loop.view().landing] == ["", "in batch 2, on top of batch 1"]
        (tmp_path / "go").touch()
        await watched.until(lambda: not psutil.pid_exists(int(pid)))
        await watched.until(lambda: "T-2 (Task 2) landed" in watched.story())
        assert "batch 2, on top of batch 1, is thrown away" in watched.story()
    assert landed(repo) == ["T-2"] and not (repo / "bad").exists()
