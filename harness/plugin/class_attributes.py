"""Putting descriptors into a model's class for a while, to see how its attributes are used."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_ABSENT = object()


@contextmanager
def replaced_attributes(cls: type, values: Mapping[str, object]) -> Iterator[None]:
    """Give a class some attributes in this block, and then restore its own."""
    before = {name: vars(cls).get(name, _ABSENT) for name in values}
    for name, value in values.items():
        setattr(cls, name, value)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is _ABSENT:
                delattr(cls, name)
            else:
                setattr(cls, name, value)
