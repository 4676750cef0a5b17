"""What the server gets from an `http` step, and how its pages are gathered."""

from base64 import b64encode
from contextlib import ExitStack

import pytest

import realm
from support.loopback import Reply
from support.short import Site, failure, flow

TOKEN = "tok-7c1e55d0a9b34f"
ITEMS = list(range(7))


@pytest.fixture
def site():
    with Site() as server:
        yield server


@pytest.fixture
def send(tmp_path, home, site):
    with ExitStack() as stack:
        environ = {"API": f"{site.url}/v1/", "API_TOKEN": TOKEN}
        store = stack.enter_context(realm.Realm(home, environ=environ))
        yield lambda http, keys="", **params: store.run(
            flow(tmp_path, f"steps: {{it: {{http: {http}, {keys}}}}}"), params
        )
        assert store.check() == []


def test_data_stays_one_part_of_the_url(send, site):
    http = "{url: '${API}/a/{{ params.x }}?q={{ params.x }}', query: {r: '{{ params.x }}'}}"
    run = send(http, x=(odd := "../é?b=1&c#${API_TOKEN}"))
    (request,) = site.received
    assert request.path == "/v1/a/..%2F%C3%A9%3Fb%3D1%26c%23%24%7BAPI_TOKEN%7D"
    assert request.query == {"q": [odd], "r": [odd]}
    assert run.step_outputs == {"it": {"status": 200, "data": {}}}


@pytest.mark.parametrize("value", ["", "..", None, ["a"]])
def test_a_value_that_would_name_another_resource_is_not_sent(send, site, value):
    run = send("{method: delete, url: '${API}/a/{{ params.x }}'}", x=value)
    assert (run.phase, site.received) == ("failed", [])


@pytest.mark.parametrize(
    "url", ["{{ params.x }}", "https://{{ params.x }}/a", "https://a.example{{ params.x }}", "${API}{{ params.x }}"]
)  # fmt: skip
def test_data_never_chooses_the_host(tmp_path, url):
    with pytest.raises(realm.RealmError, match="host"):
        flow(tmp_path, f"steps: {{it: {{http: '{url}'}}}}")


def test_a_body_keeps_its_types_and_variables_fill_only_the_authors_text(send, site):
    body = "{n: '{{ params.n }}', text: 'Hi {{ params.x }}', word: plain, key: '${API_TOKEN}'}"
    send(f"{{url: '${{API}}', auth: 'me:${{API_TOKEN}}', json: {body}}}", n=2, x="${API_TOKEN}")
    (request,) = site.received
    assert request.body == {"n": 2, "text": "Hi ${API_TOKEN}", "word": "plain", "key": TOKEN}
    assert (
        request.headers["authorization"] == f"Basic {b64encode(b'me:' + TOKEN.encode()).decode()}"
    )
    assert (request.method, bool(request.headers["idempotency-key"])) == ("POST", True)


def test_a_variable_stays_one_field_of_the_query(send, site):
    send("'${API}?key=${UNSET:-a+b&c#d}&q=1'")
    assert site.received[0].query == {"key": ["a+b&c#d"], "q": ["1"]}


def test_data_cannot_add_a_header(send, site):
    run = send("{url: '${API}', headers: {X-Name: '{{ params.x }}'}}", x="a\r\nX-Admin: 1")
    assert (failure(run)[0], site.received) == ("ARGUMENT_REFUSED", [])


@pytest.mark.parametrize(("http", "sent"), [("'${API}'", 2), ("{url: '${API}', json: {}}", 1)])
def test_only_a_read_is_sent_again_after_a_lost_reply(send, site, http, sent):
    site.reply_to = lambda _: Reply({"a": "long enough"}, torn_at=3)
    assert send(http, "retry: {max_attempts: 2}").phase != "completed"
    assert len(site.received) == sent


def test_an_error_does_not_show_the_token(send, site):
    site.reply_to = lambda request: Reply({"error": request.headers["authorization"]}, 401)
    message = failure(send("{url: '${API}', headers: {Authorization: 'Bearer ${API_TOKEN}'}}"))[1]
    assert "${API} answered" in message and TOKEN not in message


def test_returns_checks_a_reply_and_lets_it_have_more(send, site):
    site.reply_to = lambda request: {"total": 5 if request.query else "5", "new": 1}
    keys = "returns: {data: {total: number}}"
    assert send("'${API}?a=1'", keys).step_outputs["it"]["data"] == {"total": 5, "new": 1}
    assert "total" in failure(send("'${API}'", keys))[1]


def page_of(request, key="at"):
    at = int(request.query.get(key, ["0"])[0])
    return ITEMS[at : at + 3], at + 3 if ITEMS[at + 3 :] else None


def by_link(request):
    items, at = page_of(request)
    return Reply(items, headers={"link": at and f'</v1/x?state=open&at={at}>; rel="next"'})


def by_url(request):
    items, at = page_of(request)
    return {
        "rows": items,
        "next": at and f"http://{request.headers['host']}/v1/x?state=open&at={at}",
    }


def by_cursor(request):
    items, at = page_of(request)
    return {"rows": items, "meta": {"next_cursor": str(at or ""), "fields": ["n"]}}


def by_number(request):
    number = int(request.query.get("page", ["1"])[0])
    return ITEMS[number * 3 - 3 : number * 3]


def paged(pages):
    headers = "{Authorization: 'Bearer ${API_TOKEN}'}"
    return f"{{url: '${{API}}/x', query: {{state: open}}, headers: {headers}, {pages}}}"


@pytest.mark.parametrize(
    ("api", "pages"),
    [
        (by_link, "true"),
        (by_url, "{items: data.rows, next: data.next}"),
        (by_cursor, "{items: data.rows, next: {at: data.meta.next_cursor}}"),
        (by_number, "{next: {page: page + 1}}"),
    ],
)
def test_all_pages_are_gathered(send, site, api, pages):
    site.reply_to = api
    output = send(paged(f"pages: {pages}")).step_outputs["it"]
    in_data = output["data"]["rows"] if "rows" in pages else output["data"]
    assert output["items"] == in_data == ITEMS
    assert api is not by_cursor or output["data"]["meta"]["fields"] == ["n"]
    sent = {(each.query["state"][0], each.headers["authorization"]) for each in site.received}
    assert sent == {("open", f"Bearer {TOKEN}")}


@pytest.mark.parametrize(
    ("api", "keys", "words"),
    [
        (by_link, "", "pages: true"),
        (by_link, "pages: true, max_pages: 2", "2"),
        (by_url, "pages: {items: data.rows}", "'data.next'"),
        (by_url, "pages: {items: data.rows, next: data.nxet}", "'data.next'"),
        (by_url, "pages: {items: data.row, next: data.next}", "data.rows"),
        (by_cursor, "pages: {items: data.rows, next: data.meta.next_cursor}", "no URL"),
        (lambda it: {"rows": [1], "next": it.target}, "pages: {items: data.rows, next: data.next}", "page"),
    ],
)  # fmt: skip
def test_a_part_of_a_list_never_passes_for_the_whole(send, site, api, keys, words):
    site.reply_to = api
    assert words in failure(send(paged(keys)))[1]
    assert len(site.received) <= 2


def test_pages_are_counted_from_the_one_that_was_asked_for(send, site):
    site.reply_to = lambda request: ITEMS[int(request.query["p"][0]) * 3 :][:3]
    run = send("{url: '${API}', query: {p: 0}, pages: {next: {p: page + 1}}}")
    assert run.step_outputs["it"]["items"] == ITEMS


def test_a_page_on_another_host_is_not_fetched(send, site):
    with Site() as other:
        site.reply_to = lambda _: {"rows": [], "next": other.url}
        assert send(paged("pages: {items: data.rows, next: data.next}")).phase == "failed"
    assert other.received == []


def test_a_redirect_to_another_host_leaves_the_token_behind(send, site):
    with Site() as other:
        site.reply_to = lambda _: Reply("", 302, {"location": other.url})
        send(paged(""))
    assert [request.headers["authorization"] for request in other.received] == [None]
