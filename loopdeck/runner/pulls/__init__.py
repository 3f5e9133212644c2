"""Carries out the effects of pull requests. `engine.py` loads the forge's code, so import it only when one exists."""
