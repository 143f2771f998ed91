"""Whether the user has named a Prefect server. Importing Prefect takes seconds, so it is asked only if one may be."""

import os
from pathlib import Path


def _may_name_a_server() -> bool:
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml")).expanduser()
    signs = {
        profiles: b"prefect_api_url",
        Path(".env"): b"prefect_api_url",
        Path("prefect.toml"): b"url",
        Path("pyproject.toml"): b"[tool.prefect",
    }
    return any(
        os.access(path, os.R_OK) and path.is_file() and sign in path.read_bytes().lower()
        for path, sign in signs.items()
    )


def prefect_api_url() -> str | None:
    """From the environment, the active profile or Prefect's other settings files. An empty variable turns it off."""
    if "PREFECT_API_URL" in os.environ:
        return os.environ["PREFECT_API_URL"] or None
    if not _may_name_a_server():
        return None
    from prefect.settings import get_current_settings

    return get_current_settings().api.url
