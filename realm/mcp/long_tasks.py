"""Knows which pages of a step's task have been fetched, so that none is answered unseen."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field

from realm.mcp.pages import Pages, size_of
from realm.records.next_actions import instruction
from realm_compiler.program.names import unnumbered
from realm_grammar.values import JsonObject
from realm_runtime.views import RunView, Work

MAX_TASK_SIZE = 12_000
"""A task of this size leaves room for the rest of its reply."""
_SIZE_BESIDE_A_PAGE = 600
_MOST_KEPT = 10_000
_MOST_CLIENTS = 100


@dataclass(slots=True)
class LongTask:
    run_id: str
    work: Work
    fields: JsonObject
    """The long ones are paged."""
    unread: dict[tuple[str, int], None] = field(default_factory=dict)
    """Each is a ref and a page's number."""

    @property
    def refs(self) -> dict[str, str]:
        """The name of the field that each stands for."""
        paged = ((name, it) for name, it in self.fields.items() if isinstance(it, _Paged))
        return {it["paged"]["ref"]: name for name, it in paged}

    @property
    def next_page(self) -> JsonObject | None:
        """Give the action that reads on, unless all has been read."""
        if not (unread := list(self.unread)):
            return None
        return {
            "instruction": instruction("read_page", {"ref": unread[0][0], "page": unread[0][1]}),
            "human_readable": "Call read_page. The step takes no answer until you have read all.",
            "orientation": f"The task of step '{self.work}' has {len(unread)} more page(s).",
        }


class _Paged(JsonObject):
    """It stands for a field, whose own value might look the same."""


class LongTasks:
    """Threads may share it. What it has forgotten must be read again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tasks: OrderedDict[tuple[str, Work, int | None], LongTask] = OrderedDict()
        self._last_read: dict[tuple[str, str], Work] = {}
        self._of_clients: dict[str | None, LongTasks] = {}

    def of_client(self, name: str | None) -> "LongTasks":
        """Over HTTP several assistants share a server, and only their names tell them apart."""
        with self._lock:
            if name not in self._of_clients and len(self._of_clients) >= _MOST_CLIENTS:
                del self._of_clients[next(iter(self._of_clients))]
            return self._of_clients.setdefault(name, LongTasks())

    def of(self, run: RunView, work: Work) -> LongTask | None:
        return self._tasks.get((run.run_id, work, run.opened_at(work)))

    def with_ref(self, ref: str) -> LongTask | None:
        with self._lock:
            return next((task for task in reversed(self._tasks.values()) if ref in task.refs), None)

    def last_read_beside(self, run: RunView, work: Work) -> Work | None:
        """Give the element of the same step whose pages were last read."""
        return self._last_read.get((run.run_id, unnumbered(work.step)))

    def give(self, run: RunView, work: Work, fields: JsonObject, pages: Pages) -> LongTask:
        """Note that a reply has these fields of the task. Those that do not fit are paged."""
        known = self.of(run, work)
        if known and known.unread and all(map(pages.get, known.refs)):
            return known
        if size_of(fields) <= MAX_TASK_SIZE:
            return self._keep(run, LongTask(run.run_id, work, {}))
        task = LongTask(run.run_id, work, dict(run.redactor.value(fields)))
        for name, value in task.fields.items():
            if size_of(value) > _SIZE_BESIDE_A_PAGE:
                task.fields[name] = paged = _Paged(pages.keep(value))
                numbers = range(1, paged["paged"]["pages"] + 1)
                task.unread |= dict.fromkeys((paged["paged"]["ref"], n) for n in numbers)
        if known and not known.unread:
            task.unread.clear()
        return self._keep(run, task)

    def note_read(self, task: LongTask, ref: str, page: int) -> None:
        task.unread.pop((ref, page), None)
        if not task.unread:
            self._last_read[task.run_id, unnumbered(task.work.step)] = task.work

    def forget(self, run_id: str) -> None:
        """The assistant has lost what it read of this run."""
        with self._lock:
            for each in self._of_clients.values():
                each.forget(run_id)
            for key in [key for key in self._tasks if key[0] == run_id]:
                del self._tasks[key]
            self._last_read = {k: it for k, it in self._last_read.items() if k[0] != run_id}

    def _keep(self, run: RunView, task: LongTask) -> LongTask:
        with self._lock:
            self._tasks[run.run_id, task.work, run.opened_at(task.work)] = task
            if len(self._tasks) > _MOST_KEPT:
                self._tasks.popitem(last=False)
        return task
