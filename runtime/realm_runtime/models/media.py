"""Tells from their first bytes the kinds of file that a model can look at."""

import re

from realm_runtime.models.conversation import PDF

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    PDF: rb"(\xef\xbb\xbf)?\s{0,1000}%PDF-",
}


def media_type_of(content: bytes) -> str | None:
    return next(
        (k for k, start in _SIGNATURES.items() if re.match(start, content, re.DOTALL)), None
    )
