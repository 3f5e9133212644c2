"""What agy needs in a sandbox, as far as public reports tell."""

from __future__ import annotations

from loopdeck.model.sandbox import CliNeeds
from loopdeck.providers.agy.conversations import gemini_folder
from loopdeck.providers.ports import Install, LaunchOptions

_SERVICES = ("cloudcode-pa", "daily-cloudcode-pa", "generativelanguage", "aiplatform", "oauth2", "www")


def needs(install: Install, start: LaunchOptions) -> CliNeeds:
    folder = gemini_folder(install.env)
    own = folder / "antigravity-cli"
    return CliNeeds(
        tuple(f"{name}.googleapis.com" for name in _SERVICES),
        home=folder,
        # The whole folder is writable, since it is not known which files agy writes there.
        folders=(own,),
        files=(folder / "oauth_creds.json",),
        readable=(own / "settings.json",),
    )
