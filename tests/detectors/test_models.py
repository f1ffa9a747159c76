import numpy as np
import pytest
import torch
from networks import model_of, parameters, with_statistics

from leafcurate import CurateError
from leafcurate.detectors import pretrained, run_folder
from leafcurate.detectors.compression.onnx_export import export_onnx
from leafcurate.detectors.config import Sensor
from leafcurate.detectors.inference.networks import load_network
from leafcurate.detectors.inference.torch_network import TorchNetwork
from leafcurate.detectors.layers.depthwise import FastDepthwiseGradients
from leafcurate.detectors.libraries.ultralytics_api import DetectionModel
from leafcurate.detectors.models.class_loss import assigned_rows
from leafcurate.detectors.models.registry import MODELS, checked_switches
from leafcurate.detectors.states import allowed_states
from leafcurate.schemas.records import Object

VARIANTS = [(name, {}) for name in MODELS] + [
    ("bsmamba", {"neck": "swin", "simam": False}),
    ("bsmamba", {"neck": "c2f"}),
    ("bsmamba", {"bifpn": False}),
    ("bsmamba", {"backbone": "mobilenetv3_large_100", "small": True}),
    ("aslvn", {"attention": "channel"}),
    ("aslvn", {"attention": "spatial", "backbone": "mobilenetv4_conv_small"}),
    ("aslvn", {"latent": False}),
    ("aslvn", {"attention": "none"}),
]


def test_sizes_are_the_papers():
    assert parameters(model_of("bsmamba")) == pytest.approx(12.96e6, rel=0.05)
    assert parameters(model_of("aslvn")) == pytest.approx(8.3e6, rel=0.1)


def test_bsmamba_with_every_change_off_is_yolov8s():
    plain, stock = (
        model_of("bsmamba", {"simam": False, "neck": "c2f", "bifpn": False}).eval(),
        model_of("yolov8s").eval(),
    )
    images = torch.rand(1, 3, 64, 64)
    assert torch.equal(plain(images)[0], stock(images)[0])


@pytest.mark.parametrize(("name", "switches"), VARIANTS)
def test_the_training_loss_reaches_every_parameter(name, switches):
    model = model_of(name, switches, [Sensor("t", 0, 1)]).train()
    # Each level of an untrained head predicts boxes of its own size, and learns only from a box near that.
    boxes = torch.tensor([[0.5, 0.5, side / 64, side / 64] for side in (20, 100, 480)] * 2)
    batch = {
        "img": torch.rand(6, 3, 64, 64),
        "bboxes": boxes,
        "cls": torch.arange(6.0)[:, None],
        "batch_idx": torch.arange(6.0),
        "stages": torch.tensor([0, 1, 2, 0, 1, 2]),
        "states": torch.eye(4, dtype=torch.bool)[[1, 2, 3, 1, 2, 3]],
        "sensors": torch.randn(6, 1),
    }
    model(batch)[0].sum().backward()
    idle = [n for n, p in model.named_parameters() if p.requires_grad and (p.grad is None or not p.grad.any())]
    assert idle == []
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.requires_grad)


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_fused_or_exported_model_gives_the_same_outputs(tmp_path, name):
    sensors = [Sensor("heat", 20, 5), Sensor("ndvi", 0.6, 0.1)] if "sensors" in checked_switches(name, {}) else []
    model, rng = with_statistics(model_of(name, sensors=sensors)), np.random.default_rng(0)
    run_folder.write_weights(model, tmp_path / "alone.safetensors")
    export_onnx(model, tmp_path / "model.onnx")
    fused, exported = load_network(tmp_path / "alone.safetensors"), load_network(tmp_path / "model.onnx")
    assert parameters(fused.detector) < parameters(model)
    for shape in ((3, 64, 64, 3), (1, 160, 224, 3)):
        images = rng.integers(256, size=shape, dtype=np.uint8)
        readings = np.array([[31, 0.4], [np.nan, 0.9], [np.nan, np.nan]], np.float32)[: len(images), : len(sensors)]
        expected = TorchNetwork(model)(images, readings)
        assert (expected.stages is not None) == MODELS[name].stage_head
        for outputs in (fused(images, readings), exported(images, readings)):
            np.testing.assert_allclose(outputs.boxes, expected.boxes, rtol=2e-3, atol=0.02)
            np.testing.assert_allclose(outputs.scores, expected.scores, rtol=2e-3, atol=1e-6)
            if expected.stages is not None:
                np.testing.assert_allclose(outputs.stages, expected.stages, rtol=2e-3, atol=1e-6)


def test_the_stage_loss_uses_each_anchors_own_box_and_skips_unstated_stages():
    model = model_of("aslvn", {"small": True})
    logits = torch.randn(2, 3, 2)
    batch = {"batch_idx": torch.tensor([0.0, 1, 1]), "stages": torch.tensor([-1, 0, 2])}
    rows = assigned_rows(torch.tensor([[True, False], [False, True]]), torch.tensor([[0, 0], [0, 1]]), batch)
    loss = model.init_criterion().extra_losses({"stages": logits}, batch, *rows)["stage_loss"]
    torch.testing.assert_close(loss, -logits[1, :, 1].log_softmax(0)[2])


@pytest.mark.parametrize(("kernel", "stride", "padding"), [(5, 1, 2), (3, 2, 1), (5, 2, 2), ((1, 4), 1, 0), (3, 2, 0)])
def test_the_fast_depthwise_gradients_are_torchs(kernel, stride, padding):
    layer, x = torch.nn.Conv2d(6, 6, kernel, stride, padding, groups=6), torch.randn(3, 6, 8, 11, requires_grad=True)
    with FastDepthwiseGradients():
        fast = layer(x)
    assert fast.grad_fn.name() != layer(x).grad_fn.name()
    gradients = [torch.autograd.grad(y.sin().sum(), [x, *layer.parameters()]) for y in (fast, layer(x))]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_freezing_stops_the_early_layers_alone():
    backbone = model_of("aslvn").model[0]
    backbone.freeze_up_to(8)
    assert [level.requires_grad for level in backbone(torch.rand(2, 3, 64, 64))] == [False, True, True]


@pytest.mark.parametrize(
    ("objects", "allowed"),
    [
        ([], [1, 1, 1, 1]),
        ([("x/healthy", None)], [1, 0, 0, 0]),
        ([("x/rot", None), ("x/healthy", None)], [0, 1, 1, 1]),
        ([("x/rot", "early"), ("x/rot", "middle")], [0, 0, 1, 0]),
        ([("x/rot", "middle"), ("x/rot", None)], [0, 0, 1, 1]),
    ],
)
def test_states_that_the_labels_allow(objects, allowed):
    assert allowed_states([Object(label, (0, 0, 1, 1), stage) for label, stage in objects]) == allowed


@pytest.fixture
def release(tmp_path, monkeypatch):
    """A local stand-in for Ultralytics' download page."""
    monkeypatch.setattr(pretrained, "CACHE", tmp_path / "cache")
    monkeypatch.setenv("LEAFCURATE_YOLO_WEIGHTS", tmp_path.as_uri())
    return tmp_path


def test_coco_weights_reach_the_wrapped_backbone(release):
    published = DetectionModel("yolov8s.yaml", verbose=False)
    torch.save({"model": published}, release / "yolov8s.pt")
    model = model_of("bsmamba", pretrained=True)
    assert "COCO" in model.start
    assert torch.equal(model.model[4][0].cv1.conv.weight, published.model[4].cv1.conv.weight)


def test_a_failed_download_stops_with_the_ways_to_go_on(release):
    with pytest.raises(CurateError, match=r"(?s)cannot download .*yolov8s.pt.*--backbone mobilenet.*--no-pretrained"):
        model_of("bsmamba", pretrained=True)


def test_timm_weights_that_cannot_be_had_stop_it_too(monkeypatch):
    def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr("timm.models._builder.load_pretrained", offline)
    with pytest.raises(CurateError, match=r"mobilenetv3.*no network.*--no-pretrained"):
        model_of("aslvn", pretrained=True)


def test_a_checkpoint_runs_no_code(release):
    class Payload:
        def __reduce__(self):
            return open, (str(release / "ran"), "w")

    torch.save({"model": Payload()}, release / "yolov8n.pt")
    with pytest.raises(CurateError, match="loads safely"):
        model_of("yolov8n", pretrained=True)
    assert not (release / "ran").exists()
