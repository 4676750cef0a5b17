from realm.cli.console.terminal import print_json
from realm_grammar.documents.schema import file_schema


def main() -> None:
    print_json(file_schema())
