"""Which environment values are never hidden."""

import re
from collections.abc import Collection, Mapping

_SHORTEST_SECRET = 5
_VERSION_NUMBER = re.compile(r"\d+\.\d+(\.\d+)?")
_COMMON_SETTING = re.compile(
    r"""
    false | enabled | disabled | default | always | never | unknown | local | localhost
    | production | development | staging | testing | debug | trace | error | warning | verbose
    | utf-8 | linux | 127\.0\.0\.1 | 0\.0\.0\.0 | /dev/null | /var/tmp
    | /usr(/local)?(/(s?bin|lib|share|include))? | (/usr(/local)?)?/bin/[a-z]+[0-9.]*
    """,
    re.VERBOSE | re.IGNORECASE,
)

# Hiding these would turn ordinary words, such as a repository's name, into [REDACTED].
_PUBLIC_NAME = re.compile(
    r"""
    npm_package_name | npm_package_version | npm_lifecycle_event
    | LANG | LANGUAGE | LC_[A-Z]+ | TZ | TERM | TERM_PROGRAM | COLORTERM | SHELL | EDITOR | VISUAL
    | PAGER | USER | USERNAME | LOGNAME | HOSTTYPE | OSTYPE | DEBIAN_FRONTEND | NODE_ENV
    | XDG_(SESSION_(TYPE|CLASS|DESKTOP)|CURRENT_DESKTOP) | VIRTUAL_ENV_PROMPT | CONDA_DEFAULT_ENV
    | MAKEFLAGS | MFLAGS | PYTHONIOENCODING | REALM_(NOT_SECRET|REDACT|OPERATOR|MCP_GATE_ANSWERS)
    | REALM_ENV_FILE
    | REALM_TEMPORAL_(NAMESPACE|TASK_QUEUE|TLS)
    | GITHUB_(ACTION|ACTION_REF|ACTION_REPOSITORY|ACTOR|ACTOR_ID|API_URL|BASE_REF|EVENT_NAME
        |GRAPHQL_URL|HEAD_REF|JOB|REF|REF_NAME|REF_TYPE|REPOSITORY|REPOSITORY_ID|REPOSITORY_OWNER
        |REPOSITORY_OWNER_ID|RUN_ID|RUN_NUMBER|SERVER_URL|SHA|TRIGGERING_ACTOR|WORKFLOW
        |WORKFLOW_REF|WORKFLOW_SHA)
    | RUNNER_(OS|ARCH|NAME|ENVIRONMENT|USER) | ImageOS | ImageVersion | PGUSER
    | _ | SUDO_USER | BROWSER | GIT_(EDITOR|PAGER) | DESKTOP_SESSION | container
    | CI_(COMMIT_(SHA|SHORT_SHA|BEFORE_SHA|BRANCH|TAG|REF_NAME|REF_SLUG|TITLE|MESSAGE)
        |DEFAULT_BRANCH|JOB_(ID|NAME|STAGE|STATUS)|PIPELINE_(ID|SOURCE)|SERVER_(URL|HOST|NAME)
        |PROJECT_(ID|NAME|NAMESPACE|ROOT_NAMESPACE|PATH|TITLE|URL|VISIBILITY)
        |MERGE_REQUEST_(ID|IID|TITLE|(SOURCE|TARGET)_BRANCH_NAME))
    | CIRCLE_(BRANCH|SHA1|JOB|PROJECT_REPONAME|PROJECT_USERNAME)
    | BUILDKITE_(BRANCH|COMMIT|PIPELINE_SLUG) | GIT_(BRANCH|COMMIT) | BRANCH_NAME | JOB_NAME
    """,
    re.VERBOSE,
)


def private_values(environ: Mapping[str, str], not_secret: Collection[str] = ()) -> dict[str, str]:
    """The variables that are not exempt: secrets and settings. Tools' pins depend on this set."""
    exempt = {name.strip() for name in environ.get("REALM_NOT_SECRET", "").split(",")}
    home = environ.get("HOME", "").rstrip("/")
    return {
        name: value
        for name, value in environ.items()
        if name not in exempt
        and name not in not_secret
        and not _PUBLIC_NAME.fullmatch(name)
        and may_be_secret(value)
        # Only the home folder's part of such a path is hidden, as HOME's own value.
        and (name == "HOME" or not (home and value.startswith(home + "/")))
    }


def may_be_secret(value: str) -> bool:
    value = value.strip()
    return len(value) >= _SHORTEST_SECRET and not (
        _COMMON_SETTING.fullmatch(value) or _VERSION_NUMBER.fullmatch(value)
    )
