"""The one way to the target branch, as pure rules. A loop, a goal and a single agent's merge all submit to it.

`submission.py` has what goes in and what comes out, `queue.py` whose turn it is, and `batches.py` what a turn does.
"""
