"""Systems without flock, with files that cannot be replaced, or with a narrow encoding."""

import errno
import io
import sys
from pathlib import Path

import filelock
import pytest

import polrr
from polrr import UserError
from polrr.checkpoints.format import locate, read_checkpoint
from polrr.training.run_folder import RunFolder
from polrr.utils import files
from tests.camera.forms import counts, mosaic_of
from tests.helpers import run, save


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK])
def no_flock(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, "no flock here")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    monkeypatch.setattr(files, "LEASE_SECONDS", 0.3)


def test_without_flock_a_live_holder_still_keeps_others_out(no_flock, tmp_path):
    with files.locked(tmp_path), pytest.raises(filelock.Timeout), files.locked(tmp_path, False):
        pass
    with files.locked(tmp_path, wait=False):
        assert (tmp_path / ".lease").exists()


@pytest.mark.parametrize("wait", [False, True])
def test_without_flock_the_lock_of_a_run_killed_on_another_node_expires(no_flock, tmp_path, wait):
    with files.locked(tmp_path):
        lines = (tmp_path / ".lease").read_text().splitlines()
    assert any(line.startswith("host=") for line in lines)
    elsewhere = ("host=another-node" if line.startswith("host=") else line for line in lines)
    (tmp_path / ".lease").write_text("\n".join(elsewhere) + "\n")
    with files.locked(tmp_path, wait):
        assert "another-node" not in (tmp_path / ".lease").read_text()


@pytest.mark.parametrize(("refusals", "written"), [(3, "last.pt"), (999, "last-step7.pt")])
def test_a_checkpoint_that_is_open_elsewhere(tmp_path, monkeypatch, refusals, written):
    folder, checkpoint = RunFolder(tmp_path), read_checkpoint(locate(None))
    checkpoint.step = 7
    attempts, replace = iter(range(refusals)), files.os.replace

    def as_on_windows(source, target):
        if Path(target) == folder.last and next(attempts, None) is not None:
            raise PermissionError(errno.EACCES, "in use")
        replace(source, target)

    monkeypatch.setattr(files.os, "replace", as_on_windows)
    monkeypatch.setattr(files, "REPLACE_PAUSE", 0)
    folder.save(checkpoint, folder.last)
    [file] = folder.last.parent.iterdir()
    assert (file.name, read_checkpoint(file).step) == (written, 7)


def test_a_checkpoint_with_a_zeroed_stretch_is_refused():
    content = bytearray(locate(None).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 2**16] = bytes(2**16)
    Path("damaged.pt").write_bytes(content)
    with pytest.raises(UserError, match="checksum fails"):
        polrr.load("damaged.pt")


def test_a_path_outside_the_outputs_code_page(monkeypatch):
    save(Path("偏光/a.png"), counts(mosaic_of()))
    output = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", output)
    run("predict", "method=malus", "input=偏光", "output=out")
    assert rb"Read \u504f\u5149" in output.buffer.getvalue()
