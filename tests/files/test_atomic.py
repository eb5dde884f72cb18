import errno
import os

import pytest

from canonode.errors import InputError
from canonode.files.atomic import atomic_output, check_output


def write_then_raise(path, error):
    with atomic_output(path) as temporary:
        temporary.write_text("half")
        raise error


@pytest.mark.parametrize(
    ("error", "seen", "message"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt, None),
        (OSError(errno.ENOSPC, ""), InputError, "No space left"),
    ],
)
def test_a_failed_write_leaves_the_earlier_output_and_nothing_else(write, error, seen, message):
    path = write("earlier", "out.csv")
    with pytest.raises(seen, match=message):
        write_then_raise(path, error)
    assert path.read_text() == "earlier"
    assert list(path.parent.iterdir()) == [path]


def test_permissions_are_those_of_a_plain_write(write, tmp_path):
    plain, private = write("x", "plain"), write("x", "private")
    private.chmod(0o600)
    for path in (tmp_path / "new", private):
        with atomic_output(path) as temporary:
            temporary.write_text("y")
    assert (tmp_path / "new").stat().st_mode == plain.stat().st_mode
    assert private.stat().st_mode & 0o777 == 0o600


def test_a_link_stays_a_link(write, tmp_path):
    target, link = write("old", "target"), tmp_path / "link"
    link.symlink_to(target)
    with atomic_output(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink()
    assert target.read_text() == "new"


def test_an_input_is_refused_as_output_under_any_name(write, tmp_path):
    edges = write("a,b")
    (tmp_path / "soft.csv").symlink_to(edges)
    (tmp_path / "hard.csv").hardlink_to(edges)
    for name in ("edges.csv", "soft.csv", "hard.csv"):
        with pytest.raises(InputError, match="same file as the input"):
            check_output(tmp_path / name, [edges])


def test_places_that_cannot_be_written_are_refused(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        check_output(tmp_path, [])
    with pytest.raises(InputError, match="does not exist"):
        check_output(tmp_path / "missing" / "out.csv", [])
    check_output(tmp_path / "out.csv", [tmp_path / "absent.csv"])
    assert not list(tmp_path.iterdir())


def test_a_read_only_folder_is_refused(tmp_path, monkeypatch):
    # The superuser may write anywhere, so the refusal is simulated.
    def refuse(*_):
        raise PermissionError(errno.EACCES, "")

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        with pytest.raises(InputError, match="Permission denied"):
            check_output(tmp_path / "out.csv", [])
