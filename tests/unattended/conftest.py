import pytest

from realm_runtime.system import clock
from support.unattended import Shop, opened


@pytest.fixture
def shop(cli):
    with Shop() as server:
        cli.env["SHOP"] = server.url
        (cli.folder / "pyproject.toml").touch()
        yield server


@pytest.fixture
def store(home, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with opened(home, shop) as each:
        yield each
        assert each.check() == []


@pytest.fixture
def later(monkeypatch):
    """Moves this process's clock on by some seconds."""
    real, ahead = clock.now, []
    monkeypatch.setattr(clock, "now", lambda: real() + round(1000 * sum(ahead)))
    return ahead.append
