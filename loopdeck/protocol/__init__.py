"""The files that people read and write: board, charter, run directory, closeout."""
