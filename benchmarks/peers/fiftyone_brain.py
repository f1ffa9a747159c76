import sys
from pathlib import Path

import fiftyone
import fiftyone.brain
import timm
import torch
from PIL import Image

photos = sorted(map(str, Path(sys.argv[1]).rglob("*.jpg")))
model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
with torch.inference_mode():
    batches = (photos[start : start + 32] for start in range(0, len(photos), 32))
    embeddings = torch.cat([model(torch.stack([prepare(Image.open(p).convert("RGB")) for p in b])) for b in batches])
index = fiftyone.brain.compute_near_duplicates(fiftyone.Dataset.from_images(photos), embeddings=embeddings.numpy())
print(len(index.duplicate_ids), "duplicates")
