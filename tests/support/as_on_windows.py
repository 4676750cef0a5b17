"""The `realm` command, with the platform's name changed."""

import sys

import realm.cli


def main():
    sys.platform = "win32"
    realm.cli.main()
