"""Classification: naming the subject, view or condition of a walk or a frame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ....harness.arrays import Floats, Ints
from ....harness.data.walk_names import walk_names
from ....harness.execution.messages import Outputs, Request, Training, read_together
from ....harness.metrics.classification import precision_recall
from ....harness.metrics.classification.nearest_class import class_scores
from ....harness.metrics.classification.predictions import Predictions, ScoresOf
from ....harness.metrics.distances.distance import Distance
from ....harness.metrics.identification.precomputed import PrecomputedSpace
from ....harness.metrics.scorecard import Chart, Matrix, Scorecard, cells, metric_name
from ....harness.plurals import counted
from ....harness.results.misses import Miss, Panel, as_outcome
from ...dataset_view import DatasetView
from ...selection import Selection, select
from ...split import InapplicableError, Split
from ..kind import encode_labels
from ..misses import MOST_MISSES, PROBE, WalkPanels, worst_probes
from .samples import Samples, draw_frames
from .walk_kind import WalkKind

MOST_CLASSES_DRAWN = 200
MOST_CURVES = 14
_COLUMNS = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "specificity": "specificity",
    "false-discovery-rate": "FDR",
    "false-negative-rate": "FNR",
    "one-vs-rest-accuracy": "one-vs-rest",
}


class Classification(WalkKind):
    """Predicts a label, with a classifier or with a recognizer's nearest training sample.

    Attributes:
        label: The column that holds the classes.
        each: Whether a sample is a walk or a frame.
        frames_per_class: The most frames that are drawn of each class, on each side.
        frame_split: The share of frames that are drawn for training, whatever their walk.
        unknown: A part of `train`. The model is trained again on it alone, and scored again.
    """

    roles: ClassVar[tuple[str, ...]] = ("classifier", "recognizer")

    label: str
    each: Literal["walk", "frame"] = "walk"
    frames_per_class: int = Field(default=2500, ge=1)
    frame_split: float | None = Field(default=None, gt=0, lt=1)
    unknown: Selection | None = None

    @model_validator(mode="after")
    def _check_sides(self) -> Self:
        if self.train is None:
            raise ValueError("add `train`")
        if self.frame_split and self.each != "frame":
            raise ValueError('`frame_split` needs each = "frame"')
        if self.unknown and self.each != "walk":
            raise ValueError('`unknown` needs each = "walk"')
        return self

    @property
    def closed_set(self) -> bool:
        return self.label == "subject"

    @property
    def reads_frames(self) -> bool:
        return self.each == "frame"

    def columns(self) -> set[str]:
        return {self.label}

    def check(self, walks: pd.DataFrame, split: Split) -> None:
        if not len(split.probes):
            raise InapplicableError("this data has none of its test walks")
        trainings, test = self._samples(walks, split)
        if any(walks[self.label].iloc[samples.rows].nunique() < 2 for samples in trainings):
            raise InapplicableError(f"this data has fewer than two {self.label}s to train on")
        if not len(test.rows):
            raise InapplicableError("this data leaves no frames to test on")

    def training(self, data: DatasetView, split: Split, role: str, height: int) -> Training | None:
        walks = data.table("walk")
        samples = self._samples(walks, split)[0][0]
        return self._training(data.name, walks, samples) if role in self.roles else None

    def plan(
        self, dataset: str, walks: pd.DataFrame, split: Split, role: str, training: Training | None
    ) -> list[Request]:
        trainings, test = self._samples(walks, split)
        requests = []
        for samples in trainings:
            own = training and not training.borrowed and samples is not trainings[0]
            fit = self._training(dataset, walks, samples) if own else training
            # A recognizer is given the training samples too, as its nearest neighbours.
            for asked in [test, samples] if role == "recognizer" else [test]:
                requests.append(Request(role, fit, dataset, asked.rows, frames=asked.frames))
        return requests

    def score(self, walks: pd.DataFrame, split: Split, outputs: Sequence[Outputs]) -> Scorecard:
        trainings, test = self._samples(walks, split)
        rows = test.each_row()
        subjects, names = encode_labels(walks["subject"].iloc[rows])
        card = Scorecard(names)
        classes = encode_labels(walks[self.label].iloc[np.union1d(trainings[0].rows, test.rows)])[1]
        truth = encode_labels(walks[self.label].iloc[rows], classes)[0]
        sets: dict[str, Ints] = {
            p.name: np.flatnonzero(np.isin(rows, p.probes)) for p in split.pairings
        }
        for name in [name for name, members in sets.items() if not len(members)]:
            card.notes.append(f"There is no accuracy/{name}: this data has no such walks.")
            del sets[name]

        drawn = {name: _drawn_classes(truth[members]) for name, members in sets.items()}
        kept, each = np.unique(np.concatenate(list(drawn.values()))), len(outputs) // len(trainings)
        tested = [
            Predictions(
                self._scores(walks, samples, classes, answers), truth, classes, subjects, kept
            )
            for index, samples in enumerate(trainings)
            for answers in [outputs[index * each : (index + 1) * each]]
        ]
        if untrained := tested[0].untrained:
            card.notes.append(
                f"{untrained:,} test samples are of a {self.label} with no training walk, "
                "and count as wrong."
            )
        correct, chance = tested[0].correct, tested[0].at_random
        card.headline = self.add_set_rates(card, "accuracy", correct, subjects, sets, chance)
        card.trials = {name: tested[0][members] for name, members in sets.items()}
        self._add_class_metrics(card, tested[0], sets)
        card.charts.append(_curves(tested[0], sets, drawn))
        if self.unknown:
            self._add_gaps(card, tested[1], sets)
        card.outcomes = _outcomes(tested[0], sets, test.names(walk_names(walks.iloc[test.rows])))
        card.outcomes |= as_outcome(list(self._misses(walks, trainings[0], test, tested[0], sets)))
        return card

    def _misses(
        self,
        walks: pd.DataFrame,
        trained: Samples,
        test: Samples,
        tested: Predictions,
        sets: dict[str, Ints],
    ) -> Iterator[Miss]:
        """Yield wrong samples, each beside training walks of its class and of the one chosen."""
        walk_panels, credit, rows = WalkPanels(walks), tested.correct, test.each_row()
        classes, truths, rivals = list(tested.classes), tested.truth, tested.rivals
        frames = None if test.frames is None else np.concatenate(test.frames).tolist()
        train_codes = encode_labels(walks[self.label].iloc[trained.rows], classes)[0]
        labels = np.stack(
            [encode_labels(walks[c])[0] for c in ("view", "condition", "subject")], axis=1
        )

        def example(role: str, code: int, like: int) -> list[Panel]:
            held = trained.rows[train_codes == code]
            alike = np.argsort(-(labels[held] == labels[like]).sum(axis=1), kind="stable")
            role = f"{role} {self.label}: {classes[code]}"
            return [walk_panels.panel(role, row) for row in held[alike[:1]]]

        for name, members in sets.items():
            for place in members[worst_probes(credit[members], MOST_MISSES // len(sets))]:
                row, truth, chosen = rows[place], truths[place], rivals[place]
                probe = walk_panels.panel(PROBE, row)
                if frames is not None:
                    probe = replace(
                        probe, name=f"{probe.name}#{frames[place]}", frame=frames[place]
                    )
                panels = [probe, *example("True", truth, row), *example("Chosen", chosen, row)]
                note = "Beside it are examples from training."
                yield Miss(probe.name, name, float(credit[place]), panels, note)

    def _samples(self, walks: pd.DataFrame, split: Split) -> tuple[list[Samples], Samples]:
        """Return the training samples (two sets, with `unknown`) and the test samples."""
        if self.each == "frame":
            classes = encode_labels(walks[self.label])[0]
            sides = (split.train, split.probes)
            lengths = walks["frames"].to_numpy()
            train, test = draw_frames(
                sides, lengths, classes, self.frame_split, self.frames_per_class
            )
            return [train], test
        trainings = [Samples(split.train)]
        if self.unknown:
            trainings.append(Samples(split.train[select(walks, self.unknown)[split.train]]))
        return trainings, Samples(split.probes)

    def _training(self, dataset: str, walks: pd.DataFrame, samples: Samples) -> Training:
        targets, classes = encode_labels(walks[self.label].iloc[samples.rows])
        return Training(dataset, samples.rows, targets, classes, samples.frames)

    def _scores(
        self, walks: pd.DataFrame, trained: Samples, classes: list[str], outputs: Sequence[Outputs]
    ) -> ScoresOf:
        """Return the source of the scores. A class that wasn't trained on has minus infinity."""
        targets = encode_labels(walks[self.label].iloc[trained.each_row()], classes)[0]
        first, known = outputs[0], np.unique(targets)
        if len(outputs) == 1:

            def classified(span: slice) -> Floats:
                given = first.stored[first.positions[span]]
                scores = np.full((len(given), len(classes)), -np.inf)
                scores[:, known] = given
                return scores

            return classified
        embeddings = read_together(outputs)
        probes, references = np.split(np.arange(len(embeddings)), [len(first.positions)])
        sides = (references, targets, len(classes))
        if first.distances:  # Re-ranking needs all the probes at once.
            whole = PrecomputedSpace(embeddings, first.distances).class_scores(probes, *sides)
            return lambda span: whole[span]
        distance = Distance(embeddings, first.metric)
        return lambda span: class_scores(distance, probes[span], *sides)

    def _add_class_metrics(
        self, card: Scorecard, tested: Predictions, sets: dict[str, Ints]
    ) -> None:
        for name, members in sets.items():
            shares, truth = tested.votes[members], tested.truth[members]
            macro = precision_recall.macro_estimates(shares, truth, tested.subjects[members])
            for metric, scale in precision_recall.MACRO_SCALES.items():
                card.add(metric_name(metric, name), macro[metric], scale)
            if len(tested.classes) <= MOST_CLASSES_DRAWN:
                counts = precision_recall.confusion(shares, truth)
                card.matrices.append(self._confusion(name, counts, list(tested.classes)))
        rows = {name or "all": [metric_name(m, name) for m in _COLUMNS] for name in sets}
        card.add_table(f"Naming the {self.label} of a {self.each}", list(_COLUMNS.values()), rows)

    def _confusion(self, name: str, counts: Floats, classes: list[str]) -> Matrix:
        with np.errstate(invalid="ignore"):
            rates = cells(counts / counts.sum(axis=1, keepdims=True))
        labels = f"true {self.label}", f"predicted {self.label}"
        title = f"Confusion, {name}" if name else "Confusion"
        return Matrix(metric_name("confusion", name), title, *labels, classes, classes, rates)

    def _add_gaps(self, card: Scorecard, unknown: Predictions, sets: dict[str, Ints]) -> None:
        rows, credit = {}, unknown.correct
        scored = unknown.subjects, sets, unknown.at_random
        for name in self.add_set_rates(card, "accuracy-unknown", credit, *scored):
            known, gap = (name.replace("accuracy-unknown", m, 1) for m in ("accuracy", "gap"))
            card.add_loss(gap, known, name)
            rows[name.partition("/")[2] or "all"] = [known, name, gap]
        title = "Accuracy on the same test walks, with and without the covariates in training"
        card.add_table(title, ["known", "unknown", "gap"], rows)


class LogitScoring(Classification):
    """Classification from scores that were made elsewhere, which need no training walks.

    There is a score for each class of the walks that are given, in natural order.
    """

    def check(self, walks: pd.DataFrame, split: Split) -> None:
        if not len(split.probes):
            raise InapplicableError("this data has none of its test walks")

    def _scores(
        self, walks: pd.DataFrame, trained: Samples, classes: list[str], outputs: Sequence[Outputs]
    ) -> ScoresOf:
        given, positions = outputs[0].stored, outputs[0].positions
        if given.shape[1] != len(classes) or len(classes) < 2:
            raise InapplicableError(
                f"it has {given.shape[1]:,} scores a walk, but its walks are of "
                f"{counted(len(classes), self.label)}. Give walks of every class. If the shape is "
                "[walks, classes, parts], as in OpenGait, add --parts-last"
            )
        return lambda span: given[positions[span]]


def _drawn_classes(truth: Ints) -> Ints:
    """Return the classes that a set's curves show: all of them, or an even sample of many."""
    present = np.unique(truth)
    count = min(len(present), MOST_CLASSES_DRAWN)
    return present[np.arange(count) * len(present) // count]


def _curves(tested: Predictions, sets: dict[str, Ints], drawn: dict[str, Ints]) -> Chart:
    title, curves = "Precision and recall", dict[str, list[tuple[float, float]]]()
    for name, members in sets.items():
        truth = tested.truth[members]
        each = {
            tested.classes[code]: precision_recall.precision_at_recalls(
                tested.kept_scores[code][members], truth == code
            )
            for code in drawn[name].tolist()
        }
        if len(each) < len(np.unique(truth)):
            title = f"Precision and recall, for {MOST_CLASSES_DRAWN} of the classes"
        if len(sets) > 1 or len(each) > MOST_CURVES:
            each = {name or "mean of classes": np.mean(list(each.values()), axis=0)}
        curves |= {label: [(x, y) for x, y in curve.tolist()] for label, curve in each.items()}
    return Chart("precision-recall", title, "recall", "precision", curves)


def _outcomes(
    tested: Predictions, sets: dict[str, Ints], names: list[str]
) -> dict[str, NDArray[Any]]:
    members = np.concatenate(list(sets.values()))
    return {
        "probe": np.array(names)[members],
        "set": np.repeat(list(sets), [len(held) for held in sets.values()]),
        "credit": tested.correct[members],
        "truth": tested.truth[members].astype(np.int32),
        "predicted": tested.predicted[members].astype(np.int32),
        "classes": np.array(tested.classes),
    }
