import errno
import sqlite3

import pytest

from fv_harness.errors import FvError, exit_status, user_message, writing

# As each library reports a full tmpfs.
FULL = [
    OSError(errno.ENOSPC, "No space left on device"),
    OSError(errno.EDQUOT, "Disk quota exceeded"),
    OSError("1000000 requested and 131072 written"),
    sqlite3.OperationalError("database or disk is full"),
    ValueError("An IO error occurred: 'No space left on device (os error 28) at path \"/x/.tmpOIDovG\"'"),
    Exception("Error while serializing: I/O error: No space left on device (os error 28)"),
    RuntimeError("[enforce fail at inline_container.cc:672] . unexpected pos 576 vs 534"),
    RuntimeError("basic_ios::clear: iostream error"),
]


@pytest.mark.parametrize("error", FULL, ids=repr)
def test_a_full_disk_is_one_line_that_names_the_place(error, tmp_path, capsys):
    def work():
        with writing(tmp_path):
            raise error

    assert user_message(error).startswith("The disk is full")
    assert exit_status("fv", work) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("fv: The disk is full")
    assert str(tmp_path) in line


def test_a_full_disk_is_found_behind_another_message():
    error = FvError("Cannot load the model. Check its name.")
    error.__context__ = FULL[0]
    assert user_message(error).startswith("The disk is full")


def test_a_users_text_is_no_full_disk_and_a_bug_keeps_its_traceback():
    assert user_message(FvError("Bad claim 'No space left on device'.")) == "Bad claim 'No space left on device'."
    with pytest.raises(ZeroDivisionError):
        exit_status("fv", lambda: 1 // 0)
