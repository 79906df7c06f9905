"""The network that classifies regions: frozen ImageNet convolutions, and two dense layers."""

import numpy as np
import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torchvision.transforms.functional import normalize

from gaitbench import TrainingSet, Walk
from gaitbench.submissions.dsg.regions import crop_region, propose_regions
from gaitbench.submissions.dsg.settings import Settings
from gaitbench.submissions.shared.classification import Schedule, train_classifier
from gaitbench.submissions.shared.feature_maps import FeatureMaps
from gaitbench.submissions.shared.images import CACHE_BYTES
from gaitbench.submissions.shared.training_loop import autocast, fast_precision

HIDDEN = 512
PIXELS_AT_ONCE = 2**17


class RegionNetwork(nn.Module):
    """Maps uint8 `[regions, height, width]` to logits, `[regions, classes]`."""

    def __init__(self, settings: Settings, classes: int) -> None:
        super().__init__()
        self.convolutions = FeatureMaps(settings.backbone, settings.pretrained, levels=0)
        if settings.backbone.startswith("vgg"):
            layers = self.convolutions.body.features
            ends = [n for n, layer in enumerate(layers, 1) if isinstance(layer, nn.MaxPool2d)]
            del layers[ends[settings.vgg_blocks - 1] :]
        self.convolutions.to(memory_format=torch.channels_last)
        self.width = self.features(torch.zeros(1, *settings.region_size)).shape[1]
        dense = nn.Sequential(nn.Linear(self.width, HIDDEN), nn.ReLU())
        self.head = nn.Sequential(dense, nn.Linear(HIDDEN, classes))

    def forward(self, regions: Tensor) -> Tensor:
        return self.head(self.features(regions))

    def embed(self, regions: Tensor) -> Tensor:
        return self.head[0](self.features(regions))

    @torch.no_grad()
    def features(self, regions: Tensor) -> Tensor:
        grey = regions.to(next(self.convolutions.parameters()).device)[:, None] / 255
        images = normalize(grey.expand(-1, 3, -1, -1), IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        chunks = images.split(max(PIXELS_AT_ONCE // regions[0].numel(), 32))
        return torch.cat([self.convolutions.maps(chunk)[0].flatten(1) for chunk in chunks])


class TrainingRegions:
    """The regions of the training walks, each followed by its mirror image. Index with an array."""

    def __init__(self, train: TrainingSet, settings: Settings) -> None:
        self._regions: list[tuple[np.ndarray, np.ndarray]] = []
        self._size, targets = settings.region_size, []
        for index in balanced_subset(train.targets, settings.most_walks):
            walk = train[index]
            image = energy_image(walk.part(walk.train_frames))
            for box in propose_regions(image, settings.regions):
                self._regions.append((image, box))
                targets.append(walk.target)
        self.targets = np.repeat(targets, 2)

    def __getitem__(self, chosen: np.ndarray) -> Tensor:
        places = (self._regions[index // 2] for index in chosen)
        regions = np.stack([crop_region(image, box, self._size) for image, box in places])
        regions[chosen % 2 == 1] = regions[chosen % 2 == 1, :, ::-1]
        return torch.from_numpy(regions)


def energy_image(walk: Walk) -> np.ndarray:
    return np.rint(255 * walk.gei).astype(np.uint8)


def regions_of(walk: Walk, settings: Settings) -> Tensor:
    """Return the regions of a walk's energy image, as uint8 `[regions, height, width]`."""
    image = energy_image(walk)
    boxes = propose_regions(image, settings.regions)
    return torch.from_numpy(
        np.stack([crop_region(image, box, settings.region_size) for box in boxes])
    )


def fit_regions(train: TrainingSet, settings: Settings, device: str) -> RegionNetwork:
    """Train the dense layers. Each region is labelled with the class of its walk."""
    network = RegionNetwork(settings, len(train.classes)).to(device)
    if not settings.epochs:
        return network
    regions = TrainingRegions(train, settings)
    count = len(regions.targets)
    schedule = Schedule(settings.epochs, batch=settings.batch, rate=settings.rate)
    if 4 * count * network.width > CACHE_BYTES:
        train_classifier(train, network, regions, regions.targets, schedule)
        return network
    # Their features fit in memory, so the convolutions need to run only once.
    features, target = torch.empty(count, network.width), torch.device(device)
    with autocast(target, fast_precision(target)):
        for chosen in np.split(np.arange(count), range(128, count, 128)):
            features[chosen] = network.features(regions[chosen]).float().cpu()
    train_classifier(train, network.head, features, regions.targets, schedule)
    return network


def balanced_subset(targets: np.ndarray, most: int | None) -> np.ndarray:
    """Return the indices of `most` walks, spread evenly over the classes and missing none."""
    order = np.random.default_rng(torch.initial_seed()).permutation(len(targets))
    ranks, classes = np.zeros(len(targets)), np.unique(targets)
    for target in classes:
        ranks[targets[order] == target] = np.arange(np.count_nonzero(targets == target))
    return np.sort(order[np.argsort(ranks, kind="stable")[: most and max(most, len(classes))]])
