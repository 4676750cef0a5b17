"""What is remembered of folders is always what a fresh look would find."""

import os
import random
import shutil
import sys

import pytest

from realm_runtime.sandbox.survey import survey

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The sandbox needs Linux.")


@pytest.mark.parametrize("seed", range(8))
def test_every_dotenv_is_found_whatever_has_changed(tmp_path, seed):
    dice = random.Random(seed)
    (root := tmp_path / "above/root").mkdir(parents=True)

    def swap_what_is_above():
        shutil.copytree(root, tmp_path / "copy/root", symlinks=True)
        (tmp_path / "copy/root/x.env").touch()
        root.parent.rename(tmp_path / f"old{dice.random()}")
        (tmp_path / "copy").rename(root.parent)

    for _ in range(150):
        one, other = dice.choices(
            [root, *(it for it in sorted(root.rglob("*")) if it.is_dir())], k=2
        )
        name = dice.choice("abc")
        change = dice.choice(
            [lambda one=one, name=name: (one / name).mkdir()] * 6
            + [lambda one=one, name=name: (one / f"{name}.env").touch()] * 4
            + [lambda one=one, to=other / name: one == root or one.rename(to)] * 3
            + [lambda one=one: one == root or shutil.rmtree(one), swap_what_is_above]
        )
        try:
            change()
        except OSError:
            continue
        found = {
            folder / it for folder, listing in survey([root]).items() for it in listing.dotenvs
        }
        assert found == set(root.rglob("*.env"))


def test_a_folder_is_seen_anew_while_its_forerunner_is_held_open(tmp_path):
    (folder := tmp_path / "a").mkdir()
    held = os.open(folder, os.O_RDONLY)
    assert survey([tmp_path]) == {}
    folder.rmdir()
    folder.mkdir()
    (folder / ".env").touch()
    assert survey([tmp_path])[folder].dotenvs == (".env",)
    os.close(held)
