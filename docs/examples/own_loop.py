"""Train a network in your own loop, validate each epoch, and submit the best checkpoint.

python own_loop.py
"""

import numpy as np
import torch
from torch import nn

import gaitbench

VALIDATION = "walkers/per-view-validation"


class Projection(gaitbench.Recognizer):
    metric = "cosine"
    trained_on = (VALIDATION,)

    def __init__(self, weights=None):
        self.network = nn.Sequential(nn.Flatten(), nn.BatchNorm1d(64 * 44), nn.Linear(64 * 44, 64))
        if weights:
            self.network.load_state_dict(torch.load(weights, weights_only=True))

    def embed_batch(self, walks):
        return self.network(torch.from_numpy(np.stack([walk.gei for walk in walks])))


if __name__ == "__main__":
    torch.manual_seed(0)
    train, model, best = gaitbench.training_walks(VALIDATION), Projection(), 0.0
    images = torch.from_numpy(np.stack([walk.gei for walk in train]))
    targets = torch.from_numpy(train.targets)
    classifier = nn.Sequential(model.network, nn.Linear(64, len(train.classes)))
    optimiser = torch.optim.Adam(classifier.parameters(), 1e-3)
    for epoch in range(8):
        for batch in torch.randperm(len(train)).tensor_split(len(train) // 32):
            optimiser.zero_grad()
            nn.functional.cross_entropy(classifier(images[batch]), targets[batch]).backward()
            optimiser.step()
        score = gaitbench.evaluate(model, VALIDATION).loc["rank1/mean", "value"]
        print(f"Epoch {epoch}: {score:.1%}")
        if score > best:
            best = score
            torch.save(model.network.state_dict(), "best.pt")
    scores = gaitbench.submit(__file__, "walkers/per-view", parameters={"weights": "best.pt"})
    print(scores.set_index("metric").loc["rank1/mean", ["value", "low", "high"]])
