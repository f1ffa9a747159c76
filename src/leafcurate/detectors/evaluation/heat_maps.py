"""Where a model looks: HiResCAM (Draelos and Carin 2020) on its backbone's two coarsest maps."""

import random
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from leafcurate.curation.examples.splits import Example
from leafcurate.detectors.inference.detections import Detections, Floats, Network, batch_of, fitted
from leafcurate.detectors.inference.torch_network import Deployed, TorchNetwork
from leafcurate.reporting.pages import Tile, tile

_PHOTOS = 10
_SIDE = 208


def heat_maps(network: Network, examples: Sequence[Example], found: Sequence[Detections]) -> list[Tile]:
    assert isinstance(network, TorchNetwork)
    config, tiles = network.config, []
    for row in random.Random(0).sample(range(len(examples)), min(_PHOTOS, len(examples))):
        example, pixels = examples[row], examples[row].pixels(_SIDE)
        heat = cv2.resize(heat_map(network, example), pixels.shape[1::-1])
        colours = cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_TURBO)[..., ::-1]
        objects = found[row].confident(config.confidence).to_objects(config)
        caption = "labelled " + (", ".join(sorted({item.label for item in example.objects})) or "as empty")
        tiles.append(tile((0.55 * pixels + 0.45 * colours).astype(np.uint8), example.size, objects, caption))
    return tiles


def heat_map(network: TorchNetwork, example: Example) -> Floats:
    """From 0 to 1, over the photo as the network is given it."""
    maps: list[Tensor] = []

    def keep(_layer: object, _inputs: object, output: object) -> None:
        maps.extend(x for x in (output if isinstance(output, list) else [output]) if isinstance(x, Tensor))

    hooks = [layer.register_forward_hook(keep) for layer in network.detector.model[:-1]]
    images, sensors = network.inputs(*batch_of(network.config, [example]))
    scores = Deployed(network.detector)(images.requires_grad_(), sensors)[1].amax(2)
    for hook in hooks:
        hook.remove()
    # The backbone ends where the maps first grow again.
    end = next(index for index in range(1, len(maps)) if maps[index].shape[-1] > maps[index - 1].shape[-1])
    chosen = list({x.shape[-1]: x for x in maps[:end]}.values())[-2:]
    gradients = torch.autograd.grad(scores[scores >= scores.max().clamp(max=network.config.confidence)].sum(), chosen)
    layers = [(x * gradient).sum(1, keepdim=True).relu() for x, gradient in zip(chosen, gradients, strict=True)]
    heat = torch.cat([F.interpolate(x, images.shape[2:], mode="bicubic") for x in layers]).sum(0)[0].relu()
    width, height = fitted(example.size, network.config.imgsz)
    heat = heat[:height, :width].detach().cpu()
    return (heat / heat.max().clamp(min=1e-20)).numpy()
