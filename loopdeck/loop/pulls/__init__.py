"""The rules of one pull request, from its first commit to its merge. `authors.py` has the side of loops and goals."""
