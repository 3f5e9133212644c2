"""The loop's files that people read and write: charter, LOOP.md, run directory and closeout, and their lint."""
