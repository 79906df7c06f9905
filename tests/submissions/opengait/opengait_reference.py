"""OpenGait's own test phase, from its pickles to its embeddings, as a process of its own.

It shares nothing with the submission: every package is imported whole, and the model is built and
restored by its own constructor. Torch is made to pass a CPU off as the one GPU of a process group.

Usage: python opengait_reference.py CHECKOUT FOLDER CONFIG...
FOLDER holds `pickles`, or a folder of them that is named after each configuration. It gains a
checkpoint and the embeddings for each. The random generators are seeded with 0 before each walk.
"""

import json
import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import torch

EXTRAS = ("kornia", "imageio", "fvcore", "lightly", "transformers", "tensorboard")


class Absent:
    """Stands in for the libraries of the models that aren't run."""

    def __init__(self):
        self.names = {name for name in EXTRAS if not find_spec(name)}

    def find_spec(self, name, *_):
        return ModuleSpec(name, self) if name.partition(".")[0] in self.names else None

    def create_module(self, spec):
        return MagicMock(__path__=[])

    def exec_module(self, module):
        pass


def pretend():
    sys.meta_path.append(Absent())
    sys.modules["torch.utils.tensorboard"] = MagicMock()
    torch.distributed.get_rank = lambda: 0
    torch.distributed.get_world_size = lambda: 1
    torch.distributed.all_gather = lambda outputs, tensor: outputs[0].copy_(tensor)
    torch.cuda.set_device = lambda device: None
    torch.Tensor.cuda = lambda tensor, *_: tensor
    torch.Tensor.is_cuda = True
    torch.nn.Module.to = lambda module, device: module
    load = torch.load
    torch.load = lambda file, map_location=None: load(file)


def seed_each_walk(dataset, seed):
    load = dataset.__getitem__
    dataset.__getitem__ = lambda self, index: (seed(0), load(self, index))[1]


def seed_weights(model):
    """Leave no batch norm at its defaults, so that a wrong mode or a lost buffer would show."""
    for module in model.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm) and module.track_running_stats:
            module.running_mean.normal_(0, 0.1)
            module.running_var.uniform_(0.5, 1.5)


def main(checkout, folder, *configs):
    pretend()
    os.chdir(checkout)
    sys.path[0] = str(checkout / "opengait")
    import utils
    from data.dataset import DataSet
    from modeling import models

    utils.get_msg_mgr().logger = MagicMock()
    seed_each_walk(DataSet, utils.init_seeds)
    for config in configs:
        pickles = folder / config.stem if (folder / config.stem).exists() else folder / "pickles"
        subjects = sorted(path.name for path in pickles.iterdir())
        (folder / "split.json").write_text(json.dumps({"TRAIN_SET": [], "TEST_SET": subjects}))
        utils.init_seeds(0)
        settings = utils.config_loader(config)
        settings["data_cfg"] |= {
            "dataset_root": pickles,
            "data_in_use": None,
            "dataset_partition": folder / "split.json",
            "num_workers": 0,
        }
        settings["evaluator_cfg"] |= {"restore_hint": 0, "enable_float16": False}
        settings["evaluator_cfg"]["sampler"]["batch_size"] = 1
        model = getattr(models, settings["model_cfg"]["model"])(settings, False)
        seed_weights(model)
        model.optimizer = model.get_optimizer(settings["optimizer_cfg"])
        model.scheduler = model.get_scheduler(settings["scheduler_cfg"])
        model.save_path, model.engine_cfg["save_name"] = folder, config.stem
        model.save_ckpt(1)
        with torch.no_grad():
            np.save(folder / f"{config.stem}.npy", model.inference(0)["embeddings"])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
