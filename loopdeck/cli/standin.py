"""Lets the demo, and anyone who tries loopdeck without an account, use the scripted stand-in as a provider."""

import os


def offer_standin() -> None:
    if os.environ.get("LOOPDECK_STANDIN"):
        from loopdeck.demo.standin.provider import PROVIDER
        from loopdeck.providers import registry

        registry.add(PROVIDER)
