"""The variables that Realm meets on a laptop, in CI and in a container."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

NAMES = ("laptop", "ci", "container")
_PLACES = {
    "laptop": {
        "GIT_AUTHOR_EMAIL": "pat.oneil@example.com",
        "DOCKER_HOST": "ssh://deploy@build.example.com",
        "NOTES": "~/Documents/Meeting Notes",
        "TOPIC": "feature/PROJ-1234-fix-login",
    },
    "ci": {
        "RELEASE_BRANCH": "release/2027-q1",
        "UPDATE": "dependabot/npm_and_yarn/lodash-4.17.21",
        "UPSTREAM": "git@github.com:acme/storefront.git",
        "ARTIFACTS": "s3://acme-builds/nightly/",
        "NOTIFY": "ops@example.com,dev@example.com",
    },
    "container": {
        "MAIL_FROM": "Shop Support <no-reply@shop.example>",
        "SEARCH": "http://10.0.12.7:9200/v2/orders",
        "BROKERS": "kafka-1.internal:9092,kafka-2.internal:9092",
        "UPLOADS": "/srv/not-there/uploads",
    },
}
DOTENV_SETTINGS = {
    "SUPPORT_EMAIL": "help@example.com",
    "SITE_URL": "https://shop.example.com",
    "SMTP_SERVER": "smtp.example.com:587",
    "EXPORTS": "./data/exports",
    "STABLE": "hotfix/größe-ändern",
}
DOTENV_SECRETS = {
    "STRIPE_KEY": "sk_test_m4deUpQuince0123456789",
    "ALERTS": "https://hooks.example.com/services/T0MADEUP1/q7Zt2WLx9RkVb4NcHy6JdPe1",
}


@dataclass(frozen=True)
class Environment:
    folder: Path
    """The working folder."""
    settings: dict[str, str]
    """Values that must pass through a run untouched."""
    secrets: dict[str, str]
    dotenv: dict[str, str] = field(default_factory=dict)
    """Those of the settings and secrets that stand in the folder's `.env`, and nowhere else."""

    @property
    def variables(self):
        """The process's."""
        both = self.settings | self.secrets
        return {name: value for name, value in both.items() if name not in self.dotenv}

    @property
    def places(self):
        """The settings that are addresses, URLs, hosts, paths and branches."""
        names = {*DOTENV_SETTINGS}.union(*_PLACES.values())
        return [value for name, value in self.settings.items() if name in names]

    def with_dotenv(self):
        dotenv = DOTENV_SETTINGS | DOTENV_SECRETS
        lines = "".join(f"{name}={value}\n" for name, value in dotenv.items())
        (self.folder / ".env").write_text(lines, "utf-8")
        settings, secrets = self.settings | DOTENV_SETTINGS, self.secrets | DOTENV_SECRETS
        return Environment(self.folder, settings, secrets, dotenv)


def environment(name, root):
    """Makes the folders that its variables name, under `root`."""
    folder, settings, secrets = {"laptop": _laptop, "ci": _ci, "container": _container}[name](root)
    search = [str(Path(sys.executable).parent), os.environ["PATH"], "/opt/not-there/bin"]
    settings |= {"PWD": str(folder), "PATH": os.pathsep.join(search), "LANG": "C.UTF-8"}
    return Environment(folder, settings | _PLACES[name], secrets)


def _made(path):
    path.mkdir(parents=True, exist_ok=True)
    return path


def _laptop(root):
    home = _made(root / "Users" / "pat")
    settings = {
        "HOME": str(home),
        "OLDPWD": str(home.parent),
        "TMPDIR": f"{_made(root / 'var' / 'folders' / 'T')}/",
        "SSH_AUTH_SOCK": str(_made(root / "launchd" / "Listeners")),
        "HOMEBREW_PREFIX": str(_made(root / "opt" / "homebrew")),
        "NVM_DIR": str(home / ".nvm"),
        "USER": "patricia",
        "SHELL": "/bin/zsh",
        "TERM": "xterm-256color",
        "TERM_PROGRAM": "vscode",
        "COMMAND_MODE": "interactive",
        "HISTSIZE": "10000",
        "SAVEHIST": "100000",
        "AWS_PROFILE": "admin",
        "AWS_REGION": "eu-west-1",
        "CLOUDSDK_COMPUTE_REGION": "us-central1",
        "KUBE_NAMESPACE": "payments",
    }
    secrets = {
        "AWS_SECRET_ACCESS_KEY": "m0ss/Fern+Q7tZ2wLx9RkVb4NcHy6JdPe1SgUa3Io",
        "TERM_SESSION_ID": "w0t1p0:6F1C2B7E-93AD-4E58-B0C4-7D2E5A91F386",
        "PGPASSWORD": "rhubarb",
    }
    return _made(home / "code" / "shop"), settings, secrets


def _ci(root):
    home = _made(root / "home" / "runner")
    folder = _made(home / "work" / "shop" / "shop")
    settings = {
        "HOME": str(home),
        "CI": "true",
        "GITHUB_WORKSPACE": str(folder),
        "GITHUB_REPOSITORY": "acme/shop",
        "GITHUB_REF": "refs/pull/4172/merge",
        "GITHUB_SHA": "9fceb02d0ae598e95dc970b74767f19372d61af8",
        "GITHUB_RUN_ID": "11293847561",
        "GITHUB_EVENT_NAME": "pull_request",
        "RUNNER_OS": "Linux",
        "RUNNER_TEMP": str(_made(home / "work" / "_temp")),
        "RUNNER_TOOL_CACHE": str(_made(root / "opt" / "hostedtoolcache")),
        "SYSTEMD_EXEC_PID": "18324",
        "AWS_DEFAULT_REGION": "ap-southeast-2",
        "DEPLOY_TARGET": "preview",
        "CARGO_TERM_COLOR": "always",
    }
    secrets = {
        "GITHUB_TOKEN": "ghs_t4ngyRhubarb0123456789plumPear7341ab",
        "INVOCATION_ID": "c41e7a90b3d2485f96e0a7d15b8c23f4",
        "SIGNING_PIN": "73419",
    }
    return folder, settings, secrets


def _container(root):
    settings = {
        "HOME": str(_made(root / "root")),
        "PYTHONPATH": f"{root / 'app'}{os.pathsep}{root / 'app' / 'vendor'}",
        "PYTHON_VERSION": "3.12.4",
        "PYTHONUNBUFFERED": "1",
        "NODE_ENV": "production",
        "PORT": "30080",
        "REDIS_HOST": "redis",
        "DB_HOST": "postgres",
        "DB_NAME": "orders",
        "QUEUE": "billing-events",
        "TIMEOUT_MS": "120000",
        "TZ": "Europe/Lisbon",
        "AZURE_LOCATION": "eastus2",
    }
    secrets = {
        "DATABASE_URL": "postgres://shop:t4ngy%40Rhubarb@postgres:5432/orders",
        "HOSTNAME": "3f2a9c1b7d4e",
        "SESSION_SECRET": 'it\'s "plum" & <pear>\\7341',
    }
    return _made(root / "app"), settings, secrets
