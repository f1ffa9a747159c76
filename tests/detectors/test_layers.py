import pytest
import torch
from networks import recurrence

from leafcurate.detectors.config import Sensor
from leafcurate.detectors.layers.attention import GridGraphConvolution, SpatialStateAttention
from leafcurate.detectors.layers.fusion import WeightedFusion
from leafcurate.detectors.layers.latent_state import LatentStateNetwork
from leafcurate.detectors.layers.mamba2 import Mamba2
from leafcurate.detectors.layers.sensor_fusion import SensorFusion
from leafcurate.detectors.layers.simam import SimAM
from leafcurate.detectors.layers.ssd import ssd_scan


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("strength", [0.01, 1, 30])
@pytest.mark.parametrize("length", [2, 63, 64, 65, 200])
def test_the_scan_equals_the_recurrence_in_values_and_gradients(length, strength):
    inputs = [torch.randn(2, length, 3, 4), -strength * torch.rand(2, length, 3), *torch.randn(2, 2, length, 5)]
    inputs = [tensor.double().requires_grad_() for tensor in inputs]
    fast, slow, weights = ssd_scan(*inputs), recurrence(*inputs), torch.randn(2, length, 3, 4)
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(*(torch.autograd.grad((y * weights).sum(), inputs) for y in (fast, slow)))


def test_mamba2_scans_forward_only_and_remembers_past_its_convolution():
    block, sequence = Mamba2(32), torch.randn(1, 100, 32, requires_grad=True)
    influence = torch.autograd.grad(block(sequence)[0, 70].square().sum(), sequence)[0][0].abs().sum(dim=1)
    assert influence[71:].max() == 0
    assert influence[:71].min() > 0


def test_simam_follows_its_energy_formula():
    x = torch.randn(2, 3, 4, 5)
    deviation, variance = (x - x.mean((2, 3), keepdim=True)) ** 2, x.var((2, 3), keepdim=True)
    energy = 4 * (variance + 1e-4) / (deviation + 2 * variance + 2e-4)
    torch.testing.assert_close(SimAM()(x), x * torch.sigmoid(1 / energy))


def test_fusion_is_a_normalised_mean_with_no_negative_weight():
    fusion, maps = WeightedFusion([4, 4, 4], 4), list(torch.randn(3, 1, 4, 2, 2))
    fusion.weights.data = torch.tensor([3.0, 1.0, -2.0])
    torch.testing.assert_close(fusion(maps), (3 * maps[0] + maps[1]) / (4 + 1e-4))


def test_the_grid_convolution_equals_one_with_an_adjacency_matrix():
    layer, x = GridGraphConvolution(3, 2, 3), torch.randn(1, 3, 4, 5)
    nodes = torch.cartesian_prod(torch.arange(4), torch.arange(5))
    adjacency = ((nodes[:, None] - nodes).abs().amax(dim=2) <= 1).float()
    expected = adjacency / adjacency.sum(1, keepdim=True) @ layer.linear(x)[0].flatten(1).T
    torch.testing.assert_close(layer(x)[0].flatten(1).T, torch.nn.functional.silu(expected))


def test_attention_weights_average_one_and_follow_the_belief():
    attention, features = SpatialStateAttention((8, 256, 8), 4), 20 * torch.randn(1, 256, 6, 8).repeat(2, 1, 1, 1)
    weights = attention.weights(features, torch.eye(4)[:2])
    torch.testing.assert_close(weights.mean((1, 2, 3)), torch.ones(2))
    assert not torch.allclose(weights[0], weights[1], atol=1e-3)


def test_the_filter_is_a_hidden_markov_step():
    network, features, before = LatentStateNetwork(256), torch.randn(1, 256), torch.tensor([[0.7, 0.1, 0.1, 0.1]])
    expected = (before @ network.log_transitions(features)[0].exp()) * network.emission(features).exp()
    torch.testing.assert_close(network(features, before.log()).exp(), expected / expected.sum())


def test_missing_sensors_change_nothing():
    fusion, maps = SensorFusion([Sensor("t", 20, 5), Sensor("h", 60, 9)], [4]).eval(), [torch.randn(1, 4, 2, 2)]
    assert torch.equal(fusion(maps, torch.full((1, 2), torch.nan))[0], maps[0])
    partly = fusion(maps, torch.tensor([[25, torch.nan]]))[0]
    assert partly.isfinite().all()
    assert not torch.equal(partly, maps[0])
