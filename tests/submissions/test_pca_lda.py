import numpy as np
import pytest

from gaitbench import GaitbenchError, TrainingWalk
from gaitbench.submissions.pca_lda import PcaLda
from tests.driving import submit
from tests.submissions.fake_training import FakeTrainingSet, figure, figures


def test_lda_finds_a_faint_class_under_strong_noise_where_pca_does_not(tmp_path):
    rng, targets = np.random.default_rng(0), np.arange(60) % 2
    pixels = np.uint8([rng.integers(256, size=60), 100 * targets + rng.integers(5, size=60)]).T
    pairs = zip(pixels, targets, strict=True)
    walks = [TrainingWalk(own[None, None], target, np.ones(1, bool)) for own, target in pairs]

    def correlation(**parameters):
        model = PcaLda(**parameters)
        model.fit(FakeTrainingSet(walks, tmp_path))
        return abs(np.corrcoef(model.embed_batch(walks)[:, 0], targets)[0, 1])

    assert correlation() > 0.99 > 0.6 > correlation(lda=False)


def test_frames_that_are_not_for_training_change_nothing(tmp_path):
    embeddings = []
    for hidden in (0, 255):
        train, model = figures(tmp_path, each=4), PcaLda(components=2)
        for walk in train:
            walk.train_frames[0], walk.pixels[0] = False, hidden
        model.fit(train)
        embeddings.append(model.embed_batch([figure(1, seed=9)]))
    assert embeddings[0] == pytest.approx(embeddings[1], rel=1e-3)


def test_one_walk_of_each_class_is_refused_with_a_way_on(tmp_path):
    with pytest.raises(GaitbenchError, match=r"2 training walks of 2 classes.*lda=False"):
        PcaLda().fit(figures(tmp_path, each=1))


@pytest.mark.usefixtures("walkers")
def test_it_beats_the_plain_energy_image_across_views():
    ours, plain = (submit(name).loc["rank1/mean", "value"] for name in ("pca-lda", "gei"))
    assert ours > plain
