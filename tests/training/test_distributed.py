import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.helpers import (
    CHECKOUT,
    SENSOR,
    TINY,
    adversarial_recipe,
    run,
    start,
    trained_state,
    weights_of,
)

pytestmark = pytest.mark.slow
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}


def under_torchrun(*arguments):
    rendezvous = ["--rdzv_backend=c10d", "--rdzv_endpoint=127.0.0.1:0", "--local_addr=127.0.0.1"]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2", *rendezvous]
    environment = os.environ | LOOPBACK | {"OMP_NUM_THREADS": "1"}
    command = [*launcher, CHECKOUT / "scripts/train.py", *arguments]
    subprocess.run(command, check=True, env=environment, timeout=240)


def on_two_ranks(*arguments):
    """What torchrun does, without three more interpreters to start. Returns the exit codes."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, **LOOPBACK}
    ranks = [start("train", *arguments, RANK=rank, **shared) for rank in "01"]
    for rank in ranks:
        rank.join(240)
    return [rank.exitcode for rank in ranks]


def test_two_ranks_equal_one_at_twice_the_batch_and_resume_exactly():
    settings = *TINY, "precision=fp32", "data.simulated_share=0.5", "trainer.accumulate=2"
    # A subsampled step leaves the demosaicing kernels unused, and only DDP then steps them.
    settings += "augment.subsample=0", "optimizer=sgd"
    under_torchrun(*settings)
    [whole] = Path("runs").iterdir()
    run("train", *settings, "data.batch_size=4", "output=single")
    torch.testing.assert_close(weights_of(whole), weights_of("single"))

    # Three images on two ranks: counting one twice, or leaving one out, would move the mean.
    two, one = (
        torch.load(f"{folder}/checkpoints/last.pt")["training"]["progress"]["best"]
        for folder in (whole, "single")
    )
    assert two["input"] == pytest.approx(one["input"], abs=1e-5)

    on_two_ranks(*settings, "trainer.pause_at=2", "output=parts")
    on_two_ranks("resume=parts")
    torch.testing.assert_close(weights_of("parts"), weights_of(whole), atol=0, rtol=0)


def test_a_skipped_term_and_a_discriminator_on_two_ranks_resume_exactly(capfd):
    settings = *SENSOR, "augment.flips_and_turns=false"
    assert on_two_ranks(*settings, "output=whole") == [0, 0]
    assert "Warning" not in capfd.readouterr().err
    on_two_ranks(*settings, "trainer.pause_at=2", "output=parts")
    assert on_two_ranks(*settings, "resume=parts") == [0, 0]
    run("train", *settings, "data.batch_size=4", "output=single")
    run("train", *settings, "trainer.pause_at=1", "output=early")
    whole, parts, single, early = (
        [weights_of(name), torch.load(f"{name}/checkpoints/last.pt")["training"]["loss_weights"]]
        for name in ("whole", "parts", "single", "early")
    )
    torch.testing.assert_close(parts, whole, atol=0, rtol=0)
    torch.testing.assert_close(single, whole, atol=1e-4, rtol=0)
    assert not torch.allclose(early[1]["d"]["layer.weight"], whole[1]["d"]["layer.weight"])


@pytest.mark.parametrize("name", ["zhang", "errnet", "bdn"])
def test_the_adversarial_recipes_resume_exactly_on_two_ranks(dataset, name):
    recipe = adversarial_recipe(name, dataset)
    assert on_two_ranks(*recipe, "output=whole") == [0, 0]
    on_two_ranks(*recipe, "trainer.pause_at=3", "output=parts")
    assert on_two_ranks("resume=parts") == [0, 0]
    torch.testing.assert_close(trained_state("parts"), trained_state("whole"), atol=0, rtol=0)


def test_a_mistake_that_only_rank_0_meets_stops_every_rank():
    Path("taken").mkdir()
    Path("taken/config.yaml").touch()
    assert on_two_ranks(*TINY, "output=taken") == [1, 1]
