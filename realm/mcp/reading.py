"""The tool that reads what was too long for one reply, and the rule that it must be used."""

from realm.mcp import repeats
from realm.mcp.actions import step_action
from realm.mcp.long_tasks import MAX_TASK_SIZE
from realm.mcp.pages import size_of
from realm.mcp.tool import Caller, Tool, fields, text
from realm.records.next_actions import instruction, step_task
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.views import Work

_MOST_ITEM_SIZE = 2000


def read_page(caller: Caller, ref: str, page: int = 1) -> JsonObject:
    """Read one page of a value that a reply gave as `paged`. Its pages, joined, are the value."""
    if (paged := caller.pages.get(ref)) is None:
        message = f"This server has no value with the ref '{ref[:200]}', or no longer has it."
        hint = "Call get_run_state, or whatever gave the ref, for a new one."
        raise RealmError(Diagnostic(Code.VALIDATION_ARGUMENTS, message, hint))
    count = len(paged.pages)
    if not 1 <= page <= count:
        message, hint = f"There is no page {page}.", f"Ask for one from 1 to {count}."
        raise RealmError(Diagnostic(Code.VALIDATION_ARGUMENTS, message, hint))
    reply: JsonObject = {"status": "ok", "ref": ref, "page": page, "pages": count}
    reply |= {"format": "json" if paged.is_json else "text", "text": paged.pages[page - 1]}
    following = instruction("read_page", {"ref": ref, "page": page + 1})
    actions: list[JsonObject] = [{"instruction": following}] if page < count else []
    if task := caller.long_tasks.with_ref(ref):
        caller.long_tasks.note_read(task, ref, page)
        reply |= {"run_id": task.run_id, "step": str(task.work), "field": task.refs[ref]}
        if task.next_page:
            actions = [task.next_page]
        elif not actions and task.work in (run := caller.view(task.run_id)).ready:
            actions = [run.redactor.value(step_action(run, task.work))]
    return reply | {"next_actions": actions}


def require_read(caller: Caller, run_id: str, command: str) -> None:
    """Raise RealmError if the step's task needs pages, and not all were fetched."""
    run = caller.view(run_id)
    work = Work.parse(command)
    known = caller.long_tasks.of(run, work)
    if (known and not known.unread) or work not in run.ready:
        return
    if not known and size_of(step_task(run, work)) <= MAX_TASK_SIZE:
        return
    other = caller.long_tasks.last_read_beside(run, work)
    if other and size_of(run.item(work)) <= _MOST_ITEM_SIZE and repeats.is_like(run, work, other):
        return
    message = f"The task of step '{work}' has pages that you have not read, so it takes no answer."
    hint = "Follow next_actions to read them, and then answer."
    raise RealmError(Diagnostic(Code.PROMPT_NOT_READ, message, hint, step=str(work)))


_PAGE = {"type": "integer", "description": "From 1."}
TOOLS = (Tool(read_page, fields({"ref": text("From `paged`.")}, page=_PAGE), read_only=True),)
