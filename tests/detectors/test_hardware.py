"""No card is needed: torch's answers about one are stood in for, and float16 runs on the CPU."""

import logging
import sys

import pytest
import torch
from networks import LEAST_GRADIENT_COSINE, loss_and_gradient, model_of, recurrence

from leafcurate import CurateError, Predictor, evaluate, monitor, predict
from leafcurate.curation.examples.stream import ExampleStream
from leafcurate.curation.examples.training_data import open_training_data
from leafcurate.detectors import hardware
from leafcurate.detectors.inference import torch_network
from leafcurate.detectors.layers.ssd import ssd_scan
from leafcurate.detectors.models.registry import MODELS
from leafcurate.detectors.training.batches import StreamDataset
from leafcurate.detectors.training.trainer import tensors_of

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12020). Please update your GPU driver"
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nFor debugging consider passing"
CPU = torch.device("cpu")


@pytest.fixture
def cards(monkeypatch):
    """For a test to fill with each card's compute capability, or the error that it answers with."""
    stated, ones = [], torch.ones

    def on_card(*size, device):
        card = stated[torch.device(device).index]
        if isinstance(card, str):
            raise RuntimeError(card)
        return ones(*size)

    monkeypatch.setattr(torch, "ones", on_card)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(stated))
    monkeypatch.setattr(torch.cuda, "get_device_capability", stated.__getitem__)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "a card")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    return stated


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OLD_DRIVER, r"driver on your system is too old \(found version 12020\)\. .*pip install"),
        (OLD_CARD, r"no kernel image is available for execution on the device\. .*pip install"),
        ("CUDA error: out of memory", "Close the programs"),
    ],
)
def test_a_card_that_is_counted_but_cannot_compute_is_passed_over_with_the_reason(cards, caplog, error, message):
    cards.append(error)
    with caplog.at_level(logging.WARNING):
        assert hardware.choose_device() == hardware.choose_device() == "cpu"
    with pytest.raises(CurateError, match=message) as refused:
        hardware.choose_device("cuda")
    assert caplog.messages == [str(refused.value)]
    cards.append((7, 5))
    assert hardware.describe_hardware()[:3] == ("cuda:1", "a card", "float16")


def test_a_card_beside_a_torch_without_cuda_is_named(cards, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(hardware.shutil, "which", lambda name: name)
    with pytest.raises(CurateError, match=r"no device cuda:0.*built without CUDA.*pip install --force-reinstall"):
        hardware.choose_device("cuda")


@pytest.mark.parametrize(
    ("device", "precision"),
    [("cuda:0", "bfloat16"), ("cuda:1", "float16"), ("cuda:2", "float32"), ("cuda:0,1", "float16"), ("mps", "float32")],
)
def test_the_precision_suits_the_oldest_card_in_use(cards, device, precision):
    cards += [(8, 6), (7, 5), (6, 1)]
    assert hardware.choose_precision(device) == precision


def test_bfloat16_is_refused_on_a_card_that_lacks_it(cards):
    cards.append((7, 5))
    with pytest.raises(CurateError, match="cuda:0 has no bfloat16"):
        hardware.choose_precision("cuda:0", "bfloat16")


@pytest.mark.parametrize(
    ("device", "system", "channels_last"),
    [("cuda", "linux", True), ("cuda", "win32", False), ("cpu", "win32", True), ("mps", "darwin", False)],
)
def test_channels_last_is_avoided_where_ultralytics_avoids_it(monkeypatch, device, system, channels_last):
    monkeypatch.setattr(sys, "platform", system)
    assert (hardware.memory_format(torch.device(device)) == torch.channels_last) == channels_last


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_weights_and_images_both_take_the_devices_layout(monkeypatch, layout):
    monkeypatch.setattr(torch_network, "memory_format", lambda _: layout)
    network = torch_network.TorchNetwork.fastest(model_of("yolov8n"), "cpu")
    images = torch_network.image_tensor(torch.zeros(2, 8, 8, 3, dtype=torch.uint8).numpy(), CPU)
    assert images.is_contiguous(memory_format=layout)
    assert next(network.detector.parameters()).is_contiguous(memory_format=layout)


def test_each_command_that_uses_a_model_takes_a_device(tmp_path, run, orchard):
    for use in (
        lambda device: evaluate(run, out=tmp_path / "out", device=device),
        lambda device: predict(run, orchard.path.with_name("photos"), out=tmp_path / "out", device=device),
        lambda device: monitor(run, orchard.path, out=tmp_path / "out", device=device),
        lambda device: Predictor(run, device=device),
    ):
        with pytest.raises(CurateError, match="there is no device cuda:99"):
            use("cuda:99")
        with pytest.raises(CurateError, match="must be cpu, mps, cuda or cuda:N"):
            use("cuda:0,1")
    assert not (tmp_path / "out").exists()


def test_the_scan_holds_a_state_beyond_the_range_of_float16():
    torch.manual_seed(0)
    x, b, c = (20 + torch.randn(1, 200, *shape).half() for shape in [(2, 4), (5,), (5,)])
    log_decay = -1e-3 * torch.rand(1, 200, 2)
    with hardware.reduced_precision(CPU, "float16"):
        scanned = ssd_scan(x, log_decay, b, c)
    expected = recurrence(x.float(), log_decay, b.float(), c.float())
    assert expected.max() > torch.finfo(torch.float16).max
    torch.testing.assert_close(scanned, expected, rtol=1e-4, atol=0)


@pytest.mark.parametrize("name", MODELS)
def test_float16_gradients_are_finite_and_agree_with_float32s(tmp_path, orchard, name):
    model = model_of(name)
    with open_training_data(orchard.path, None, tmp_path) as data:
        model.config.imgsz, model.config.classes = 64, data.classes
        batch = StreamDataset(ExampleStream(data.splits["train"]), model.config).batch([(r, 0, 0) for r in range(4)])
    loss, gradient = loss_and_gradient(model, tensors_of(batch, CPU), "float32")
    half_loss, half_gradient = loss_and_gradient(model, tensors_of(batch, CPU), "float16")
    assert half_loss != loss
    assert half_loss == pytest.approx(loss, rel=0.01)
    assert torch.cosine_similarity(half_gradient, gradient, 0) > LEAST_GRADIENT_COSINE["float16"]
    assert half_gradient.norm().item() == pytest.approx(gradient.norm().item(), rel=0.05)
