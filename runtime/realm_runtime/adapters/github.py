"""The `github` adapter: pull requests, issues and files."""

import binascii
import re
from base64 import b64decode
from collections.abc import Awaitable, Callable
from functools import partialmethod
from urllib.parse import quote, urlencode

from realm_grammar.javascript import stringify
from realm_grammar.source import decode
from realm_grammar.values import Json, JsonObject
from realm_runtime.adapters import settings
from realm_runtime.adapters.contract import Cancellation, StepError, Warned
from realm_runtime.adapters.errors import bad_param, bad_reply, unknown_operation
from realm_runtime.adapters.github_api import Repository
from realm_runtime.adapters.github_links import closed_issues
from realm_runtime.adapters.web import Site
from realm_runtime.codes import Code

_PUBLIC_API = "https://api.github.com"
_REPO = re.compile(r"[\w-][\w.-]*/(?!\.\.?$)[\w.-]+", re.ASCII)
_NUMBER = re.compile(r"[1-9][0-9]{0,17}")
_MAX_LISTED_FILES = 3000
_MAX_NAMED_FILES = 20
_MAX_DIFF_READS = 3
_NO_PATCH = "binary, empty or too large"


class GitHubAdapter:
    config_schema = settings.NO_STEP_CONFIG
    rate_limit_wait_seconds = 60  # GitHub may ban a client that comes back sooner.

    def __init__(self, config: JsonObject) -> None:
        config = settings.section(config, "config", "base_url", "auth")
        base = settings.address(config.get("base_url", _PUBLIC_API), "base_url")
        auth = settings.section(config.get("auth"), "auth", "token", "type")
        if auth.get("type", "bearer") != "bearer":
            raise ValueError("'auth.type' can only be bearer")
        headers = {"accept": "application/vnd.github+json", "x-github-api-version": "2022-11-28"}
        secrets = []
        if "token" in auth:
            token = settings.header_value(settings.text(auth["token"], "auth.token"), "auth.token")
            headers["authorization"], secrets = f"Bearer {token}", [token]
        self._site = Site(base, headers, secrets)

    async def _perform(
        self,
        method: str,
        operation: str,
        params: JsonObject,
        config: JsonObject,
        signal: Cancellation,
    ) -> JsonObject | Warned:
        perform = _operation(method, operation)
        name = params.get("repo")
        if not isinstance(name, str) or not _REPO.fullmatch(name):
            raise bad_param("repo", "a repository, as owner/name")
        repository = Repository(self._site, name, signal, config["idempotency_key"])
        try:
            data = await perform(repository, params)
        except (LookupError, TypeError, AttributeError, binascii.Error) as error:
            raise bad_reply(
                f"The reply of {self._site.name} for '{operation}' is not what GitHub sends. "
                "Check base_url."
            ) from error
        result = {"status": repository.status, "data": data}
        return Warned(result, repository.warning) if repository.warning else result

    fetch = partialmethod(_perform, "fetch")
    create = partialmethod(_perform, "create")
    update = partialmethod(_perform, "update")


async def _get_pr_diff(repository: Repository, params: JsonObject) -> Json:
    pull, listed = await _pull_with_files(repository, f"pulls/{_number(params, 'pr_number')}")
    if pull.get("changed_files", 0) > len(listed) >= _MAX_LISTED_FILES:
        raise bad_reply(
            f"The pull request changes {pull['changed_files']} files, and GitHub lists only "
            f"{len(listed)}. Split it, or read the diff from a clone."
        )
    if unseen := [file["filename"] for file in listed if _lacks_patch(file)]:
        more = len(unseen) - _MAX_NAMED_FILES
        names = ", ".join(unseen[:_MAX_NAMED_FILES]) + (f" and {more} more" if more > 0 else "")
        repository.warning = f"GitHub gives no patch ({_NO_PATCH}) for: {names}."
    return {
        "diff_text": "".join(map(_file_diff, listed)),
        "pr_title": pull["title"],
        "base_branch": pull["base"]["ref"],
        "head_sha": pull["head"]["sha"],
        "files_changed": [file["filename"] for file in listed],
        "repo": repository.name,
        "files": [
            {
                "filename": file["filename"],
                "status": file.get("status"),
                "additions": file.get("additions"),
                "deletions": file.get("deletions"),
                "patch": file.get("patch") or "",
            }
            for file in listed
        ],
    }


async def _pull_with_files(repository: Repository, path: str) -> tuple[JsonObject, list[Json]]:
    """The list of files names no commit, so it counts only if nothing moved while it was read."""
    pull = await repository.request("GET", path)
    for _ in range(_MAX_DIFF_READS):
        before, listed = _ends(pull), await repository.pages(f"{path}/files")
        pull = await repository.request("GET", path)
        if _ends(pull) == before:
            return pull, listed
    message = (
        f"The pull request changed during each of {_MAX_DIFF_READS} reads of its files. "
        "It may work once the pushes have stopped."
    )
    raise StepError(message, True, code=Code.SERVICE_RESPONSE_INVALID)


def _ends(pull: JsonObject) -> tuple[str, str]:
    return pull["base"]["ref"], pull["head"]["sha"]


def _lacks_patch(file: JsonObject) -> bool:
    lines = file.get("additions") or file.get("deletions")
    return not file.get("patch") and bool(lines or file.get("status") != "renamed")


def _file_diff(file: JsonObject) -> str:
    old, new = f"a/{file.get('previous_filename') or file['filename']}", f"b/{file['filename']}"
    heading = f"diff --git {old} {new}\n"
    if _lacks_patch(file):
        return f"{heading}(Not shown: GitHub gives no patch for a file that is {_NO_PATCH}.)\n"
    if not file.get("patch"):
        return heading
    old = "/dev/null" if file.get("status") == "added" else old
    new = "/dev/null" if file.get("status") == "removed" else new
    return f"{heading}--- {old}\n+++ {new}\n{file['patch']}\n"


async def _get_linked_issues(repository: Repository, params: JsonObject) -> Json:
    """The REST API has no such list, so GitHub's rule for closing keywords is applied here."""
    pull = await repository.request("GET", f"pulls/{_number(params, 'pr_number')}")
    target = pull["base"]["repo"]
    if pull["base"]["ref"] != target["default_branch"]:
        return []
    issues = []
    for number in closed_issues(pull["body"] or "", target["full_name"], target["html_url"]):
        try:
            issues.append(await repository.request("GET", f"issues/{number}"))
        except StepError as error:
            if error.details.get("status") not in (404, 410):
                raise
    repository.status = 200
    return [issue for issue in issues if "pull_request" not in issue]


async def _get_issue(repository: Repository, params: JsonObject) -> Json:
    return await repository.request("GET", f"issues/{_number(params, 'issue_number')}")


async def _get_issue_comments(repository: Repository, params: JsonObject) -> Json:
    comments = await repository.pages(f"issues/{_number(params, 'issue_number')}/comments")
    return [
        {"author": _author(comment), "body": comment["body"], "created_at": comment["created_at"]}
        for comment in comments
    ]


async def _get_pr_review_comments(repository: Repository, params: JsonObject) -> Json:
    comments = await repository.pages(f"pulls/{_number(params, 'pr_number')}/comments")
    return [
        {
            "file": comment["path"],
            "line": comment.get("line"),
            "author": _author(comment),
            "body": comment["body"],
        }
        for comment in comments
    ]


def _author(comment: JsonObject) -> Json:
    """None if the account was deleted."""
    return (comment.get("user") or {}).get("login")


async def _get_file_contents(repository: Repository, params: JsonObject) -> Json:
    name = _text(params, "path").removeprefix("/")
    if not {"", ".", ".."}.isdisjoint(name.split("/")):
        raise bad_param("path", "a path in the repository with no empty, '.' or '..' part")
    path = f"contents/{quote(name)}"
    query = "" if params.get("ref") in (None, "") else urlencode({"ref": _text(params, "ref")})
    entry = await repository.request("GET", path, query=query)
    if isinstance(entry, list) or entry.get("type", "file") != "file":
        raise bad_param("path", "a file, not a folder, link or submodule")
    # A file over 1 MB comes without its content.
    is_large = entry.get("encoding") == "none"
    data = await repository.raw(path, query) if is_large else b64decode(entry["content"])
    try:
        content = decode(data)
    except ValueError:
        content = None
    if content is None or "\0" in content:
        raise bad_param("path", "a text file in UTF-8 or UTF-16")
    return {"path": name, "content": content}


async def _post_comment(repository: Repository, params: JsonObject) -> Json:
    path = f"issues/{_number(params, 'issue_number', 'pr_number')}/comments"
    return await repository.request("POST", path, {"body": _text(params, "body")})


async def _apply_labels(repository: Repository, params: JsonObject) -> Json:
    path = f"issues/{_number(params, 'issue_number', 'pr_number')}/labels"
    labels = params.get("labels")
    if not isinstance(labels, list) or not all(isinstance(name, str) and name for name in labels):
        raise bad_param("labels", "a list of label names")
    if not labels:  # GitHub refuses to add none.
        return await repository.pages(path)
    return await repository.request("POST", path, {"labels": labels})


async def _set_pr_description(repository: Repository, params: JsonObject) -> Json:
    path = f"pulls/{_number(params, 'pr_number')}"
    if not isinstance(body := params.get("body"), str):
        raise bad_param("body", "text")
    await repository.request("PATCH", path, {"body": body})
    return {"ok": True, "body": body}


def _number(params: JsonObject, *names: str) -> str:
    """The first of these parameters that is given."""
    name = next((name for name in names if params.get(name) is not None), "' or '".join(names))
    value = params.get(name)
    digits = value if isinstance(value, str) else stringify(value)
    if not _NUMBER.fullmatch(digits):
        raise bad_param(name, "a whole number above 0")
    return digits


def _text(params: JsonObject, name: str) -> str:
    value = params.get(name)
    if not isinstance(value, str) or not value.strip():
        raise bad_param(name, "text that is not empty")
    return value


_Operation = Callable[[Repository, JsonObject], Awaitable[Json]]
_OPERATIONS: dict[str, tuple[str, _Operation]] = {
    "get_pr_diff": ("fetch", _get_pr_diff),
    "get_linked_issues": ("fetch", _get_linked_issues),
    "get_issue": ("fetch", _get_issue),
    "get_issue_comments": ("fetch", _get_issue_comments),
    "get_file_contents": ("fetch", _get_file_contents),
    "get_pr_review_comments": ("fetch", _get_pr_review_comments),
    "post_comment": ("create", _post_comment),
    "apply_labels": ("create", _apply_labels),
    "set_pr_description": ("update", _set_pr_description),
}


def _operation(method: str, name: str) -> _Operation:
    if name not in _OPERATIONS:
        raise unknown_operation("github", name, _OPERATIONS)
    needed, perform = _OPERATIONS[name]
    if method != needed:
        message = f"The github adapter cannot {method} '{name}'. Set 'service_method: {needed}'."
        raise StepError(message, code=Code.ENGINE_ADAPTER_FAILED)
    return perform
