"""A forge's issues as the board.

Everything reads a copy of the issues that is kept on disk (`mirror.py`), so a forge that is away stops nothing.
`receiving.py` brings that copy up to date and decides whose words are trusted, `tasks.py` turns it into a `Board`, and
`sending.py` delivers the changes that wait in it.
"""
