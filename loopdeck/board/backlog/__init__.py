"""A Backlog.md board, read and edited as files."""

from loopdeck.board.backlog.config import find_board
from loopdeck.board.backlog.create import create_board, create_task
from loopdeck.board.backlog.edit import edit_task
from loopdeck.board.backlog.read import read_board

__all__ = ["create_board", "create_task", "edit_task", "find_board", "read_board"]
