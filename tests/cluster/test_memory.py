"""What a workflow remembers between runs, in both stores."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import realm
from support.cli import eventually
from support.cluster import hand_over
from support.loopback import Reply
from support.short import Site, failure, flow, saved

POSTING = """
steps:
  each:
    for_each: params.items
    once_by: item.id
    on_item_failure: continue
    steps:
      check: {output_map: {n: 1 / item.n}}
      post: {depends_on: [check], http: {url: '${API}', json: '{{ item.id }}'}}
  last: {depends_on: [each], output_map: {n: 1 / params.n}}
"""
ASKING = """
steps:
  each: {for_each: params.ids, once_by: item, max_items: 3, output_map: {id: item}}
  ask: {depends_on: [each], when: params.ask, gate: 'Go?'}
  last: {output_map: {n: 1 / params.n, all: each.results, note: ask.note | default('')}}
outputs: {ids: each.results | pluck('id')}
"""


@pytest.fixture
def site():
    with Site() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def environ(request, home, site):
    environ = {"REALM_HOME": str(home), "API": site.url}
    if request.param == "postgres":
        environ["REALM_DATABASE_URL"] = request.getfixturevalue("url")
    return environ


@pytest.fixture
def store(environ):
    with realm.Realm(environ=environ) as opened:
        yield opened
        assert opened.check() == []


@pytest.fixture
def take(store, tmp_path):
    asking = flow(tmp_path, ASKING)
    return lambda *ids, ask=False, n=1: store.run(asking, {"ids": list(ids), "ask": ask, "n": n})


def ids(run):
    return [each["id"] for each in run.step_outputs["each"]["results"]]


def items(*ids, broken=()):
    return [{"id": id, "n": int(id not in broken)} for id in ids]


def test_a_key_is_taken_once_and_only_new_elements_count_against_the_limit(take):
    assert ids(take(1, 2, 2, "1", 3)) == [1, 2, 3]
    assert ids(take(1, 2, 3, 4)) == [4]
    assert ids(take(4)) == []


def test_a_list_that_is_too_long_takes_no_key(take):
    assert failure(take(1, 2, 3, 4))[0] == "FOR_EACH_TOO_MANY"
    assert ids(take(1, 2)) == [1, 2]


@pytest.mark.parametrize("key", [None, " "])
def test_an_element_needs_a_key(take, key):
    assert "no key" in failure(take(1, key))[1]


def test_an_open_run_holds_its_keys_and_a_refused_one_frees_them(store, take):
    waiting = take(1, 2, ask=True)
    assert ids(second := take(2, 3)) == [3]
    assert waiting.run_id in json.dumps(store.export(second.run_id))
    assert store.respond(waiting.run_id, None, "reject").phase == "aborted"
    assert ids(take(1, 2, 3)) == [1, 2]


def test_a_failed_run_is_not_resumed_once_another_has_its_elements(store, take):
    failed = take(1, 2, n=0)
    assert ids(take(2)) == [2]
    with pytest.raises(realm.RealmError, match="since taken 1"):
        store.resume(failed.run_id, "last")


def test_an_effect_keeps_its_key_however_the_run_ends(store, tmp_path, site):
    posting = flow(tmp_path, POSTING)
    assert store.run(posting, {"items": items(1, 2, broken=[2]), "n": 0}).phase == "failed"
    store.run(posting, {"items": items(1, 2), "n": 1})
    assert site.posts == [1, 2]


@pytest.mark.parametrize(
    ("effect", "is_kept"),
    [
        ("write: {path: log.txt, content: '{{ each.results }}', append: true}", True),
        ("write: {path: log.txt, content: '{{ each.results }}'}", False),
        ("depends_on: [last], trigger_rule: one_failed, http: {url: '${API}', json: help}", False),
    ],
)
def test_a_later_effect_that_cannot_be_repeated_keeps_the_keys(store, tmp_path, effect, is_kept):
    text = f"""
    steps:
      each: {{for_each: [{{repo: a, id: 1}}], once_by: '{{{{ item.repo }}}}#{{{{ item.id }}}}', output_map: {{id: item.id}}}}
      last: {{depends_on: [each], output_map: {{n: 1 / params.n}}}}
      use: {{{effect}}}
    """
    assert store.run(using := flow(tmp_path, text), {"n": 0}).phase == "failed"
    assert ids(store.run(using, {"n": 1})) == ([] if is_kept else [1])


def test_a_refused_request_frees_its_key_and_one_in_doubt_does_not(store, tmp_path, site):
    replies = {1: Reply({}, 422), 2: Reply({"a": "long enough"}, torn_at=2)}
    site.reply_to = lambda request: replies.pop(request.body, {})
    for _ in range(2):
        store.run(flow(tmp_path, POSTING), {"items": items(1, 2, 3), "n": 1})
    assert Counter(site.posts) == {1: 2, 2: 1, 3: 1}


@pytest.mark.parametrize("seed", range(3))
def test_runs_side_by_side_post_each_element_once(store, environ, tmp_path, site, seed):
    rng, posting = random.Random(seed), flow(tmp_path, POSTING)
    lists = [rng.sample(range(30), 20) for _ in range(4)]

    def run(own):
        with realm.Realm(environ=environ) as rival:
            return rival.run(posting, {"items": items(*own), "n": 1}).phase

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(run, lists)) == {"completed"}
    assert sorted(site.posts) == sorted(set().union(*lists))


def test_keys_outlive_their_run_until_they_are_forgotten(store, tmp_path, take):
    store.purge(take(1, 2).run_id)
    assert ids(take(1, 2)) == []
    assert store.forget(flow(tmp_path, ASKING), "1") == (1, False)
    assert ids(take(1, 2)) == [1]
    assert store.forget(flow(tmp_path, ASKING)) == (2, False)
    assert ids(take(1, 2)) == [1, 2]


@pytest.mark.parametrize("marker", ["realm.yaml", "../realm.yaml"])
def test_a_namesake_in_another_folder_has_its_own_keys(store, tmp_path, marker):
    for name in "ab":
        (folder := tmp_path / name).mkdir()
        (folder / marker).write_text("version: 1")
        assert ids(store.run(flow(folder, ASKING), {"ids": [1], "ask": False, "n": 1})) == [1]


def test_last_run_is_the_latest_completed_one_as_at_the_start(store, tmp_path):
    text = """
    steps:
      ask: {when: params.ask, gate: 'Go?'}
      count:
        output_map: {n: (last_run.outputs.n | default(0)) + 1 / params.n, note: ask.note | default('')}
    outputs: {n: count.n}
    """
    counting = flow(tmp_path, text)

    def run(ask=False, n=1):
        return store.run(counting, {"ask": ask, "n": n})

    assert run().outputs == {"n": 1}
    assert run(n=0).phase == "failed"
    waiting = run(ask=True)
    assert [run().outputs["n"] for _ in range(2)] == [2, 3]
    assert store.respond(waiting.run_id, None, "approve").outputs == {"n": 2}
    assert store.forget(counting) == (0, True)
    assert run().outputs == {"n": 1}


LOGGING = """
steps:
  rows: {read: in.csv}
  each: {for_each: rows.data, once_by: item.id, write: {path: log.csv, content: '{{ item }}', append: true}}
"""


def logged(folder):
    return sorted((folder / "log.csv").read_text().split())


def test_workers_read_remember_and_write(cli, cluster, worker):
    worker()
    logging = flow(cli.folder, LOGGING)
    for rows in ("id\n1\n2\n", "id\n2\n3\n"):
        (cli.folder / "in.csv").write_text(rows)
        (run_id,) = hand_over(cli.env, logging, 1)
        eventually(lambda run_id=run_id: cluster.view(run_id).phase == "completed")
    assert logged(cli.folder) == ["1", "2", "3", "id"]


def test_keys_move_with_a_backup_and_a_copy(cli, postgres):
    saved(cli.folder, LOGGING)
    (cli.folder / "in.csv").write_text("id\n1\n")
    cli("agent", "flow.yaml")
    cli("db", "backup", "copy.db")
    cli.env["REALM_HOME"] = str(cli.folder / "other")
    cli("db", "restore", "copy.db", "--force")
    cli("agent", "flow.yaml")
    cli.env["REALM_DATABASE_URL"] = postgres.new_store()
    cli("db", "copy")
    cli("agent", "flow.yaml")
    assert logged(cli.folder) == ["1", "id"]
