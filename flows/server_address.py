"""What the user has told Prefect. Importing it takes seconds, so it is asked only if a file may name a server."""

import os
from contextlib import suppress
from pathlib import Path


def prefect_home() -> Path:
    return Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()


def settings_mention(word: str) -> bool:
    """Whether any of the files that Prefect reads its settings from holds a word."""
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", prefect_home() / "profiles.toml")).expanduser()
    for path in (profiles, Path("prefect.toml"), Path(".env"), Path("pyproject.toml")):
        with suppress(OSError):
            text = path.read_text("utf-8", errors="replace").lower()
            is_prefects = path.name not in (".env", "pyproject.toml") or "prefect_" in text or "tool.prefect" in text
            if is_prefects and word in text:
                return True
    return False


def prefect_api_url() -> str | None:
    """From the environment, the active profile or Prefect's other settings files. An empty variable turns it off."""
    if "PREFECT_API_URL" in os.environ:
        return os.environ["PREFECT_API_URL"] or None
    if not settings_mention("url"):
        return None
    from prefect.settings import get_current_settings

    return get_current_settings().api.url
