from textwrap import dedent

import pytest

import realm
from realm_compiler.files.origin import Origin
from realm_runtime.projects import Projects
from realm_runtime.projects.fingerprint import fingerprint
from support.workflows import auto, write_workflow


class Tree:
    """A project on disk, with one workflow."""

    def __init__(self, root, files, *, marked=True, folder=".", steps=None, **top):
        self.root = root
        (root / folder).mkdir(parents=True, exist_ok=True)
        self.write({"pyproject.toml": ""} | files if marked else files)
        self.path = write_workflow(root / folder, steps or {"act": auto()}, **top)
        self.origin = Origin.of_file(self.path)

    @property
    def plan(self):
        return realm.compile_file(self.path).plan

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(dedent(content).encode() if isinstance(content, str) else content)

    def load(self, projects=None, **options):
        projects = projects or Projects({})
        return projects.load(self.plan, projects.of(self.origin), **options)

    def project(self, **environ):
        return Projects(environ).of(self.origin)

    def fingerprint(self):
        return fingerprint(self.plan, self.project())

    def faults(self, projects=None):
        with pytest.raises(realm.RealmError) as raised:
            self.load(projects)
        return raised.value.diagnostics


@pytest.fixture
def tree(tmp_path):
    return lambda files, name="project", **options: Tree(tmp_path / name, files, **options)
