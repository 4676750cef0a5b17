"""These models give the shape of `write` and `http`, and of the settings of a file."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from realm_grammar.documents.base import DocumentModel, FilePath, Filled, HeaderName, about
from realm_grammar.limits import MAX_PAGES, USUAL_PAGES
from realm_grammar.values import Json


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("must name an encoding, such as utf-8 or windows-1252") from None
    return name


def _one_character(text: str) -> str:
    text = {"tab": "\t", "\\t": "\t"}.get(text, text)
    if len(text) != 1 or text in '"\r\n':
        raise ValueError("must be one character, such as ';', or 'tab'")
    return text


def _in_capitals(written: Json) -> Json:
    return written.upper() if isinstance(written, str) else written


Encoding = Annotated[str, AfterValidator(_known_encoding)]
Delimiter = Annotated[str, AfterValidator(_one_character)]
Format = Literal["csv", "tsv", "xlsx", "json", "jsonl", "yaml", "text"]
Method = Annotated[
    Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"], BeforeValidator(_in_capitals)
]
PageCount = Annotated[int, Field(ge=1, le=MAX_PAGES)]
_MAX_PAGES = f"More pages fail the step. The default is {USUAL_PAGES}."


class WriteDocument(DocumentModel):
    path: FilePath = Field(description="It is the file, relative to the workflow. A template.")
    content: Any = Field(description="It is text, or a list or map to write in the file's format.")
    append: bool = about("Add to the file, and do not replace it.", False)
    columns: Annotated[list[Filled], Field(min_length=1)] | None = about(
        "The fields that a table has, in order. By default it has all."
    )
    format: Format | None = about("The file's format, if its ending does not say.")
    encoding: Encoding | None = about("The default is utf-8. Excel wants utf-8-sig for CSV.")
    delimiter: Delimiter | None = about("What separates the cells of a CSV file.")


class PagesDocument(DocumentModel):
    items: Filled = about("Where a reply has its list, such as data.issues.", "data")
    next: Filled | Annotated[dict[str, Any], Field(min_length=1)] | None = about(
        "Where a reply has the next page's URL, or a map for its query. By default, in Link."
    )
    max_pages: PageCount | None = about(_MAX_PAGES)


class HttpDocument(DocumentModel):
    url: Filled = Field(description="It is a template. ${NAME} is filled in, in all of 'http'.")
    method: Method | None = about("By default POST if there is a body, and otherwise GET.")
    query: dict[str, Any] = about("The fields of the URL's query.", {})
    headers: dict[HeaderName, str | int] = about("Such as Authorization: Bearer ${TOKEN}.", {})
    auth: Filled | None = about("For basic authentication: '${USER}:${PASSWORD}'.")
    json_body: Any = about("A body, sent as JSON.", written="json")
    form: dict[str, Any] | None = about("A body, sent as a form's fields.")
    body: str | None = about("A body, sent as text.")
    pages: bool | PagesDocument | None = about("Gather 'items' from all pages. False takes one.")
    max_pages: PageCount | None = about(_MAX_PAGES)

    @property
    def bodies(self) -> list[str]:
        given = {"json": self.json_body, "form": self.form, "body": self.body}
        return [key for key, value in given.items() if value is not None]

    @property
    def verb(self) -> str:
        return self.method or ("POST" if self.bodies else "GET")
