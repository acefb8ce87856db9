import subprocess
import sys

import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from polrr import UserError
from polrr.commands.dispatch import COMMANDS
from polrr.models.vgg_weights import REPOSITORIES, load_vgg
from tests.helpers import CHECKOUT, random_planes, run, weights_of


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """torchvision's VGG-19 layers with generated weights, and the file that holds them."""
    torch.manual_seed(1)
    features = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["E"])
    for layer in features:
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    path = tmp_path_factory.mktemp("vgg") / "vgg19.pth"
    torch.save(features.state_dict(prefix="features."), path)
    return features, path


@pytest.mark.parametrize("name", REPOSITORIES)
def test_downloads_the_repository_that_timm_names_for_torchvisions_weights(name):
    assert REPOSITORIES[name] == timm.get_pretrained_cfg(f"{name}.tv_in1k").hf_hub_id


@pytest.mark.parametrize("source", ["hub", "file", "safetensors"])
def test_features_are_torchvisions_with_average_pooling(reference, monkeypatch, source):
    features, path = reference
    save_file(features.state_dict(prefix="features."), "w.safetensors")
    hub = {("timm/vgg19.tv_in1k", "model.safetensors"): "w.safetensors"}
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *names: hub[names])
    files = {"hub": None, "file": str(path), "safetensors": "w.safetensors"}
    vgg = load_vgg("vgg19", files[source])

    grey = random_planes(1, 1, 32, 32)
    statistics = torchvision.models.VGG19_Weights.IMAGENET1K_V1.transforms()
    x = torchvision.transforms.Normalize(statistics.mean, statistics.std)(grey.repeat(1, 3, 1, 1))
    for layer in features[:32]:
        x = (
            torch.nn.functional.avg_pool2d(x, 2)
            if isinstance(layer, torch.nn.MaxPool2d)
            else layer(x)
        )
    torch.testing.assert_close(vgg(grey, ["conv5_2"])["conv5_2"], x, atol=1e-4, rtol=1e-4)


def test_wrong_missing_or_truncated_weights_are_errors(reference, tmp_path):
    path = reference[1]
    for name in ("cut.pth", "cut.safetensors"):
        (tmp_path / name).write_bytes(path.read_bytes()[:100_000])
    for architecture, file in [
        ("vgg16", path),
        *(("vgg19", name) for name in ("cut.pth", "cut.safetensors", "no.pth")),
    ]:
        with pytest.raises(UserError, match=f"{file}.*ownload"):
            load_vgg(architecture, str(file))


def test_a_file_in_torchs_oldest_format_is_refused_with_a_source_that_works():
    torch.save({"features.0.bias": torch.ones(64)}, "old.pth", _use_new_zipfile_serialization=False)
    with pytest.raises(UserError, match=r"predates PyTorch 1.6.*vgg19.tv_in1k.*safetensors"):
        load_vgg("vgg19", "old.pth")


def test_a_failed_download_says_where_to_get_the_file(monkeypatch):
    def offline(*_):
        raise OSError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(UserError, match=r"no route.*huggingface.co.*vgg.weights=FILE"):
        load_vgg("vgg19")


@pytest.mark.slow
def test_no_command_needs_torchvision():
    imports = "".join(f"import polrr.commands.{name}; " for name in COMMANDS)
    program = f"import sys; sys.modules['torchvision'] = None; {imports}"
    subprocess.run([sys.executable, "-c", program], cwd=CHECKOUT, check=True)


def test_the_papers_recipe_trains_and_its_checkpoint_carries_vggs_first_block(reference, dataset):
    features, path = reference
    settings = f"data.root={dataset}", f"vgg.weights={path}", "model.width=2", "trainer.epochs=1"
    run("train", "experiment=paper", *settings, "output=run")
    weights = weights_of("run")
    assert torch.equal(weights["vgg.layers.conv1_2.weight"], features[2].weight)
    assert "vgg.layers.conv2_1.weight" not in weights
    assert torch.load("run/checkpoints/last.pt")["step"] == 5
