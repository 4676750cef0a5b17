"""Why a file's content cannot be read or made."""

from realm_runtime.codes import Code


class ContentError(Exception):
    """The reason follows "Cannot read the file: ", and ends with the way out."""

    def __init__(self, reason: str, code: Code = Code.FILE_CONTENT_INVALID) -> None:
        super().__init__(reason)
        self.code = code


def past_limit(limit: str) -> ContentError:
    return ContentError(f"it has more than the limit of {limit}. Split it.", Code.FILE_TOO_LARGE)
