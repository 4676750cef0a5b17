"""What each code means, with a file that shows it and a sound twin. One data file for each code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files

import yaml

from realm_grammar.codes import Code


@dataclass(frozen=True)
class Explanation:
    about: str
    failing: str
    expected: str
    """What `realm validate` reports for `failing`, saved as `file_name`."""
    sound: str
    files: Mapping[str, str] = field(default_factory=dict)
    """Other files that lie beside both examples."""

    @property
    def language(self) -> str:
        return "json" if self.sound.startswith("{") else "yaml"

    @property
    def file_name(self) -> str:
        return "plan.json" if self.language == "json" else "workflow.yaml"

    @property
    def summary(self) -> str:
        return self.about.split(". ")[0].removesuffix(".") + "."

    def sections(self) -> list[tuple[str, str, str]]:
        """The heading, language and text of each part of the example."""
        return [
            (f"This `{self.file_name}`", self.language, self.failing),
            *((f"with `{name}` beside it", "text", text) for name, text in self.files.items()),
            ("is reported as", "text", self.expected),
            ("This one is sound", self.language, self.sound),
        ]


def explanation(code: Code) -> Explanation:
    text = files(__name__).joinpath(f"{code}.yaml").read_text("utf-8")
    return Explanation(**yaml.safe_load(text))
