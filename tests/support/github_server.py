"""A loopback stand-in for the part of GitHub's REST API that the `github` adapter uses."""

import re
from base64 import encodebytes
from collections import defaultdict
from urllib.parse import unquote

from support.loopback import LoopbackServer, Reply

TOKEN = "ghp_loopback0123456789"
REPO = "acme/widgets"
_INLINE_BYTES = 1024 * 1024


def refusal(status, message, headers=None):
    return Reply({"message": message, "status": str(status)}, status, headers or {})


class GitHubServer(LoopbackServer):
    """One public repository: anyone may read it, and the token may write.

    Replies put in `interruptions` are given first.
    """

    def __init__(self, repo=REPO, token=TOKEN):
        super().__init__()
        self.repo, self.token = repo, token
        self.interruptions = []
        self.issues, self.pulls, self.files = {}, {}, {}
        self.comments, self.review_comments = defaultdict(list), defaultdict(list)
        self.contents = {}
        """Bytes by (ref, path). The default branch is `main`."""

    @property
    def config(self):
        return {"base_url": self.url, "auth": {"token": self.token}}

    def add_issue(self, number, title="An issue", body=None):
        issue = {"number": number, "title": title, "body": body, "state": "open", "labels": []}
        self.issues[number] = issue
        return issue

    def add_pull(self, number, title="A change", body=None, files=(), base="main"):
        """Each file has `filename`, and may have `status`, `patch` and the counts."""
        self.add_issue(number, title, body)["pull_request"] = {}
        usual = {"status": "modified", "additions": 1, "deletions": 1}
        self.files[number] = [usual | file for file in files]
        page = f"https://github.example/{self.repo}"
        repo = {"full_name": self.repo, "default_branch": "main", "html_url": page}
        self.pulls[number] = {
            "number": number,
            "title": title,
            "body": body,
            "base": {"ref": base, "repo": repo},
            "head": {"sha": f"{number:040x}"},
            "changed_files": len(files),
        }

    def add_comment(self, number, body, author="ci-bot"):
        comment = {
            "id": sum(map(len, self.comments.values())) + 1,
            "body": body,
            "user": author and {"login": author},
            "created_at": "2026-01-02T03:04:05Z",
        }
        self.comments[number].append(comment)
        return comment

    def serve(self, request):
        if self.interruptions:
            return self.interruptions.pop(0)
        if refused := self._refuse(request):
            return refused
        # Links to further pages name the repository by its id.
        root = rf"/(?:repos/{re.escape(self.repo)}|repositories/1)/"
        if not (found := re.fullmatch(root + "(.+)", request.path, re.IGNORECASE)):
            return refusal(404, "Not Found")
        try:
            return self._route(request, [unquote(part) for part in found[1].split("/")])
        except (KeyError, ValueError):
            return refusal(404, "Not Found")

    def _refuse(self, request):
        credential = request.headers["authorization"]
        if not request.headers["user-agent"]:
            return refusal(403, "Please make sure your request has a User-Agent header")
        if request.headers.get("x-github-api-version", "2022-11-28") != "2022-11-28":
            return refusal(400, "Bad Request")
        if credential not in (None, f"Bearer {self.token}"):
            return refusal(401, "Bad credentials")
        if request.method != "GET" and not credential:
            return refusal(401, "Requires authentication")
        return None

    def _route(self, request, parts):
        if parts[0] == "contents":
            return self._content(request, "/".join(parts[1:]))
        kind, number, *rest = parts
        number = int(number)
        subject = {"issues": self.issues, "pulls": self.pulls}[kind][number]
        match request.method, kind, *rest:
            case "GET", _:
                return Reply(subject)
            case "GET", "pulls", "files":
                return self._page(request, parts, self.files[number][:3000])
            case "GET", "pulls", "comments":
                return self._page(request, parts, self.review_comments[number])
            case "GET", "issues", "comments":
                return self._page(request, parts, self.comments[number])
            case "GET", "issues", "labels":
                return self._page(request, parts, subject["labels"])
            case "POST", "issues", "comments":
                if not 0 < len(request.body.get("body", "")) <= 65536:
                    return refusal(422, "Validation Failed")
                return Reply(self.add_comment(number, request.body["body"]), 201)
            case "POST", "issues", "labels":
                if not request.body.get("labels"):
                    return refusal(422, "Validation Failed")
                names = [label["name"] for label in subject["labels"]] + request.body["labels"]
                subject["labels"] = [{"name": name} for name in dict.fromkeys(names)]
                return Reply(subject["labels"])
            case "PATCH", "pulls":
                subject.update(request.body)
                return Reply(subject)
        return refusal(404, "Not Found")

    def _page(self, request, parts, items):
        size = min(int(request.query.get("per_page", [30])[0]), 100)
        page, last = int(request.query.get("page", [1])[0]), -(-len(items) // size)
        pages = {"prev": page - 1} if page > 1 else {}
        pages |= {"next": page + 1, "last": last} if page < last else {}
        url = f"{self.url}/repositories/1/{'/'.join(parts)}?per_page={size}"
        links = ", ".join(f'<{url}&page={to}>; rel="{rel}"' for rel, to in pages.items())
        return Reply(items[(page - 1) * size : page * size], 200, {"link": links} if links else {})

    def _content(self, request, path):
        ref = request.query.get("ref", ["main"])[0]
        inside = [name for at, name in self.contents if at == ref and name.startswith(f"{path}/")]
        if inside:
            return Reply([{"type": "file", "path": name} for name in inside])
        data = self.contents[ref, path]
        if "vnd.github.raw" in request.headers["accept"]:
            return Reply(data)
        entry = {"type": "file", "path": path, "size": len(data), "encoding": "none", "content": ""}
        if len(data) <= _INLINE_BYTES:
            entry |= {"encoding": "base64", "content": encodebytes(data).decode()}
        return Reply(entry)
