"""Reads the files that a step shows its model."""

import base64
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from realm_compiler.files.project import is_file
from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.limits import MAX_ATTACHED_BYTES, MAX_ATTACHED_TEXT_BYTES, MIB
from realm_grammar.source import decode_data
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Work
from realm_runtime.interpreter.prompts import attachment_names
from realm_runtime.interpreter.state import RunState
from realm_runtime.models.conversation import Media
from realm_runtime.models.media import media_type_of
from realm_runtime.projects import Project
from realm_runtime.views import Attached
from realm_runtime.workers.job import Incurable, Job

TEXT = "text/plain"
_BINARY = re.compile(r"[\x00-\x08\x0e-\x1a]")


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    """Its path as the step gave it."""
    type: str
    content: bytes
    text: str = ""
    assumed_encoding: str | None = None

    @property
    def facts(self) -> JsonObject:
        digest = hashlib.sha256(self.content).hexdigest()
        return {"name": self.name, "type": self.type, "bytes": len(self.content), "sha256": digest}

    def as_media(self, name: str) -> Media:
        return Media(name, self.type, base64.b64encode(self.content).decode())


def names_for(run: RunState, work: Work) -> list[str]:
    """Raises Incurable."""
    if isinstance(names := attachment_names(run, work), Diagnostic):
        raise Incurable(names)
    return names


def read_all(names: Sequence[str], project: Project, job: Job) -> Iterator[Attachment]:
    """Raises RealmError."""
    room = MAX_ATTACHED_BYTES
    for name in names:
        try:
            with _located(name, project, job.plan, job.work).open("rb") as file:
                content = file.read(room + 1)
        except OSError as error:
            raise refused(name, f"it cannot be read ({error.strerror})") from None
        if (room := room - len(content)) < 0:
            raise refused(name, f"a step's files may have {MAX_ATTACHED_BYTES // MIB} MiB in all")
        if type := media_type_of(content):
            yield Attachment(name, type, content)
        else:
            yield Attachment(name, TEXT, content, *_as_text(name, content, job.step.encoding))


def read_again(file: Attached, project: Project, plan: Plan) -> Attachment:
    """Read what a model was shown, for a person. Raises RealmError unless it is unchanged."""
    with suppress(OSError), _located(file.name, project, plan, file.work).open("rb") as stream:
        content = stream.read(MAX_ATTACHED_BYTES + 1)
        if hashlib.sha256(content).hexdigest() == file.sha256:
            encoding = plan.steps[file.work.step].encoding
            text = _as_text(file.name, content, encoding)[0] if file.type == TEXT else ""
            return Attachment(file.name, file.type, content, text)
    message = f"The attachment '{file.name}' is not as it was when the model was shown it."
    raise RealmError(Diagnostic(Code.ATTACHMENT_CHANGED, message))


def require_unchanged(now: Sequence[Attachment], began_with: Sequence[JsonObject]) -> None:
    for file, facts in zip(now, began_with, strict=True):
        if file.facts["sha256"] != facts["sha256"]:
            message = f"The attachment '{file.name}' has changed since the step began."
            hint = "Put it back to go on. Starting over drops the replies so far, also a batch's."
            raise RealmError(Diagnostic(Code.ATTACHMENT_CHANGED, message, hint))


def refused(name: str, why: str, hint: str = "Mend that, then continue the run.") -> RealmError:
    message = f"The file '{name[:300]}' cannot be attached: {why}."
    return RealmError(Diagnostic(Code.ATTACHMENT_REFUSED, message, hint))


def _located(name: str, project: Project, plan: Plan, work: Work) -> Path:
    """An author's path starts at the workflow, and a caller's where they stood, or at the root."""
    origin = project.origin.of_part(plan.path_of(work.step))
    allowed, faults = dict[Path, None](), list[Diagnostic]()
    for start in filter(None, (origin.folder, origin.started_in, origin.project)):
        try:
            allowed[project.readable(Path(start, name), name, plan.steps[work.step])] = None
        except RealmError as error:
            faults.append(error.diagnostic)
    match [path for path in allowed if os.path.lexists(path)]:
        case [] if faults and not allowed:
            raise RealmError(replace(faults[0], code=Code.ATTACHMENT_REFUSED))
        case []:
            raise refused(
                name, "it is neither in the workflow's folder nor elsewhere in the project"
            )
        case [path] if is_file(path):
            return path
        case [_]:
            raise refused(name, "it is not an ordinary file")
    why = "the workflow's folder and the one in which the run began each have such a file"
    raise refused(name, why, "Remove one, or start a run with the whole path.")


def _as_text(name: str, content: bytes, encoding: str | None) -> tuple[str, str | None]:
    if not content:
        raise refused(name, "it is empty")
    try:
        text, assumed = decode_data(content, encoding)
    except UnicodeError:
        text, assumed = "\0", None
    if _BINARY.search(text):
        why = f"it is not PNG, JPEG, GIF, WebP, PDF or text in {encoding or 'a known encoding'}"
        hint = "Save it as one of those, then continue the run. A 'read' step takes a workbook."
        raise refused(name, why, hint)
    if len(content) > MAX_ATTACHED_TEXT_BYTES:
        raise refused(name, f"a text file may have {MAX_ATTACHED_TEXT_BYTES // MIB} MiB")
    return text.replace("\r\n", "\n"), assumed
