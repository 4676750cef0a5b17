import hmac

from realm_runtime.projects import Projects
from support.manual import blocks, read


def test_the_examples_in_the_manual_make_a_working_project(tree):
    guide = read("docs/guides/projects.md")
    total, signing = blocks(guide, "python")
    [stock] = blocks(read("docs/reference/adapters.md"), "python")
    settings = blocks(guide, "yaml")[1]
    files = {
        "realm.yaml": settings,
        "total.py": total,
        "stock.py": stock,
        "lib/signing.py": signing,
    }
    site = tree(files, extensions=["total.py", "stock.py"])
    project = site.load(Projects({"GITHUB_TOKEN": "token", "SIGNING_KEY": "key"}))

    assert project.handlers["total"]({"amounts": [2, 3]}, None) == {"amount": 5}
    signed = project.handlers["sign"]({"text": "a"}, None)
    assert signed == {"mac": hmac.digest(b"key", b"a", "sha256").hex()}
    assert project.adapters["stock"].fetch("count", {"sku": 7}, {}, None)["data"]["sku"] == 7
    assert project.warnings == ()
