"""What a user would run instead: `python peers.py NAME SOURCE`. Each checks that it did the whole job."""

import sys
from pathlib import Path

from leafdata.core.offline import silence_dependencies


def photos_in(source):
    return sorted(path for path in Path(source).rglob("*") if path.suffix.lower() in (".jpg", ".jpeg", ".png"))


def fiftyone_import(source):
    import fiftyone

    dataset = fiftyone.Dataset.from_dir(source, fiftyone.types.YOLOv5Dataset, yaml_path="data.yaml", split="train")
    assert len(dataset) == len(photos_in(source))


def cleanvision_issues(source):
    from cleanvision import Imagelab

    lab = Imagelab(data_path=source)
    lab.find_issues()
    assert len(lab.issues) == len(photos_in(source))


def mobilenet_embeddings(source):
    """The embedding pass alone, with no search. Random weights take as long as trained ones."""
    import torch
    from PIL import Image
    from torchvision import models, transforms

    network = models.mobilenet_v3_small().eval().to(memory_format=torch.channels_last)
    network.classifier = torch.nn.Identity()
    prepare, paths = transforms.Compose([transforms.Resize((224, 224)), transforms.ToTensor()]), photos_in(source)
    with torch.inference_mode():
        batches = (paths[start : start + 32] for start in range(0, len(paths), 32))
        found = [
            network(torch.stack([prepare(Image.open(path).convert("RGB")) for path in batch])) for batch in batches
        ]
    assert len(torch.cat(found)) == len(paths)


if __name__ == "__main__":
    silence_dependencies()
    globals()[sys.argv[1]](*sys.argv[2:])
