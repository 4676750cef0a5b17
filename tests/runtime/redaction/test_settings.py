"""Which environment values are settings, and where those are hidden."""

import json
import random
import string
import uuid

import pytest

import realm
from realm_runtime.redaction import MASK
from realm_runtime.redaction.settings import is_setting, is_token
from realm_runtime.redaction.sources import redactor_from
from support.environments import NAMES, environment
from support.workflows import auto, compiled

PLACES = {
    "e-mail": r"""
        help@example.com | Pat.O'Neil+orders@mail.example.co.uk | jsmith1985@example.org
        41898282+pat@users.noreply.github.com | Shop Support <no-reply@shop.example>
        ops@example.com, dev@example.com | zoë@müller.example
        deploy@shop-prod-123456.iam.gserviceaccount.com
    """,
    "hosts": r"""
        db.internal | smtp.example.com:587 | redis:6379 | 10.0.12.7 | 192.168.1.20:8080
        ip-10-0-1-23.ec2.internal | orders.default.svc.cluster.local | pgsql01.k8s.example.net
        kafka-1:9092,kafka-2:9092 | 123456789012.dkr.ecr.eu-west-1.amazonaws.com
        ghcr.io/acme/shop:1.4.2 | xn--mller-kva.example | DC01.CORP.EXAMPLE.COM
    """,
    "urls": r"""
        https://shop.example.com | http://localhost:3000/ | http://[::1]:8080/healthz
        http://10.0.0.5:9200/logs-2027.01.02 | https://api.example.com/v2/orders
        https://k8s.example.com/apis/batch/v1beta1 | https://example.com/docs/Getting%20Started
        https://sqs.us-east-1.amazonaws.com/123456789012/orders | https://example.com/@acme
        https://example.com/dl/v1.2.3/tool_1.2.3_linux_x86_64.tar.gz | wss://example.com/ws
        s3://acme-backups/daily/20270102/ | gs://acme_data/i18n | redis://cache:6379/0
        postgres://app@db:5432/orders | jdbc:postgresql://db:5432/orders | sqlite:///data/app.db
        unix:///run/not-there/docker.sock | https://login.example.com/oauth2/authorize
    """,
    "remotes": r"""
        git@github.com:acme/shop.git | ssh://git@git.example.com:2222/acme/shop.git
        https://github.com/OpenShop/MyApp.git | https://pat@bitbucket.org/acme/shop.git
        deploy@web1.example.com:/srv/www/shop
    """,
    "paths": r"""
        ./data/exports | ../shared/config.yaml | ~/Documents/Annual Report 2027.pdf | build/
        /srv/not-there/releases/20270102101500 | /opt/not-there/lib/python3.12/site-packages
        src/components/OrderList.tsx | node_modules/@types/node | tests/e2e/checkout.spec.ts
        C:\Users\pat\AppData\Local | /srv/not-there/xsltproc/htdocs | packages/mobile/iOS
        docker-compose.override.yml
    """,
    "branches": r"""
        release/2027-q1 | feature/PROJ-1234-fix-login | dependabot/npm_and_yarn/lodash-4.17.21
        refs/heads/hotfix/2fa-timeout | renovate/postgresql-17.x | release/v2.0.0-rc1
        feature/rechtschreibpruefung | feature/kundenzufriedenheitsumfrage | fix/größe-ändern
        poprawka/wstrzymanie-płatności | correctif/créer-un-reçu | функция/новый-вход
        機能/ログイン修正 | users/jsmith/addRetryLogic | fix/zmrzlina-čtvrtek
    """,
}
HEX = "7c1e9b40d2a85f36e0b7a94c15d83f62"
UUID = "6f1c2b7e-93ad-4e58-b0c4-7d2e5a91f386"
MIXED = "q7Zt2WLx9RkVb4NcHy6JdPe1"
SECRETS = {
    "webhooks": f"""
        https://hooks.slack.com/services/T0MADEUP1/B0MADEUP2/{MIXED}
        https://discord.com/api/webhooks/112233445566778899/{MIXED}-{MIXED}_x
        https://acme.webhook.office.com/webhookb2/{UUID}@{UUID}/IncomingWebhook/{HEX}/{UUID}
        https://hc-ping.com/{UUID} | {UUID}@hc-ping.com | https://hc-ping.com/{MIXED[:22]}/backup
        https://hc-ping.com/61527390-9341-4058-8014-732058913864 | https://nosnch.in/c2354d53d2
        https://api.telegram.org/bot1122334455:{MIXED}/sendMessage
        https://hooks.example.com/in/xkqvbzmtrwpdhgfjnslc
    """,
    "logins": f"""
        https://{HEX}@o123456.ingest.sentry.io/4504 | https://{MIXED}@github.com/acme/shop.git
        postgres://app:plum@db:5432/orders | redis://:rhubarb@cache:6379 | app:plum@db.example.com
        postgres://app:12/plum@db/orders | scott/tiger@db.example.com | pat@example.com:rhubarb
        Server=db.example.com;Password=plum | Bearer {MIXED}/x
    """,
    "signed": f"""
        https://acme.s3.amazonaws.com/a.pdf?X-Amz-Expires=60&X-Amz-Signature={HEX}
        https://acme.blob.core.windows.net/a?sv=2027-01-02&sig=plum | https://example.com/a#plum
    """,
    "tokens": f"""
        eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJtYWRlLXVwIn0.{MIXED} | {UUID} | {UUID.upper()} | {HEX}
        m0ss/Fern+Q7tZ2wLx9RkVb4/NcHy6JdPe1SgUa3Io | /{MIXED}/Moss/Fern | bWFkZS11cC/wbHVt+w==
        SG.{MIXED[:22]}.{MIXED}-{MIXED[:18]} | dp.st.prod.{MIXED} | {HEX}.apps.example.com
    """,
    "passwords": """
        Summer.2027 | P@ssw0rd.123 | Admin@2027 | hunter2.0 | Tr0ub4dor&3 | Plum:7341
        correct-horse-battery-staple | huvbe2-Qykxaj-bicwyt | abcd efgh ijkl mnop
    """,
}
ALPHANUMERIC = string.ascii_letters + string.digits
ALPHABETS = {
    "alphanumeric": ALPHANUMERIC,
    "base64": ALPHANUMERIC + "+/",
    "base64url": ALPHANUMERIC + "-_",
    "printable": ALPHANUMERIC + string.punctuation,
    "hex": "0123456789abcdef",
    "base36": string.ascii_lowercase + string.digits,
    "base32": string.ascii_uppercase + "234567",
}


def listed(text):
    return [value for line in text.strip().splitlines() for value in line.strip().split(" | ")]


def shown(values, name="THING"):
    return [it for it in values if redactor_from({name: it}, {}).text(it) == it]


def passing(values):
    """Quicker than `shown`, as it builds no search."""
    return [value for value in values if is_setting("THING", value)]


def random_secrets(alphabet, length, count):
    chance = random.Random(f"{alphabet} {length}")
    return ["".join(chance.choices(alphabet, k=length)) for _ in range(count)]


@pytest.mark.parametrize("kind", PLACES)
def test_an_address_or_a_place_is_a_setting_unless_its_name_suggests_a_credential(kind):
    values = listed(PLACES[kind])
    assert shown(values) == values
    assert shown(values, "THING_SECRET") == []


@pytest.mark.parametrize("kind", SECRETS)
def test_a_credential_is_hidden_under_a_neutral_name(kind):
    assert shown(listed(SECRETS[kind])) == []


def test_a_name_can_say_that_a_long_value_is_a_place_but_not_that_a_token_is():
    places, tokens = ["hotfix-login-page-2027", "acme_backups_eu_west_1"], [HEX, UUID, MIXED]
    assert shown(places) == []
    assert shown(places + tokens, "DEPLOY_BRANCH") == places
    assert list(filter(is_token, places + tokens)) == tokens


@pytest.mark.parametrize("kind", ALPHABETS)
def test_random_secrets_are_seldom_taken_for_settings_and_long_ones_never(kind):
    for length, most in {8: 40, 12: 12, 16: 4, 20: 0, 32: 0, 40: 0}.items():
        assert len(passing(random_secrets(ALPHABETS[kind], length, 500))) <= most, length


@pytest.mark.parametrize("kind", ALPHABETS)
def test_a_random_token_makes_a_secret_of_its_url(kind):
    tokens = random_secrets(ALPHABETS[kind], 24, 500)
    assert passing(f"https://hooks.example.com/in/{token}" for token in tokens) == []


def test_a_random_uuid_makes_a_secret_of_its_url():
    chance = random.Random(4)
    ids = (uuid.UUID(int=chance.getrandbits(128), version=4) for _ in range(2000))
    assert passing(f"https://hc-ping.com/{each}" for each in ids) == []


def test_most_passwords_of_lower_case_letters_are_hidden():
    assert len(passing(random_secrets(string.ascii_lowercase, 12, 500))) < 150


@pytest.mark.parametrize("name", NAMES)
def test_a_real_environment_keeps_its_settings_and_hides_its_secrets(name, tmp_path):
    machine = environment(name, tmp_path)
    redactor = redactor_from(machine.variables, {})
    paths = [machine.folder / "src" / "a.py", *machine.folder.parents]
    kept = [*machine.settings.values(), *map(str, paths)]
    assert redactor.value(kept) == kept
    assert redactor.value(machine.secrets) == dict.fromkeys(machine.secrets, MASK)


@pytest.mark.parametrize(
    "pair",
    [
        "LIMIT=999999",
        "ZONE=us-central1-a",
        "GROUP=sixteen-of-these",
        "PLATFORM=linux/amd64",
        "TITLE=Order Service",
        "KEYCLOAK_REALM=master",
        "MODEL_MAX_TOKENS=64000",
        "TOKEN_TTL=86400",
        "LD_LIBRARY_PATH=/not/there:/etc:",
    ],
)
def test_a_setting_is_hidden_only_in_errors_or_on_request(pair):
    name, value = pair.split("=")
    redactor = redactor_from({name: value}, {})
    assert (redactor.text(value), redactor.error_text(value)) == (value, MASK)
    assert redactor_from({name: value, "REALM_REDACT": "all"}, {}).text(value) == MASK
    assert redactor_from({name: value}, {name: value}).text(value) == MASK


@pytest.mark.parametrize(
    "pair",
    [
        "LIMIT=4815162",
        "DOOR_PIN=1000000",
        "GROUP=seventeen-of-them",
        "THING=hunter2",
        "THING=plum-7341",
        "THING=deadbeef",
        "THING=xKqPzRvT",
        "THING=/hooks/T0001/abc:/not/there",
        "DB_PASSWORD=admin",
        "DB_PASS=admin",
        "MYSQL_PWD=admin",
        "apiKey=admin",
        "CARD_PIN=12345",
        "VAULT_TOKEN=/etc/passwd",
    ],
)
def test_any_other_value_is_a_secret(pair):
    name, value = pair.split("=")
    assert redactor_from({name: value}, {}).text(f"<{value}>") == f"<{MASK}>"


def test_errors_hide_settings_as_whole_words(tmp_path):
    environ = {"AWS_PROFILE": "admin", "HISTSIZE": "10000", "PWD": str(tmp_path)}
    hide = redactor_from(environ, {}).error_text
    longer = f"administrator sysadmin 100000 {tmp_path}-old"
    assert hide(longer) == longer
    assert hide("'admin' has 10000.") == f"'{MASK}' has {MASK}."
    assert hide(f"scandir '{tmp_path}/notes/notes'") == f"scandir '{MASK}/notes/notes'"


def test_an_unknown_choice_of_what_to_hide_is_refused(home):
    with pytest.raises(realm.RealmError, match="REALM_REDACT is 'al'"):
        realm.Realm(home, environ={"REALM_REDACT": "al"})


@pytest.mark.parametrize(
    ("error", "recorded"),
    [
        ("StepError('No.', details={key: 1, 'admin': 2})", {MASK: 1, "admin": 2}),
        ("StepError('No.', details={'in': {key: [key]}})", {"in": {MASK: [MASK]}}),
        ("Abort(f'{key} is not admin')", f"{MASK} is not {MASK}"),
    ],
)
def test_a_secret_in_an_error_is_named_and_not_stored(tmp_path, home, error, recorded):
    (tmp_path / "code.py").write_text(
        "import realm\n\n"
        "def fail(inputs, context):\n"
        "    key = 'plum' + '-7341'\n"
        f"    raise realm.{error}\n\n"
        "handlers = {'fail': fail}\n"
    )
    workflow = compiled(tmp_path, {"act": auto(handler="fail")}, extensions="./code.py")
    with realm.Realm(home, environ={"TOKEN": "plum-7341", "AWS_PROFILE": "admin"}) as store:
        record = store.inspect(store.start(workflow).run_id)
    assert json.dumps(recorded).strip('"') in json.dumps(record)
    assert "TOKEN was replaced" in record["warnings"][0]
    assert not any(b"plum-7341" in path.read_bytes() for path in home.glob("realm.db*"))


def test_a_round_number_is_a_setting_so_that_amounts_in_data_stay_whole():
    assert all(is_setting("MAX_UPLOAD", value) for value in ("1000000", "250000000", "10485760"))
    assert not is_setting("MAX_UPLOAD", "48151623")
