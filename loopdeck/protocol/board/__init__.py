"""A Backlog.md board, read and edited as files."""

from loopdeck.protocol.board.config import Stage, find_board
from loopdeck.protocol.board.create import create_board, create_task
from loopdeck.protocol.board.edit import edit_task
from loopdeck.protocol.board.read import read_board

__all__ = ["Stage", "create_board", "create_task", "edit_task", "find_board", "read_board"]
