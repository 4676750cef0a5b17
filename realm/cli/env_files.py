"""--env-file sets this process's variables. A project's .env does not, and is told so."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from realm.cli.console.terminal import tell
from realm.cli.options import Misuse
from realm_grammar.diagnostics import RealmError
from realm_runtime.system import ENV_FILE

if TYPE_CHECKING:
    from realm_compiler.program.plan import Plan
    from realm_runtime.projects import Project

_SETTING = re.compile(
    r"REALM_(SERVE_TOKEN|TEMPORAL_API_KEY|(?!.*(SECRET|TOKEN|KEY)).*)|OTEL_EXPORTER_OTLP_.*|BROWSER"
    r"|(?i:(HTTPS?|ALL|NO)_PROXY)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|(ANTHROPIC|OPENAI)_CUSTOM_HEADERS|OPENAI_(ORG|PROJECT)_ID"
)
_told: set[tuple[Path, str]] = set()


def load_env_files(files: Sequence[str]) -> None:
    """Whoever names a file means its values, so they win over the shell's."""
    if odd := next((file for file in files if os.pathsep in str(Path(file).absolute())), None):
        raise Misuse(
            f"The path of --env-file '{odd}' has a '{os.pathsep}'. Move or rename the file."
        )
    if files:
        os.environ[ENV_FILE] = os.pathsep.join(os.path.abspath(file) for file in files)  # noqa: PTH100
    for file in own_flags()[1::2]:
        _load(Path(file), overrides=True)
    if (named := os.environ.get("DOTENV_CONFIG_PATH")) and Path(named).is_file():
        _load(Path(named), overrides=bool(os.environ.get("DOTENV_CONFIG_OVERRIDE")))


def _load(path: Path, *, overrides: bool) -> None:
    from realm_runtime.projects.variables import read_dotenv

    for name, value in read_dotenv(path, is_strict=True).items():
        # As bytes, because the locale's encoding may lack the value's letters.
        if (
            "\0" not in name + value
            and "=" not in name
            and (overrides or name.encode() not in os.environb)
        ):
            os.environb[name.encode()] = value.encode()


def own_flags() -> list[str]:
    """The files of this command, for one that it prints."""
    files = filter(None, os.environ.get(ENV_FILE, "").split(os.pathsep))
    return [word for file in files for word in ("--env-file", file)]


def withhold_dotenv() -> None:
    """Code under test may call `dotenv.load_dotenv` itself."""
    os.environ["PYTHON_DOTENV_DISABLED"] = "1"


def tell_unheeded(folder: Path) -> None:
    """Of the settings in the .env of this folder, or of its project."""
    from realm_compiler.files.project import project_root

    for path in dict.fromkeys(each / ".env" for each in (folder, project_root(folder))):
        names = _names_in(path)
        keys = (name for name in os.environ if name.endswith("_API_KEY"))
        addresses = {name.removesuffix("API_KEY") + "BASE_URL" for name in keys}
        addresses &= {"ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GEMINI_BASE_URL"}
        _tell(path, (name for name in names if _SETTING.fullmatch(name) or name in addresses))


def tell_unread(plan: "Plan", project: "Project") -> None:
    """Also of what this workflow seems to want from a .env, and does not get."""
    from realm_compiler.review.reach import step_variables
    from realm_runtime.projects.fingerprint import fingerprint

    if project.root is None:
        return
    tell_unheeded(project.root)
    wanted = {name for step in plan.step_list for name in step_variables(plan, step)}
    wanted |= {"ANTHROPIC_API_KEY", "OPENAI_API_KEY"}
    here = Path(".env").absolute()
    _tell(here, sorted(wanted.intersection(_names_in(here)) - set(project.variables.values)))
    for file in fingerprint(plan, project) if project.variables.dotenv else ():
        source = (project.root / file).read_text("utf-8", "replace") if file.endswith(".py") else ""
        read = re.findall(r"""(?:environ\[|environ\.get\(|getenv\()\s*["'](\w+)""", source)
        if "load_dotenv" not in source:
            _tell(
                project.root / ".env", (name for name in read if name in project.variables.dotenv)
            )


def _names_in(path: Path) -> Mapping[str, str]:
    if os.path.isfile(path):  # noqa: PTH113
        from realm_runtime.projects.variables import read_dotenv

        try:
            return read_dotenv(path, is_strict=True)
        except RealmError as error:
            if (path, "") not in _told:
                tell(f"note: {error}")
            _told.add((path, ""))
        with suppress(RealmError):
            return read_dotenv(path)
    return {}


def _tell(path: Path, names: Iterable[str]) -> None:
    if new := [
        name
        for name in dict.fromkeys(names)
        if name not in os.environ and (path, name) not in _told
    ]:
        _told.update((path, name) for name in new)
        tell(
            f"note: {', '.join(new)} in {path} {'is' if len(new) == 1 else 'are'} not used. "
            "Set that in the shell or, if you trust the file, pass "
            f"--env-file {shlex.quote(str(path))}"
        )
