import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from skimage.metrics import peak_signal_noise_ratio
from torchvision.models import AlexNet_Weights, alexnet

from polrr import Separation
from polrr.data.batch import Batch
from polrr.evaluation.lpips import LPIPS
from polrr.evaluation.metrics import standard_metrics
from polrr.evaluation.scoring import PROTOCOLS, score
from polrr.models.vgg_weights import load_vgg
from polrr.polarization.frames import Frames
from polrr.utils.errors import UserError
from tests.helpers import load_image, random_planes, run


def gaussian_ssim(x, y):
    def blur(image):
        return gaussian_filter(image, 1.5, mode="constant", radius=5, axes=(0, 1))

    a, b = blur(x), blur(y)
    structure = (2 * (blur(x * y) - a * b) + 9e-4) / (blur(x * x + y * y) - a * a - b * b + 9e-4)
    return np.mean((2 * a * b + 1e-4) / (a * a + b * b + 1e-4) * structure)


def test_polargb_scores_the_input_as_its_own_files_do(polargb):
    data = "dataset=polargb", f"data.root={polargb}"
    run("eval", "method=identity", *data, "protocol=polargb", "output=out")
    expected = []
    for file in polargb.glob("test/input/*/*_rgb.png"):
        [truth] = polargb.glob(f"test/gt/{file.parent.name}/*_rgb.png")
        images = load_image(truth), load_image(file)
        expected.append([peak_signal_noise_ratio(*images), gaussian_ssim(*np.divide(images, 255))])
    psnr, ssim = np.mean(expected, axis=0)
    scores = json.loads(Path("out/metrics.json").read_text())["transmission"]
    assert scores["psnr"] == pytest.approx(psnr, abs=1e-4)
    assert scores["ssim"] == pytest.approx(ssim, abs=2e-4)


def psnr_under(protocol, *layers):
    """With a true T of 0.2 and a true R of 0.4."""
    ones = torch.ones(1, 1, 8, 8)
    targets = {"transmission": 0.2 * ones, "reflection": 0.4 * ones}
    batch = Batch(Frames(torch.full((1, 1, 4, 8, 8), 0.6)), targets, ones, ["flat"])
    estimate = Separation(*(level * ones for level in layers))
    scores = score(estimate, batch, standard_metrics(), PROTOCOLS[protocol])
    return [each and each["psnr"] for each in scores.values()]


def decibels(*errors):
    return pytest.approx([x and -20 * np.log10(abs(x)) for x in errors], abs=1e-3)


def test_each_protocol_sees_its_own_values():
    assert psnr_under("standard", 0.3, 0.6) == decibels(0.1, 0.2, 0.4)
    coded = [x ** (1 / 2.2) - y ** (1 / 2.2) for x, y in [(0.3, 0.2), (1, 0.4), (0.6, 0.2)]]
    assert psnr_under("gamma", 0.3, 1.5) == decibels(*coded)
    assert psnr_under("polargb", 0.2 + 0.4 / 255, 0.4 + 0.6 / 255) == decibels(1e-5, 1 / 255, 0.4)
    assert psnr_under("rp2pn", 0.6, 0.6) == decibels(0.1, 0.1, 0.4)
    assert psnr_under("rp2pn", 0.3) == decibels(0.1, None, 0.4)
    assert psnr_under("rp2pn", 0, 0) == decibels(0.2, 0.4, 0.4)


def authors_lpips(net, backbone):
    import lpips

    # It calls torchvision in an old way, and its own weights are in an old format.
    with warnings.catch_warnings(action="ignore"), pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
        reference = lpips.LPIPS(net=net, pnet_rand=True, verbose=False)
    for ours, theirs in zip(backbone.parameters(), reference.net.parameters(), strict=True):
        theirs.data = ours.data
    return lambda *images: reference(*images, normalize=True).item()


@pytest.mark.slow
def test_lpips_equals_its_authors_package_and_names_its_backbone(polargb):
    data = "dataset=polargb", f"data.root={polargb}", "protocol=polargb"
    run("eval", "method=identity", *data, "metrics=[psnr,lpips]", "vgg=random", "output=out")
    metrics = json.loads(Path("out/metrics.json").read_text())
    files = "test/input/07/000_rgb.png", "test/gt/07/0042_rgb.png"
    images = (torch.tensor(load_image(polargb / x)).permute(2, 0, 1).flip(0) / 255 for x in files)
    expected = authors_lpips("vgg", load_vgg("vgg16", "random"))(*(each[None] for each in images))
    assert metrics["per_image"]["07/000"]["input"]["lpips"] == pytest.approx(expected, rel=0.01)
    run("compare", "evals=out", "output=table")
    assert "T LPIPS (untrained VGG-16) (lower is better)" in Path("table/table.md").read_text()


@pytest.mark.slow
def test_lpips_on_alexnet_takes_torchvisions_file(monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(Path.cwd()))
    network = alexnet()
    weights = {
        key: x if key.startswith("features") else torch.zeros(()).expand_as(x)
        for key, x in network.state_dict().items()
    }
    Path("hub/checkpoints").mkdir(parents=True)
    torch.save(weights, Path("hub/checkpoints", Path(AlexNet_Weights.DEFAULT.url).name))
    metric, images = LPIPS("alexnet"), random_planes(2, 1, 1, 32, 40)
    assert metric(*images) == pytest.approx(authors_lpips("alex", network.features)(*images), 1e-3)
    with pytest.raises(UserError, match="32 pixels"):
        metric(*images[..., :20])
