"""The paper's model and losses written directly: fp32, eager, NCHW, the hypercolumn concatenated.

This is the only logic in polrr that is written twice. The tests hold the tuned code to it, and
`benchmark` times it. Its parameters have the same names, so one state dict fits both.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Weights = Mapping[str, float]


class PlainVGG(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.layers = nn.ModuleDict()
        for key, kernel in weights.items():
            if key.endswith(".weight"):
                self.layers[key.split(".")[1]] = conv(kernel.shape[1], kernel.shape[0])
        self.register_buffer("mean", torch.zeros(3, 1, 1))
        self.register_buffer("std", torch.ones(3, 1, 1))
        self.load_state_dict(weights)
        self.requires_grad_(False)

    def forward(self, grey: Tensor, last: str) -> dict[str, Tensor]:
        x = (grey.repeat(1, 3, 1, 1) - self.mean) / self.std
        features = {}
        for name, layer in self.layers.items():
            if name in ("conv2_1", "conv3_1", "conv4_1", "conv5_1"):
                x = F.avg_pool2d(x, 2, ceil_mode=True)
            x = features[name] = F.relu(layer(x))
            if name == last:
                break
        return features


def conv(inputs: int, outputs: int, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation)


def lrelu(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.2)


def gamma(x: Tensor) -> Tensor:
    return x.clamp(min=1e-6) ** (1 / 2.2)


class PlainUNet(nn.Module):
    def __init__(self, inputs: int, w: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(inputs, w, 1)
        self.stem = conv(w, w)
        self.encoder = nn.ModuleList(
            nn.ModuleDict({"first": conv(c // 2, c, first), "second": conv(c, c, second)})
            for c, first, second in [(2 * w, 1, 1), (4 * w, 1, 1), (8 * w, 1, 1), (16 * w, 2, 4)]
        )
        self.decoder = nn.ModuleList(
            nn.ModuleDict(
                {"upsample": conv(2 * c, c), "first": conv(2 * c, c), "second": conv(c, n)}
            )
            for c, n in [(8 * w, 8 * w), (4 * w, 4 * w), (2 * w, 2 * w), (w, 1)]
        )

    def forward(self, x: Tensor) -> Tensor:
        x = lrelu(self.stem(lrelu(self.entry(x))))
        skips = []
        for level in self.encoder:
            first, second = level.children()
            skips.append(x)
            x = lrelu(second(lrelu(first(F.max_pool2d(x, 2)))))
        for level in self.decoder:
            upsample, first, second = level.children()
            x = upsample(F.interpolate(x, scale_factor=2, mode="bilinear"))
            x = second(lrelu(first(torch.cat([x, skips.pop()], dim=1))))
            if skips:
                x = lrelu(x)
        return x


class PlainModel(nn.Module):
    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        width = len(weights["f.entry.weight"])
        self.vgg = PlainVGG({k[4:]: v for k, v in weights.items() if k.startswith("vgg.")})
        self.f = PlainUNet(328, width)
        self.g = PlainUNet(329, width)
        self.load_state_dict(weights)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        height, width = planes.shape[2:]
        planes = F.pad(planes, (0, -width % 16, 0, -height % 16), mode="replicate")
        i1, i2, i3, i4 = planes.split(1, dim=1)
        i = (i1 + i2 + i3 + i4) / 2
        rho = (((i1 - i3) ** 2 + (i2 - i4) ** 2).sqrt() / i.clamp(min=1e-8)).clamp(max=1)
        phi = torch.atan2(i2 - i4, i1 - i3) / 2
        features = [self.vgg(gamma(x), "conv1_2")["conv1_2"] for x in (i1, i2, i3, i4, i / 2)]
        hypercolumn = torch.cat([planes, i, rho, phi, overexposure(planes), *features], dim=1)
        del features
        reflection = self.f(hypercolumn)
        transmission = self.g(torch.cat([hypercolumn, reflection], dim=1))
        return transmission[..., :height, :width], reflection[..., :height, :width]


def overexposure(planes: Tensor) -> Tensor:
    return (planes.amax(1, keepdim=True) <= 0.98).to(planes.dtype)


def feature_loss(vgg: PlainVGG, estimate: Tensor, truth: Tensor, layers: Weights) -> Tensor:
    ours, theirs = vgg(estimate, max(layers)), vgg(truth, max(layers))
    return torch.stack([w * F.l1_loss(ours[k], theirs[k]) for k, w in layers.items()]).sum()


def pncc_loss(vgg: PlainVGG, first: Tensor, second: Tensor, layers: Weights) -> Tensor:
    ours, theirs = (
        vgg(gamma(x / (x.abs().amax((1, 2, 3), keepdim=True) + 1e-6)), max(layers))
        for x in (first, second)
    )
    terms = []
    for name, weight in layers.items():
        a, b = (x.flatten(1) - x.flatten(1).mean(1, True) for x in (ours[name], theirs[name]))
        ncc = (a * b).mean(1) / ((a * a).mean(1) * (b * b).mean(1) + 1e-12).sqrt()
        terms.append(weight * ncc.abs().mean())
    return torch.stack(terms).sum()


def plain_loss(
    model: PlainModel,
    vgg: PlainVGG,
    batch: tuple[Tensor, Tensor, Tensor],
    terms: Mapping[str, Mapping[str, Any]],
) -> Tensor:
    """The loss on a batch of (M, R, T), with the weights of `configs/loss/paper.yaml`."""
    mask = overexposure(batch[0])
    t_hat, r_hat, r, t = (mask * x for x in (*model(batch[0]), *batch[1:]))
    values = {
        "pixel_t": F.l1_loss(t_hat, t),
        "pixel_r": F.l1_loss(r_hat, r),
        "feature_t": feature_loss(vgg, t_hat, t, terms["feature_t"]["layers"]),
        "feature_r": feature_loss(vgg, r_hat, r, terms["feature_r"]["layers"]),
        "pncc": pncc_loss(vgg, t_hat, r_hat, terms["pncc"]["layers"]),
    }
    return torch.stack([terms[name]["weight"] * value for name, value in values.items()]).sum()
