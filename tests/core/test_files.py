import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from phantom_gym.core.errors import UsageError
from phantom_gym.core.files import replace_file, replacing

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX links, devices and modes")


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "made" / "a.txt"
    replace_file(path, "old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("ne")
        raise KeyboardInterrupt
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "old")


def test_a_new_file_has_the_usual_permissions_and_an_old_one_keeps_its_own(tmp_path):
    path, plain = tmp_path / ("long" * 62 + ".txt"), tmp_path / "plain"
    plain.write_text("")
    replace_file(path, "new")
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    replace_file(path, "newer")
    assert (stat.S_IMODE(path.stat().st_mode), path.read_text()) == (0o640, "newer")


def test_a_link_stays_a_link(tmp_path):
    link = tmp_path / "link"
    link.symlink_to("target")
    for text in ("while it dangles", "again"):
        replace_file(link, text)
        assert link.is_symlink() and (tmp_path / "target").read_text() == text


def test_a_named_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        replace_file(pipe, "through")
        assert reader.read() == b"through" and pipe.is_fifo()


def test_devices_are_written_to():
    with replacing(Path(os.devnull)) as draft:
        assert draft == Path(os.devnull)


def test_standard_output_is_written_to_as_a_pipe_and_as_a_file(tmp_path):
    code = "from phantom_gym.core.files import *; replace_file(Path('/dev/stdout'), 'text')"
    command = [sys.executable, "-c", code]
    assert subprocess.check_output(command) == b"text"
    with (tmp_path / "out").open("w+") as file:
        subprocess.run(command, stdout=file, check=True)
        assert file.read() == "text"


def test_a_folder_in_the_way_is_named(tmp_path):
    with pytest.raises(UsageError, match=f"Cannot write {tmp_path}: Is a directory"):
        replace_file(tmp_path, "text")
