"""RP2PN, the recurrent polarization-to-polarization network of Bian, Monno and Okutomi 2024."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from polrr.models.lei.hypercolumn import DIFFERENCES, Hypercolumn
from polrr.models.separation import Separation
from polrr.models.unet import PAPER_DEPTH, UNet, conv3x3, pad_to_multiple
from polrr.models.vgg import VGG
from polrr.polarization.stokes import mean_of_angles
from polrr.utils.errors import require

INPUTS = ("I1", "I2", "I3", "I4", "I", "rho", "O", *DIFFERENCES)


class ConvLSTM(nn.Module):
    """An LSTM cell whose gates are 3x3 convolutions. Its state starts at 0."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.from_input = conv3x3(channels, 4 * channels)
        self.from_hidden = nn.Conv2d(channels, 4 * channels, 3, padding=1, bias=False)

    def forward(self, x: Tensor, state: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """The new hidden state and cell, from the last round's or from none."""
        gates = self.from_input(x) + (self.from_hidden(state[0]) if state else 0)
        write, forget, read, candidate = gates.chunk(4, dim=1)
        cell = write.sigmoid() * candidate.tanh() + (forget.sigmoid() * state[1] if state else 0)
        return read.sigmoid() * cell.tanh(), cell


class RP2PN(nn.Module):
    """The paper's f and g, giving all four angles of R and T, with T fed back to f each round.

    One round has no feedback and no LSTM. Without `angle_outputs`, each layer is one image.
    """

    def __init__(
        self,
        vgg: VGG,
        width: int = 32,
        depth: int = PAPER_DEPTH,
        rounds: int = 3,
        angle_outputs: bool = True,
    ) -> None:
        super().__init__()
        require(1 <= width <= 256, "model.width", width, "1 to 256")
        require(2 <= depth <= 7, "model.depth", depth, "2 to 7")
        require(1 <= rounds <= 10, "model.rounds", rounds, "1 to 10")
        self.rounds = rounds
        self.angle_outputs = angle_outputs
        self.hypercolumn = Hypercolumn(vgg, INPUTS, ["conv1_2"])
        self.vgg = self.hypercolumn.vgg
        inputs, outputs = self.hypercolumn.channels, 4 if angle_outputs else 1
        self.f = UNet(inputs + (outputs if rounds > 1 else 0), width, outputs, depth)
        self.g = UNet(inputs + outputs, width, outputs, depth)
        self.memory = ConvLSTM(width * self.f.size_multiple) if rounds > 1 else None

    def forward(self, planes: Tensor) -> Separation:
        padded = pad_to_multiple(planes, self.f.size_multiple)
        hypercolumn = self.hypercolumn(padded, read_by=[self.f, self.g])
        # Before the first round nothing has been removed, so T is M.
        transmission = padded if self.angle_outputs else mean_of_angles(padded)
        state: Sequence[Tensor] = ()
        for _ in range(self.rounds):
            x = dict(hypercolumn)  # Each U-Net takes its part out.
            levels = self.f.encode(x, transmission if self.memory else None)
            if self.memory:
                state = self.memory(levels.pop(), state)
                levels.append(state[0])
            reflection = self.f.decode(levels)
            transmission = self.g(x, reflection)

        height, width = planes.shape[-2:]
        layers = torch.stack([transmission, reflection])[..., :height, :width]
        angles = {"transmission_planes": layers[0], "reflection_planes": layers[1]}
        return Separation(*mean_of_angles(layers), **(angles if self.angle_outputs else {}))
