"""What a newcomer sees, before there is any result."""

from .blocks import Code, View
from .markup import join, tag


def welcome() -> View:
    yield join(
        tag("h1", "No results yet"),
        tag("p.lede", "Score a first model. With no data added, it runs on the built-in walkers."),
    )
    yield Code("gaitbench submit gei")
    yield tag("p", "Or fill the boards with all the quick baselines:")
    yield Code("gaitbench run baselines")
    yield tag("p", "Then add a data set, and start a model of your own:")
    yield Code("gaitbench data add PATH\ngaitbench new my_model.py")
    yield tag("p.aside", "Results appear here as they are scored.")
