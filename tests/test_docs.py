"""The manual agrees with the product: its generated pages, commands, links and workflows."""

import re
import runpy
import shlex
from itertools import takewhile
from urllib.parse import unquote, urlsplit

import pytest
import typer
import yaml

from realm.cli.app import app_for
from support.cli import CHECKOUT
from support.manual import PAGES, blocks, prose, read

ROOT_COMMAND = typer.main.get_command(app_for())
every_page = pytest.mark.parametrize(
    "page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT))
)


def test_generated_pages_are_current():
    pages = runpy.run_path(str(CHECKOUT / "docs" / "generate.py"))["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert stale == [], "run: make docs"


def command_lines(text):
    """The words after each `realm` that begins a command, in a code block or in a sentence."""
    code = "\n".join(blocks(text, "sh", "bash", "console", "yaml")).replace("\\\n", " ")
    spans = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]
    start = r"(?:^\s*|\$ |\$\(|run: |&& |\| )(?:[A-Z_]+=\S+ )*realm (?=([a-z-].*))"
    for line in [*code.splitlines(), *spans]:
        for rest in re.findall(start, line.replace("\\|", "/")):
            words = shlex.shlex(rest, posix=True, punctuation_chars="|&;)")
            words.whitespace_split = True
            yield list(takewhile(lambda word: word.strip("|&;)"), until_open_quote(words)))


def until_open_quote(words):
    try:
        yield from words
    except ValueError:
        return


def faults(words):
    command, words = ROOT_COMMAND, list(words)
    while hasattr(command, "commands") and words and words[0][0].islower():
        name = words.pop(0)
        if name not in command.commands:
            yield f"no command {name}"
            return
        command = command.commands[name]
    context = typer.Context(command, help_option_names=["-h", "--help"])
    options = {flag: option for option in command.get_params(context) for flag in option.opts}
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if not (found := re.match(r"\[?(--?[a-zA-Z][\w-]*)(?:=(.*))?", word)):
            continue
        flag, value = found[1], found[2] or following
        if flag not in options:
            yield f"no flag {flag}"
        elif re.fullmatch(r"[a-z_]+", value):
            choices = options[flag].type_descriptor.choices
            if choices and value not in choices:
                yield f"no choice {value}"


def command_faults(text):
    return [
        f"realm {' '.join(words)}: {fault}"
        for words in command_lines(text)
        for fault in faults(words)
    ]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("Use `realm run\nreplay RUN`.", "no command replay"),
        ("| `realm run abandon RUN [--why TEXT]` |", "no flag --why"),
        ("```sh\nA=1 realm agent --params '{\"a\": 1}' \\\n  --modle m\n```", "no flag --modle"),
        ("```sh\nrealm compile . --format png | dot -Tsvg\n```", "no choice png"),
        ("```sh\nrealm run inspect $(realm run list --last)\n```", "no flag --last"),
        ("```yaml\n- run: realm validate --sarif\n```", "no flag --sarif"),
    ],
)
def test_a_wrong_command_is_noticed(text, fault):
    assert command_faults(text)[-1].endswith(fault)


@every_page
def test_commands_and_flags_exist(page):
    assert command_faults(read(page)) == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_relative_links_resolve(page):
    text = re.sub(r"`[^`]+`", "code", prose(read(page)))
    links = [urlsplit(link) for link in re.findall(r"\]\(([^)\s]+)", text)]
    targets = {
        link: page.parent / unquote(link.path) if link.path else page
        for link in links
        if not link.scheme
    }
    assert [link.geturl() for link, target in targets.items() if not target.exists()] == []
    known = {target: anchors(target) for target in set(targets.values()) if target.suffix == ".md"}
    assert [
        link.geturl()
        for link, target in targets.items()
        if link.fragment and target in known and link.fragment not in known[target]
    ] == []


def is_workflow(content):
    """A script has `steps` too, but each of them is a list of turns."""
    steps = content.get("steps") if isinstance(content, dict) else None
    return isinstance(steps, dict) and all(isinstance(step, dict) for step in steps.values())


def test_the_whole_workflows_in_the_guides_are_silent_under_strict(cli, tmp_path):
    with_faults = {
        CHECKOUT / name
        for name in ("README.md", "CONTRIBUTING.md", "docs/reference/diagnostics.md")
    }
    files = []
    for page in (page for page in PAGES if page not in with_faults):
        for number, block in enumerate(blocks(read(page), "yaml")):
            if is_workflow(yaml.safe_load(block)):
                files.append(tmp_path / f"{page.parent.name}-{page.stem}-{number}.yaml")
                files[-1].write_text(block, "utf-8")
    (tmp_path / "steps.py").touch()
    assert {"tutorial", "data", "language"} <= {file.stem.split("-")[1] for file in files}
    cli("validate", "--strict", *files)
