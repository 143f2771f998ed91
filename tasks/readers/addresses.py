"""Database URLs, and keeping their passwords out of all that is stored or printed."""

import re

_SCHEME = re.compile(r"[A-Za-z][\w+]+://")
# Up to the last @, since people paste passwords that hold a bare @ or /.
_IN_AUTHORITY = re.compile(r"^([^:]+://[^:/]*):.*@", re.S)
_IN_QUERY = re.compile(r"(?<=[?&])\w*(password|passwd|pwd|secret|token)=[^&]*&?", re.I)


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(_SCHEME.match(source))


def without_password(source: str) -> str:
    """A URL that still connects where the password comes from elsewhere. A path is returned as it is."""
    if not is_url(source):
        return source
    return _IN_AUTHORITY.sub(r"\1@", _IN_QUERY.sub("", source)).rstrip("?&")
