"""Reports the secrets and variables that realm.yaml uses, and that are not set."""

from collections.abc import Iterator

from realm_compiler.program.plan import Plan
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code
from realm_runtime.projects.project import Project
from realm_runtime.projects.values import Placeholders


def unset_in(project: Project, plan: Plan, placeholders: Placeholders) -> Iterator[Diagnostic]:
    if placeholders == "always":
        return
    places: dict[tuple[str, bool], list[str]] = {}
    for use in (use for use in project.manifest.uses if project.value_of(use) is None):
        if use.place.path[:1] == ("models",) and not any(step.model for step in plan.step_list):
            continue
        if use.place.path[:1] == ("notify",):  # Whoever sends the messages checks these.
            continue
        place = f"{'.'.join(map(str, use.place.path))} ({project.manifest.position(use.place)})"
        places.setdefault((use.name, use.is_secret), []).append(place)
    unset = (_unresolved(project, *named, used) for named, used in places.items())
    for fault in (*project.unreadable, *unset):
        yield _as_warning(fault) if placeholders else fault


def require_name(project: Project) -> None:
    """Raises RealmError if a variable in its name is not set, as it then is no project yet."""
    if not project.origin.is_bound:
        require_set(project, "name")


def require_set(project: Project, section: str) -> None:
    """Raises RealmError if a variable under this key of realm.yaml is not set."""
    for use in project.manifest.uses:
        if use.place.path[:1] == (section,) and project.value_of(use) is None:
            where = f"{section} ({project.manifest.position(use.place)})"
            raise RealmError(_unresolved(project, use.name, use.is_secret, [where]))


def _unresolved(project: Project, name: str, is_secret: bool, used: list[str]) -> Diagnostic:
    settings = project.manifest.secrets
    sources = settings.sources if is_secret else ["env", "dotenv"]
    dotenv = project.manifest.path.parent / project.filled(settings.dotenv or ".env")
    labels = {"dotenv": f"dotenv ({dotenv})", "env": "env (the environment)"}
    searched = ", ".join(
        [*project.origin.env_files, *map(labels.__getitem__, dict.fromkeys(sources))]
    )
    hint = f"Set {name} in one of them, or name a file that has it with --env-file."
    if "env" not in sources:
        hint = f"Set {name} there, or add 'env' to 'secrets.sources' to read the environment."
    what = f"The {'secret' if is_secret else 'variable'} {name}"
    message = f"{what} is not set. It is used at {', '.join(used)}. Searched: {searched}."
    return Diagnostic(Code.SECRET_UNRESOLVED, message, hint, key=name)


def _as_warning(fault: Diagnostic) -> Diagnostic:
    stand_in = f"<sentinel:{fault.key}> stands in for it." if fault.key else "It counts as empty."
    message = f"{fault.message.rstrip('.')}. {stand_in}"
    return Diagnostic(Code.EXTENSION_SENTINEL, message, fault.hint, "warn", key=fault.key)
