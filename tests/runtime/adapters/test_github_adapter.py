import pytest

from realm_runtime.adapters import BUILT_IN
from support.adapters import failure, use
from support.github_server import REPO, GitHubServer, refusal
from support.loopback import Reply, ScriptedServer

ISSUE, PULL = {"repo": REPO, "issue_number": 1}, {"repo": REPO, "pr_number": 7}
UNCHANGED = {"additions": 0, "deletions": 0}


@pytest.fixture
def server():
    with GitHubServer() as running:
        running.add_issue(1, "It crashes")
        running.add_pull(7)
        yield running


@pytest.fixture
def github(server):
    return BUILT_IN["github"](server.config)


def test_get_pr_diff(server, github):
    files = [
        {"filename": "new.py", "status": "added", "deletions": 0, "patch": "@@ -0,0 +1 @@\n+a"},
        {"filename": "b.png", "status": "renamed", "previous_filename": "a.png"} | UNCHANGED,
    ]
    server.add_pull(7, "Add a file", files=files)
    assert use(github, "get_pr_diff", PULL) == {
        "diff_text": "diff --git a/new.py b/new.py\n--- /dev/null\n+++ b/new.py\n"
        "@@ -0,0 +1 @@\n+a\ndiff --git a/a.png b/b.png\n",
        "pr_title": "Add a file",
        "base_branch": "main",
        "head_sha": f"{7:040x}",
        "files_changed": ["new.py", "b.png"],
        "repo": REPO,
        "files": [
            files[0] | {"additions": 1},
            {"filename": "b.png", "status": "renamed", "patch": ""} | UNCHANGED,
        ],
    }


@pytest.mark.parametrize("count", [0, 100, 101, 250])
def test_every_page_of_every_list_is_read(server, github, count):
    names = [str(n) for n in range(count)]
    server.add_pull(7, files=[{"filename": name, "patch": "+"} for name in names])
    for name in names:
        server.add_comment(1, name)
        server.review_comments[7].append({"path": name, "line": None, "user": None, "body": "Hm"})
    assert use(github, "get_pr_diff", PULL)["files_changed"] == names
    assert use(github, "get_issue_comments", ISSUE)["data"] == [
        {"author": "ci-bot", "body": name, "created_at": "2026-01-02T03:04:05Z"} for name in names
    ]
    assert use(github, "get_pr_review_comments", PULL)["data"] == [
        {"file": name, "line": None, "author": None, "body": "Hm"} for name in names
    ]


def test_files_without_a_patch_are_named(server, github):
    files = [{"filename": "big.py", "status": "renamed"}, {"filename": "a.png"} | UNCHANGED]
    server.add_pull(7, files=files + [{"filename": "x"}] * 23)
    warnings = []
    text = use(github, "get_pr_diff", PULL, warn=warnings.append)["diff_text"]
    assert text.startswith("diff --git a/big.py b/big.py\n(Not shown: GitHub gives no patch")
    assert text.count("(Not shown") == 25
    assert "for: big.py, a.png, x" in warnings[0] and warnings[0].endswith("x and 5 more.")


def push_after(server, moments):
    serve = server.serve

    def serve_and_push(request):
        reply = serve(request)
        if (count := len(server.received)) in moments:
            server.add_pull(7, files=[{"filename": f"sha{count}", "patch": "+"}])
            server.pulls[7]["head"]["sha"] = f"sha{count}"
        return reply

    server.serve = serve_and_push


@pytest.mark.parametrize("moments", [{1}, {2}, {2, 4}])
def test_the_diff_is_that_of_head_sha_though_someone_pushes(server, github, moments):
    push_after(server, moments)
    output = use(github, "get_pr_diff", PULL)
    assert output["files_changed"] == [output["head_sha"]] == [f"sha{max(moments)}"]


def test_a_pull_request_that_never_rests_can_be_tried_later(server, github):
    push_after(server, range(99))
    error = failure(github, "get_pr_diff", PULL)
    assert error.retryable and "changed during each of 3 reads" in error.message


def test_a_diff_that_github_cuts_short_is_not_passed_off_as_whole(server, github):
    server.add_pull(7, files=[{"filename": str(n)} for n in range(3001)])
    assert "changes 3001 files" in failure(github, "get_pr_diff", PULL).message


def test_paging_stays_on_the_origin_and_ends(server, github):
    with ScriptedServer() as other:
        server.interruptions = [Reply([], 200, {"link": f'<{other.url}/2>; rel="next"'})]
        assert "another host" in failure(github, "get_issue_comments", ISSUE).message
    assert other.received == []
    server.interruptions = [Reply([], 200, {"link": '</again>; rel="next"'})] * 2
    assert "do not come to an end" in failure(github, "get_issue_comments", ISSUE).message


@pytest.mark.parametrize(
    ("body", "base", "numbers"),
    [
        (None, "main", []),
        ("Fixes #2, CLOSES: #1\r\nand fixed #2. See #3.", "main", [2, 1]),
        ("Resolves Acme/Widgets#3, fix GH-2", "main", [3, 2]),
        (f"Closes https://github.example/{REPO}/issues/2", "main", [2]),
        ("Closes other/repo#1, closes https://github.example/other/repo/issues/2", "main", []),
        ("<!-- Fixes #1 -->\n`fixes #2`\n```sh\nfixes #2\n```\nfixes #3", "main", [3]),
        ("Prefixes #1, fixes #2a", "main", []),
        ("Fixes #1, fixes #7, fixes #99", "main", [1]),
        ("Fixes #1", "release", []),
    ],
)
def test_get_linked_issues(server, github, body, base, numbers):
    server.add_issue(2)
    server.add_issue(3)
    server.add_pull(7, body=body, base=base)
    linked = [server.issues[number] for number in numbers]
    assert use(github, "get_linked_issues", PULL) == {"data": linked, "status": 200}


@pytest.mark.parametrize("number", [1, 1.0, "1"])
def test_get_issue_needs_no_token(server, number):
    anonymous = BUILT_IN["github"]({"base_url": server.url})
    assert use(anonymous, "get_issue", ISSUE | {"issue_number": number}) == server.issues[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("repeats", [0, 50, 400_000])
def test_get_file_contents(server, github, encoding, repeats):
    path, ref, text = "docs/a b?#%2F.md", "fix/a&b#c", "né\n" * repeats
    server.contents[ref, path] = text.encode(encoding)
    output = use(github, "get_file_contents", {"repo": REPO, "path": path, "ref": ref})
    assert output == {"path": path, "content": text}


@pytest.mark.parametrize(
    ("path", "wanted"), [("art", "not a folder"), ("art/a.png", "a text file")]
)
def test_only_a_text_file_has_contents(server, github, path, wanted):
    server.contents["main", "art/a.png"] = b"\x89PNG\r\n\x1a\n\0"
    assert wanted in failure(github, "get_file_contents", {"repo": REPO, "path": path}).message


def test_writes(server, github):
    posted = use(github, "post_comment", PULL | {"body": "Looks *good*"}, "create")
    assert [posted] == server.comments[7] and posted["body"] == "Looks *good*"
    labelled = {"data": [{"name": "bug"}], "status": 200}
    assert use(github, "apply_labels", ISSUE | {"labels": ["bug"]}, "create") == labelled
    assert use(github, "apply_labels", ISSUE | {"labels": []}, "create") == labelled
    output = use(github, "set_pr_description", PULL | {"body": "New"}, "update")
    assert (output, server.pulls[7]["body"]) == ({"ok": True, "body": "New"}, "New")


@pytest.mark.parametrize("status", [307, 308])
def test_a_renamed_repository_is_followed(server, github, status):
    moved = {"location": f"{server.url}/repositories/1/issues/1/comments"}
    server.interruptions = [Reply({}, status, moved)]
    use(github, "post_comment", ISSUE | {"repo": "acme/old", "body": "Hi"}, "create")
    assert [comment["body"] for comment in server.comments[1]] == ["Hi"]


@pytest.mark.parametrize(
    ("operation", "method", "name", "value"),
    [
        *[("get_issue", "fetch", "repo", v) for v in (None, "a", "../a", "a/..", "a/b/c", "a/b?")],
        *[("get_issue", "fetch", "issue_number", v) for v in (None, 0, True, 1.5, "1/x", "1\n")],
        *[("get_file_contents", "fetch", "path", v) for v in ("", "../x", "a/./b", "a//b", 1)],
        ("get_file_contents", "fetch", "ref", ["main"]),
        ("post_comment", "create", "body", " "),
        ("apply_labels", "create", "labels", "bug"),
        ("set_pr_description", "update", "body", None),
    ],
)
def test_bad_parameters_send_nothing(server, github, operation, method, name, value):
    error = failure(github, operation, ISSUE | PULL | {"path": "a", name: value}, method)
    assert (error.code, error.details) == ("ADAPTER_VALIDATION_FAILED", {"param": name})
    assert server.received == []


@pytest.mark.parametrize(
    ("operation", "hint"),
    [("get_isue", "Did you mean 'get_issue'?"), ("post_comment", "service_method: create")],
)
def test_a_wrong_operation_says_what_to_write(github, operation, hint):
    error = failure(github, operation, ISSUE)
    assert error.code == "ENGINE_ADAPTER_FAILED" and hint in error.message


SPENT = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": 1_000_090}


@pytest.mark.parametrize(
    ("reply", "code", "wait"),
    [
        (refusal(403, "API rate limit exceeded", SPENT), "SERVICE_RATE_LIMITED", 90),
        (refusal(429, "API rate limit exceeded", SPENT), "SERVICE_RATE_LIMITED", 90),
        (refusal(403, "Slow down", {"retry-after": 5}), "SERVICE_RATE_LIMITED", 5),
        (refusal(403, "You have exceeded a secondary rate limit"), "SERVICE_RATE_LIMITED", 60),
        (refusal(429, "Too many requests"), "SERVICE_RATE_LIMITED", 60),
        (refusal(403, "Resource not accessible by integration"), "SERVICE_HTTP_4XX", None),
        (refusal(404, "Not Found", SPENT), "SERVICE_HTTP_4XX", None),
        (refusal(502, "Server Error"), "SERVICE_HTTP_5XX", None),
    ],
)
def test_refusals(server, github, monkeypatch, reply, code, wait):
    monkeypatch.setattr("time.time", lambda: 1_000_000)
    server.interruptions = [reply]
    error = failure(github, "get_issue", ISSUE)
    assert (error.code, error.retry_after) == (code, wait)
    assert error.retryable == (code != "SERVICE_HTTP_4XX")
    assert reply.body["message"] in error.message


@pytest.mark.parametrize(
    ("limit", "wait", "retryable"),
    [({"fallback_retry_seconds": 120}, 120, True), ({"max_retry_seconds": 10}, 60, False)],
)
def test_the_minutes_wait_and_the_services_limits(server, github, limit, wait, retryable):
    server.interruptions = [refusal(403, "You have exceeded a secondary rate limit")]
    error = failure(github, "get_issue", ISSUE, limit=limit)
    assert (error.retry_after, error.retryable) == (wait, retryable)


@pytest.mark.parametrize("body", [{}, [1], [{}], "<html>"])
def test_a_reply_of_another_shape_is_a_coded_error(server, github, body):
    server.interruptions = [Reply(body)]
    assert failure(github, "get_issue_comments", ISSUE).code == "SERVICE_RESPONSE_INVALID"
