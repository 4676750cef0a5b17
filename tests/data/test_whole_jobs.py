"""Three everyday jobs with no code of their own, through the real command and the real SDK."""

import csv
import json
import os
import pty
import re
import subprocess
import time
from collections import Counter

import pytest

from support import anthropic_server as claude
from support.cli import REALM, eventually, tried
from support.loopback import Reply
from support.short import Site, asked, saved
from support.workflows import write_script

TRIAGE = """\
params: {ticket: string}
steps:
  triage:
    prompt: 'Which team takes this, and is it urgent? {{ params.ticket }}'
    returns: {team: billing | tech, urgent: boolean}
  reply:
    prompt: 'Write a reply from {{ triage.team }} to: {{ params.ticket }}'
outputs: {team: triage.team, reply: reply.text}
"""
CLASSIFY = """\
limits: {max_cost: 5}
steps:
  tickets: {read: tickets.csv, columns: {id: string, text: string, amount: number}}
  each:
    for_each: tickets.data
    max_items: 2000
    on_item_failure: continue
    prompt: 'Which team takes ticket {{ item.id }}? {{ item.text }}'
    returns: {team: billing | tech}
  save: {write: {path: classified.csv, content: '{{ each.rows }}'}}
"""
ALIASES = """\
version: 1
models:
  default: {model: 'anthropic:claude-sonnet-5-5', rate_limit: {requests_per_minute: RATE}}
"""
REPORT = """\
steps:
  open:
    http:
      url: ${API}/issues
      query: {state: open}
      headers: {Authorization: 'Bearer ${API_TOKEN}'}
      pages: {items: data.issues, next: {cursor: data.next}}
  each:
    for_each: open.items
    once_by: item.id
    prompt: 'Sum up in one line: {{ item.title }}'
  save:
    when: each.results
    write: {path: report.md, content: "{{ each.results | pluck('text') | bullets }}"}
  post:
    depends_on: [save]
    http: {url: '${CHAT_HOOK}', json: {text: "{{ each.results | pluck('text') | bullets }}"}}
"""
TOKEN = "tok-7c1e55d0a9b34f"


def says(words):
    return claude.message(claude.text(words), usage={"input_tokens": 30, "output_tokens": 8})


def test_the_jobs_are_short():
    assert len(TRIAGE.splitlines()) <= 8
    assert len((CLASSIFY + ALIASES).splitlines()) <= 15
    assert len(REPORT.splitlines()) <= 25


def test_a_ticket_is_triaged_and_a_reply_drafted(cli):
    saved(cli.folder, TRIAGE)
    replies = [says('{"team": "tech", "urgent": true}'), says("Sorry about the {leak}.\n")]
    with claude.AnthropicServer(replies) as model:
        words = ["agent", "flow.yaml", "-p", "ticket=My kettle leaks", "--model", claude.MODEL]
        run = cli.json(*words, env=model.env)
    assert run["outputs"] == {"team": "tech", "reply": "Sorry about the {leak}."}
    assert "from tech to: My kettle leaks" in asked(model.requests[1])
    assert "JSON" not in json.dumps(model.requests[1])


def write_tickets(folder, count):
    """As a spreadsheet in Germany saves them."""
    rows = [[f"{n:05}", f"Grüße,\n=1+{n}", f"-{n},50"] for n in range(count)]
    with (folder / "tickets.csv").open("w", encoding="cp1252", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["Export"], [], ["ID", "Text", "Amount"], *rows])


class Classifier:
    def __init__(self, refused=()):
        self.refused, self.ids, self.times = set(refused), [], []

    def __call__(self, request):
        id = int(re.search(r"ticket (\d+)", asked(request))[1])
        self.ids.append(id)
        self.times.append(time.monotonic())
        if id in self.refused:
            return claude.error(400, "Output blocked by content filtering policy")
        return says(json.dumps({"team": "tech" if id % 3 else "billing"}))


def classified(folder):
    with (folder / "classified.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_two_thousand_rows_survive_a_kill_and_only_the_failed_are_paid_again(cli, store):
    saved(cli.folder, CLASSIFY)
    saved(cli.folder, ALIASES.replace("RATE", "60000"), "realm.yaml")
    write_tickets(cli.folder, 2000)
    with claude.AnthropicServer(model := Classifier(refused=(7, 1500))) as server:
        with cli.fork("agent", "flow.yaml", env=server.env) as killed:
            eventually(lambda: len(model.ids) > 300)
            killed.kill()
        (run,) = cli.json("run", "list")["runs"]
        done = tried(cli, "agent", "--run-id", run["run_id"], env=server.env)
        assert done.status == 0 and len(done.text.splitlines()) < 60, done.text
        assert set(model.ids) == set(range(2000)) and len(model.ids) <= 2000 + 16
        failed = [row["id"] for row in classified(cli.folder) if row["error"]]
        assert failed == ["00007", "01500"]
        shown = cli("run", "inspect", run["run_id"]).stdout
        assert len(shown.splitlines()) < 150 and "each[7]" in shown and "each[1500]" in shown

        model.refused, model.ids = (), []
        assert ["run", "retry", run["run_id"]] in done.commands or "realm run retry" in done.text
        cli("run", "retry", run["run_id"], env=server.env)
    assert Counter(model.ids) == {7: 1, 1500: 1}
    assert classified(cli.folder) == [
        {
            "id": f"{n:05}",
            "text": f"Grüße,\n=1+{n}",
            "amount": f"-{n}.5",
            "team": "tech" if n % 3 else "billing",
            "error": "",
        }
        for n in range(2000)
    ]


@pytest.mark.parametrize(
    ("limit", "rows", "seconds"),
    # Each reply reports 38 tokens, so both limits let ten requests into a second.
    [("requests_per_minute: 600", 31, 2.4), ("tokens_per_minute: 22800", 21, 1.5)],
)
def test_the_rows_are_held_to_the_rate(cli, limit, rows, seconds):
    saved(cli.folder, CLASSIFY)
    saved(cli.folder, ALIASES.replace("requests_per_minute: RATE", limit), "realm.yaml")
    write_tickets(cli.folder, rows)
    with claude.AnthropicServer(model := Classifier()) as server:
        cli("agent", "flow.yaml", "--concurrency", "16", env=server.env)
    # The first request also opens the connection, so it may arrive late.
    assert len(model.times) == rows and model.times[-1] - model.times[1] > seconds


def test_a_terminal_shows_one_bar_and_no_line_for_each_row(cli):
    saved(cli.folder, CLASSIFY)
    write_tickets(cli.folder, 40)
    turn = {"answer": {"team": "tech"}, "delay_seconds": 0.2}
    command = [*REALM, "agent", "flow.yaml", "--script", write_script(cli.folder, {"each": [turn]})]
    (screen, terminal), shown, env = pty.openpty(), b"", cli.env | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=cli.folder, env=env, stdout=terminal):
        while b"Run complete" not in shown:
            shown += os.read(screen, 65536)
    assert b"  [###" in shown and b"completed (each[" not in shown


def test_the_rows_are_held_to_the_budget_and_no_partial_file_is_written(cli):
    saved(cli.folder, CLASSIFY.replace("max_cost: 5", "max_cost: 0.01"))
    write_tickets(cli.folder, 200)
    with claude.AnthropicServer(model := Classifier()) as server:
        done = tried(cli, "agent", "flow.yaml", "--model", claude.MODEL, env=server.env)
    assert done.status == 1 and done.text.count("of its limit") == 1, done.text
    assert 0 < len(model.ids) * (30 * 2 + 8 * 10) / 1e6 <= 0.01
    assert not (cli.folder / "classified.csv").exists()


def test_a_retry_reports_the_same_list_though_the_api_has_moved_on(cli):
    text = """
    steps:
      open: {http: '${API}'}
      each: {for_each: open.data, once_by: item, on_item_failure: continue, prompt: 'ticket {{ item }}', returns: {team: string}}
      save: {write: {path: classified.csv, content: '{{ each.rows }}'}}
    """
    saved(cli.folder, text)
    with Site(lambda _: [1, 2]) as api, claude.AnthropicServer(model := Classifier([2])) as server:
        env = server.env | {"API": api.url, "REALM_MODEL": claude.MODEL}
        run_id = cli.json("agent", "flow.yaml", env=env)["run_id"]
        api.reply_to, model.refused = lambda _: [2, 3], ()
        cli("run", "retry", run_id, env=env)
        assert [(row["item"], row["error"]) for row in classified(cli.folder)] == [
            ("1", ""),
            ("2", ""),
        ]
        cli("agent", "flow.yaml", env=env)
    assert sorted(model.ids) == [1, 2, 2, 3]


def test_a_report_has_only_what_no_earlier_run_took(cli, store, home):
    issues, is_chat_down = [{"id": n, "title": f"Issue {n}"} for n in range(7)], False

    def api(request):
        if request.headers["authorization"] != f"Bearer {TOKEN}":
            return Reply({}, 401)
        assert request.query["state"] == ["open"]
        at = int(request.query.get("cursor", ["0"])[0])
        return {"issues": issues[at : at + 3], "next": str(at + 3) if issues[at + 3 :] else None}

    saved(cli.folder, REPORT)
    with (
        Site(api) as tracker,
        Site(lambda _: Reply("no", 400) if is_chat_down else Reply("ok")) as chat,
        claude.AnthropicServer(lambda body: says(re.search(r"Issue \d+", asked(body))[0])) as model,
    ):
        env = {"API": tracker.url, "API_TOKEN": TOKEN, "CHAT_HOOK": f"{chat.url}/T0/B0/x9secret"}

        def morning(status=0):
            words = ["agent", "flow.yaml", "--model", claude.MODEL]
            return cli(*words, env=env | model.env, status=status)

        morning()
        everything = "\n".join(f"• Issue {n}" for n in range(7))
        assert (cli.folder / "report.md").read_text("utf-8") == everything
        morning()
        assert (chat.posts, len(model.requests)) == ([{"text": everything}], 7)

        issues.insert(0, {"id": 7, "title": "Issue 7"})
        is_chat_down = True
        morning(status=1)
        issues.append({"id": 8, "title": "Issue 8"})
        is_chat_down = False
        morning()
    assert chat.posts[-1] == {"text": "• Issue 7\n• Issue 8"}
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert TOKEN.encode() not in stored and b"x9secret" not in stored
