"""What an autoscaler is asked for."""

from collections import Counter
from concurrent.futures import Future

from gaitbench.harness.execution.ray import demand
from gaitbench.harness.execution.ray.placement import Resources


def test_a_lasting_shortage_at_most_doubles_the_workers_and_is_withdrawn(monkeypatch):
    asked = []
    shown = demand.Demand(lambda size: asked.append(Future()) or asked[-1])

    def waiting(missing, running):
        shown.update(+Counter({Resources(1): missing}), running)
        return sum(not one.done() for one in asked)

    monkeypatch.setattr(demand, "PATIENCE_SECONDS", 1e6)
    assert [waiting(1, 0), waiting(600, 0), waiting(600, 10)] == [1, 4, 0]
    monkeypatch.setattr(demand, "PATIENCE_SECONDS", -1)
    assert [waiting(600, 10), waiting(3, 10), waiting(0, 10)] == [10, 3, 0]
