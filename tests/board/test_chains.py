from loopdeck.board.backlog import read_board
from loopdeck.board.selection import queue
from loopdeck.model.charter import Charter
from tests.board.boards import add


def test_the_longest_chain_starts_first_unless_the_owner_has_given_an_order(tmp_path):
    needs = {3: "[2]", 5: "[4]", 6: "[5]", 7: "[8]", 8: "[7]"}
    for number in range(1, 9):
        add(tmp_path, number, dependencies=needs.get(number, "[]"))
    add(tmp_path, 9, ordinal="1000")
    add(tmp_path, 10, priority="high")
    ready = [each.task.id for each in queue(read_board(tmp_path), Charter("shop", 1, ())) if not each.hold]
    assert ready == ["PAN-10", "PAN-9", "PAN-4", "PAN-2", "PAN-1"]
