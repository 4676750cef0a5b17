"""The examples that run unattended, under the real listener and against loopback servers."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from support.anthropic_server import MODEL, AnthropicServer, error, message, submit, text, tool_use
from support.cli import CHECKOUT, eventually
from support.loopback import Reply
from support.short import Site, asked
from support.webhooks import listening

EXAMPLES = CHECKOUT / "examples"
WEEK_MS = 7 * 24 * 3600 * 1000
TOKEN = {"X-Token": "4f9c2b7e1d8a6035"}
PAYMENT = {"id": "p1", "order": 17, "cents": 4000}
RESERVE = "POST", "/reservations", {"order": 17}
SHIP = "POST", "/shipments", {"reservation": 501, "paid_cents": 4000}
REFUND = "POST", "/refunds", {"order": 17, "cents": 4000}
CANCEL = "DELETE", "/reservations/501", None


def enter(cli, name):
    cli.folder = shutil.copytree(EXAMPLES / name, cli.folder / name)


def calls(site):
    return [(each.method, each.path, each.body) for each in site.received]


def ended(cli, count=1):
    """Wait for this many runs to end and to make their undos, and give them oldest first."""

    def finished():
        rows = sorted(cli.json("run", "list")["runs"], key=lambda row: row["created_at"])
        runs = [cli.json("run", "inspect", row["run_id"]) for row in rows]
        is_over = all(run["terminal_state"] and not run.get("pending_finalizers") for run in runs)
        return len(runs) == count and is_over and runs

    runs = eventually(finished)
    cli("db", "check")
    return runs


@pytest.mark.parametrize("name", ["morning-report", "order", "research"])
def test_the_example_has_no_python(name):
    assert list((EXAMPLES / name).rglob("*.py")) == []


class Office(Site):
    """The tracker, the team's chat, the channel for alerts and the model of the morning report."""

    def __init__(self):
        super().__init__()
        self.issues = [{"id": 1, "title": "lift"}, {"id": 2, "title": "exports"}]
        self.is_model_down, self.chat_status = False, 200
        self.model = AnthropicServer(self._sum_up)

    def serve(self, request):
        status = self.chat_status if request.path == "/chat" else 200
        return Reply(self.issues if request.path == "/issues" else {}, status)

    def _sum_up(self, request):
        if self.is_model_down:
            return error(529, "Overloaded", retry_after=0)
        [title] = (each["title"] for each in self.issues if f'"{each["title"]}"' in asked(request))
        return message(text(f"Mend the {title}."))

    @property
    def reports(self):
        return [each.body["text"] for each in self.received if each.path == "/chat"]

    @property
    def alerts(self):
        return [each.body for each in self.received if each.path == "/alerts"]


def report(*titles):
    return "\n".join(["New since the last report:", *(f"• Mend the {each}." for each in titles)])


@pytest.fixture
def office(cli):
    """A listener has served the schedule, and has stopped before its first tick."""
    enter(cli, "morning-report")
    with Office() as site, site.model:
        variables = site.model.env | {
            "TRACKER_URL": site.url,
            "CHAT_URL": f"{site.url}/chat",
            "ALERT_URL": f"{site.url.replace('http', 'json')}/alerts",
        }
        (cli.folder / ".env").write_text("".join(f"{k}={v}\n" for k, v in variables.items()))
        with listening(cli, "--model", MODEL) as listener:
            eventually(lambda: "The next tick of 'morning-report'" in listener.log)
        assert site.received == []
        yield site


def after_a_week_away(cli, home):
    with closing(sqlite3.connect(home / "realm.db")) as database, database:
        database.execute("UPDATE schedules SET last_tick = last_tick - ?", (WEEK_MS,))
    return listening(cli, "--model", MODEL)


def on_another_morning(cli, home):
    """The latest tick has had its run, so the schedule moves to a minute that has had none."""
    path = cli.folder / "workflow.yaml"
    path.write_text(path.read_text().replace("'0 7 ", "'1 7 "))
    with listening(cli, "--model", MODEL):
        pass
    return after_a_week_away(cli, home)


def test_each_report_has_only_the_new_issues(cli, home, office):
    with after_a_week_away(cli, home):
        ended(cli)
    assert calls(office) == [
        ("GET", "/issues", None),
        ("POST", "/chat", {"text": report("lift", "exports")}),
    ]
    assert office.received[0].query == {"state": ["open"]}

    office.issues.append({"id": 3, "title": "door"})
    with on_another_morning(cli, home):
        runs = ended(cli, 2)
    assert [run["run_phase"] for run in runs] == ["completed"] * 2
    assert office.reports[1:] == [report("door")]
    assert (len(office.model.requests), office.alerts) == (3, [])


def test_someone_is_told_that_the_model_is_down_and_the_report_comes_later(cli, home, office):
    office.is_model_down = True
    with after_a_week_away(cli, home) as listener:
        [alert] = eventually(lambda: office.alerts)
        assert office.reports == []
        office.is_model_down = False
        [run] = ended(cli)
    assert alert["title"] == "Realm: a run has stopped"
    for words in ("'morning-report'", "Overloaded", f"realm run inspect {run['run_id']}"):
        assert words in alert["message"]
    assert (office.reports, office.alerts) == ([report("lift", "exports")], [alert])
    assert "/alerts" not in listener.log + json.dumps([alert, run])


def test_a_report_that_was_not_posted_is_told_of_and_comes_with_the_next(cli, home, office):
    office.chat_status = 403
    with after_a_week_away(cli, home):
        [alert] = eventually(lambda: office.alerts)
    assert "failed" in alert["title"] and "403" in alert["message"]

    office.chat_status = 200
    with on_another_morning(cli, home):
        runs = ended(cli, 2)
    assert [run["run_phase"] for run in runs] == ["failed", "completed"]
    assert office.reports == [report("lift", "exports")] * 2


@pytest.fixture
def shop(cli):
    enter(cli, "order")
    with Site(lambda _: {"id": 501}) as site:
        cli.env |= {"SHOP_URL": site.url, "HOOK_SECRET": TOKEN["X-Token"]}
        yield site


def order_and_wait(cli, listener):
    run_id = listener.start("/order", {"order": 17}, TOKEN)
    eventually(lambda: cli.json("run", "inspect", run_id).get("awaited_events"))
    return run_id


def test_the_order_takes_at_most_thirty_lines():
    assert len((EXAMPLES / "order" / "workflow.yaml").read_text().splitlines()) <= 30


def test_an_order_outlasts_its_listener_and_is_shipped_once_it_is_paid(cli, shop):
    with listening(cli) as listener:
        run_id = order_and_wait(cli, listener)
    with listening(cli) as listener:
        assert listener.post("/order/payment", PAYMENT)[0] == 403
        assert listener.post("/order/payment", PAYMENT | {"cents": "all"}, TOKEN)[0] == 400
        assert calls(shop) == [RESERVE]
        assert listener.start("/order/payment", PAYMENT, TOKEN) == run_id
        for path, body in (("/order", {"order": 17}), ("/order/payment", PAYMENT)):
            assert listener.post(path, body, TOKEN)[1]["status"] == "deduplicated"
        [run] = ended(cli)
    assert (run["run_phase"], calls(shop)) == ("completed", [RESERVE, SHIP])


def test_a_payment_that_comes_before_its_order_is_kept_for_it(cli, shop):
    with listening(cli) as listener:
        assert listener.post("/order/payment", PAYMENT, TOKEN) == (202, {"status": "accepted"})
        listener.start("/order", {"order": 17}, TOKEN)
        [run] = ended(cli)
    assert (run["run_phase"], calls(shop)) == ("completed", [RESERVE, SHIP])


def test_an_order_that_is_not_paid_in_time_is_cancelled(cli, shop):
    path = cli.folder / "workflow.yaml"
    assert "timeout: 3d" in path.read_text()
    path.write_text(path.read_text().replace("timeout: 3d", "timeout: 1s"))
    with listening(cli) as listener:
        listener.start("/order", {"order": 17}, TOKEN)
        [run] = ended(cli)
        assert listener.post("/order/payment", PAYMENT, TOKEN) == (202, {"status": "accepted"})
        eventually(lambda: "Nobody took the event 'payment' with the key '17'" in listener.log)
    assert (run["run_phase"], calls(shop)) == ("failed", [RESERVE, CANCEL])
    assert "STEP_TIMEOUT" in json.dumps(run)
    assert [event["data"] for event in cli.json("event", "list")["events"]] == [PAYMENT]


@pytest.mark.parametrize("status", [422, 503])
def test_an_order_that_cannot_be_shipped_is_refunded_and_cancelled(cli, shop, status):
    shop.reply_to = lambda sent: Reply({"id": 501}, status if sent.path == "/shipments" else 200)
    with listening(cli) as listener:
        order_and_wait(cli, listener)
        listener.start("/order/payment", PAYMENT, TOKEN)
        [run] = ended(cli)
    assert (run["run_phase"], calls(shop)) == ("failed", [RESERVE, SHIP, REFUND, CANCEL])
    assert run["undone_steps"] == ["reserve", "paid"]


def test_the_model_asks_in_mid_step_and_goes_on_with_the_answer(cli):
    enter(cli, "research")
    question, brief = "Who will read it?", {"reader": "The board", "brief": "Buy one."}

    def reply(request):
        if len(request["messages"]) > 1:
            return message(submit(brief))
        [name] = (tool["name"] for tool in request["tools"] if "ask" in tool["name"])
        return message(tool_use(name, {"question": question}))

    with AnthropicServer(reply) as model:
        cli.env |= model.env
        start = "agent", ".", "-p", "topic=heat pumps", "--model", MODEL, "--no-wait"
        run = cli.json(*start, status=3)
        assert [gate["display"] for gate in run["pending_gates"]] == [question]
        cli("run", "respond", run["run_id"], "--choice", "approve", "--note", "The board, in May")
        assert cli.json("agent", "--run-id", run["run_id"])["outputs"] == brief
    first, second = model.requests
    assert "heat pumps" in asked(first)
    _, asking, answering = second["messages"]
    [call], [result] = asking["content"], answering["content"]
    assert (call["input"], result["tool_use_id"]) == ({"question": question}, call["id"])
    assert "The board, in May" in json.dumps(result["content"])
    cli("run", "verify", run["run_id"])
