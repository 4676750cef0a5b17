"""What the commands that go through many runs share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from realm import Realm, RealmError
from realm.cli.console.terminal import tell
from realm.cli.options import Misuse
from realm_runtime.views import RunView


def chosen_runs(
    store: Realm,
    run_id: str | None,
    all_runs: bool,
    workflow: str | None = None,
    idle_for: timedelta | None = None,
) -> Iterator[RunView]:
    if (run_id is not None) == all_runs:
        raise Misuse("Give either a run's id or --all.")
    if run_id is not None:
        yield store.view(run_id)
    for run in store.unfinished_runs(workflow, idle_for or timedelta()) if all_runs else ():
        with passing_over(run.run_id):
            yield store.view(run.run_id)


@contextmanager
def passing_over(run_id: str) -> Iterator[None]:
    """One damaged or changing run does not hold up a sweep."""
    try:
        yield
    except RealmError as error:
        tell(f"warning: {run_id} is left as it is: {error.diagnostic.message}")
