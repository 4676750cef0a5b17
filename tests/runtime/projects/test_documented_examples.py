import hmac
import re
from types import SimpleNamespace

from realm_runtime.projects import Projects
from support.cli import CHECKOUT


def test_the_examples_in_the_manual_make_a_working_project(tree):
    page = (CHECKOUT / "docs" / "projects.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    files = dict(zip(["realm.yaml", "total.py", "stock.py", "lib/signing.py"], blocks, strict=True))
    site = tree(files, extensions=["total.py", "stock.py"])
    project = site.load(Projects({"GITHUB_TOKEN": "token", "SIGNING_KEY": "key"}))

    lines = [{"amount": 2}, {"amount": 3}]
    assert project.handlers["total"]({"lines": lines}, SimpleNamespace(config={})) == {"amount": 5}
    signed = project.handlers["sign"]({"text": "a"}, None)
    assert signed == {"mac": hmac.digest(b"key", b"a", "sha256").hex()}
    assert project.adapters["stock"].fetch("count", {"sku": 7}, {}, None)["data"]["sku"] == 7
    assert project.warnings == ()
