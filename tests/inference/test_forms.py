"""Every form that the reader accepts, with every kind of model."""

import numpy as np
import pytest
import torch

import polrr
from polrr import Camera, Separation
from polrr.models import Malus, PaneNet, StokesNet, TwoStage
from polrr.polarization.mosaic import join_mosaic
from tests.camera.forms import quad_view
from tests.helpers import save
from tests.inference.clips import as_array, view_at


class AllColours(torch.nn.Module):
    all_colours = True

    def forward(self, planes):
        return Separation(planes.amin(2))


MODELS = {
    "shipped": lambda: None,
    "one pass": lambda: PaneNet(width=4, grid=8),
    "format 1": lambda: StokesNet(width=4, grid=8),
    "paper": lambda: TwoStage(None, width=2, layers=(), depth=2),
    "closed form": Malus,
    "all colours": AllColours,
}


def planes(form):
    """`(4, H, W)` or `(4, H, W, 3)`, in 16 bits."""
    samples = view_at(0, form=form, side=24).shoot_mixture().samples[0]
    return (samples.permute(1, 2, 3, 0).squeeze(3) * 65535).numpy().astype(np.uint16)


def files(folder, images, angles):
    for image, angle in zip(images, angles, strict=True):
        save(folder / f"{angle:03}.png", image)
    return folder


def odd_mosaic():
    return (
        join_mosaic(torch.from_numpy(planes("mono").astype(np.int32)))
        .numpy()
        .astype("u2")[:-1, :-3]
    )


# Each gives the source, the camera, and the colours of the result.
FORMS = {
    "mono mosaic": lambda _: (as_array(view_at(0, side=24)), Camera(), 1),
    "odd mosaic": lambda _: (odd_mosaic(), Camera(), 1),
    "colour mosaic": lambda _: (as_array(view_at(0, form="colour", side=25)), "imx250myr", 3),
    "quad view": lambda _: (quad_view(as_array(view_at(0, side=24))), Camera(quad_view=True), 1),
    "mono stack": lambda _: (planes("mono_stack"), Camera(), 1),
    "RGB stack": lambda _: (planes("stack"), Camera(), 3),
    "Bayer stack": lambda x: (files(x, planes("colour"), (0, 45, 90, 135)), "imx250myr", 3),
    "three angles": lambda x: (files(x, planes("stack")[:3], (0, 45, 90)), Camera(), 3),
    "tensor": lambda _: (torch.from_numpy(planes("mono_stack") / 65535).bfloat16(), Camera(), 1),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_works_with_every_model(form, model, tmp_path):
    source, camera, colours = FORMS[form](tmp_path / "view")
    result = polrr.separate(source, camera, MODELS[model]())
    assert np.atleast_3d(result.transmission).shape[2] == colours
    assert 0 <= result.transmission.min() <= result.transmission.max() <= 1
    assert result.view().shape == result.transmission.shape
    assert result.reflection is None or result.reflection.shape == result.transmission.shape
    assert 0 <= result.removed <= 1
