import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from polrr.training import trainer
from polrr.training.simulated import SimulatedSamples
from tests.helpers import run


class NoReadingBack(TorchDispatchMode):
    """Fails on the operations that would make the host wait for a GPU."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        by_position = operation == torch.ops.aten.index.Tensor and args[1][0].dtype == torch.long
        assert by_position or not waits & set(operation.tags), operation
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "recipe", [(), ("model=stokes", "model.width=16", "loss=log_mse", "optim.muon_lr=0.01")]
)
def test_neither_a_step_nor_its_simulation_reads_a_value_back(monkeypatch, recipe):
    calls = []

    def watched(function):
        def call(*arguments):
            calls.append(function)
            with NoReadingBack():
                return function(*arguments)

        return call

    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    monkeypatch.setattr(trainer, "training_step", watched(trainer.training_step))
    monkeypatch.setattr(SimulatedSamples, "draw", watched(SimulatedSamples.draw))
    run(
        "train",
        "experiment=smoke",
        *recipe,
        "data.simulated_share=1",
        "optim.clip_norm=1",
        "trainer.max_steps=1",
    )
    assert len(set(calls)) == 2
