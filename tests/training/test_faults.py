import errno
import os
import random
import signal
import time
from pathlib import Path

import pytest
import torch
from tensorboard.summary.writer.record_writer import RecordWriter

import polrr
from polrr.losses import LogMSELoss
from tests.helpers import TINY, refusal, run, start, weights_of

LAST = Path("run/checkpoints/last.pt")
ENDLESS = (
    *TINY,
    "trainer.max_steps=100000",
    "trainer.save_every=1",
    "trainer.validate_every=1000",
    "output=run",
)


def running(*arguments):
    """A training process, once it has saved a new step."""
    before, process = saved_step(), start(*arguments)
    deadline = time.monotonic() + 120
    while saved_step() <= before:
        assert process.is_alive() and time.monotonic() < deadline
        time.sleep(0.05)
    return process


def saved_step():
    return torch.load(LAST, weights_only=True)["step"] if LAST.exists() else 0


def assert_equals_an_undisturbed_run():
    length = "trainer.max_steps=100000", f"trainer.pause_at={saved_step()}"
    start("train", *TINY, *length, "output=calm").join()
    torch.testing.assert_close(weights_of("run"), weights_of("calm"), rtol=0, atol=0)


@pytest.mark.slow
def test_twenty_kills_at_random_moments_lose_nothing():
    delays = random.Random(0)
    for attempt in range(20):
        process = running("train", *(["resume=run"] if attempt else ENDLESS))
        time.sleep(delays.uniform(0, 0.1))
        process.kill()
        process.join()
        polrr.load(LAST)
    assert_equals_an_undisturbed_run()


@pytest.mark.slow
@pytest.mark.parametrize("kind", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_stops_and_until_then_the_folder_is_locked(kind):
    process = running("train", *ENDLESS, "trainer.save_every=3")
    assert "Another process is training" in refusal("train", "resume=run")
    os.kill(process.pid, kind)
    process.join()
    assert process.exitcode == 128 + kind
    assert_equals_an_undisturbed_run()


def test_a_full_disk_leaves_the_last_checkpoint_whole(monkeypatch):
    run("train", *ENDLESS, "trainer.pause_at=2")
    real_fsync, calls = os.fsync, []

    def filling_up(descriptor):
        calls.append(descriptor)
        if len(calls) > 2:
            os.ftruncate(descriptor, 100)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real_fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling_up)
        message = refusal("train", "resume=run")
    assert "No space left" in message and "last.pt" in message
    assert saved_step() == 3 and [path.name for path in LAST.parent.iterdir()] == ["last.pt"]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_disk_that_fills_under_tensorboard_stops_the_run_with_its_cause(monkeypatch):
    real_write = RecordWriter.write

    def filling_up(writer, record):
        if b"loss/total" in record:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real_write(writer, record)

    monkeypatch.setattr(RecordWriter, "write", filling_up)
    assert refusal("train", *ENDLESS).endswith("No space left on device: 'run'")


SPOILERS = {
    "NaN loss": lambda loss: loss * torch.nan,
    "infinite loss with a finite gradient": lambda loss: loss + torch.inf,
    "finite loss with an infinite gradient": lambda loss: (loss - loss.detach()).sqrt(),
}


def spoil(monkeypatch, how, steps):
    forward, calls = LogMSELoss.forward, []

    def spoiled(self, *images):
        calls.extend([None] * torch.is_grad_enabled())
        loss = forward(self, *images)
        return SPOILERS[how](loss) if len(calls) in steps else loss

    monkeypatch.setattr(LogMSELoss, "forward", spoiled)


@pytest.mark.parametrize("how", SPOILERS)
def test_a_non_finite_step_is_dropped(monkeypatch, capsys, how):
    spoil(monkeypatch, how, [2])
    run("train", *TINY, "model.width=16", "optim.muon_lr=0.01", "output=run")
    assert "Step 2: non-finite" in capsys.readouterr().err
    stored = torch.load(LAST)
    moments = [
        x
        for part in stored["training"]["optimizer"]
        for each in part.values()
        for x in each.values()
    ]
    assert stored["step"] == 6 and all(
        x.isfinite().all() for x in [*stored["model"].values(), *moments]
    )


def test_a_dropped_step_leaves_a_normalizations_statistics_alone(monkeypatch):
    bdn = "experiment=smoke", "model=bdn", "model.width=4", "model.depth=4", "loss=log_mse"
    run("train", *bdn, "device=cpu", "trainer.pause_at=1", "output=run")
    before = weights_of("run")
    spoil(monkeypatch, "NaN loss", [1])
    run("train", "resume=run", "trainer.pause_at=2")
    means = [name for name in before if name.endswith("running_mean")]
    assert means and all(weights_of("run")[name].equal(before[name]) for name in means)


def test_persistent_nan_stops_the_run_and_names_the_samples(monkeypatch):
    spoil(monkeypatch, "NaN loss", range(3, 1000))
    message = refusal("train", *ENDLESS)
    assert "10 steps in a row" in message and "s00001" in message
    polrr.load(LAST)
