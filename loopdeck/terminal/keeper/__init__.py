"""The keeper makes the app outlive the terminal, and the agents outlive the app.

It stays up through upgrades, so it imports little and all of it at the start: a later import could load the files of
another release.
"""
