"""The keeper makes the app outlive the terminal, and the agents outlive the app.

It keeps running through upgrades, so it imports little, and all of that at its start: a later import could load the
files of another release.
"""
