"""Every public name and every command explains each of its parameters, and shows an example."""

import ast
import doctest
import inspect
import re
import shlex
import textwrap
from importlib import import_module
from pkgutil import resolve_name

import pytest
from typer.main import get_command

import gaitbench
from gaitbench.cli import app

MODULES = ["gaitbench", "gaitbench.metrics", "gaitbench.extend", "gaitbench.distributed"]
NAMES = [f"{module}.{name}" for module in MODULES for name in import_module(module).__all__]
GIVEN = (gaitbench.Walk, gaitbench.TrainingWalk)
"""gaitbench makes these and gives them to a model, so their arguments need no description."""


def commands(group, words=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name)), command


COMMANDS = dict(commands(get_command(app)))


def sections(thing):
    """Return the text under each heading of a Google-style docstring."""
    parts = re.split(r"^([A-Z][a-z]+):\n", inspect.cleandoc(thing.__doc__ or ""), flags=re.M)
    return {"Summary": parts[0]} | dict(zip(parts[1::2], parts[2::2], strict=True))


def parameters(thing):
    """Return the names that a caller can give. A class without its own `__init__` has none."""
    if inspect.isclass(thing) and ("__init__" not in vars(thing) or thing in GIVEN):
        return []
    return [name for name in inspect.signature(thing).parameters if not name.startswith("_")]


def example_code(text):
    if examples := doctest.DocTestParser().get_examples(text):
        return "".join(example.source for example in examples)
    fenced = re.search(r"```python\n(.*?)```", textwrap.dedent(text), re.S)
    return fenced[1] if fenced else ""


def faults(thing):
    """Yield what a function's or a class's docstring lacks."""
    found = sections(thing)
    if not found["Summary"].strip():
        yield "no summary"
    listed = found.get("Args", "") + found.get("Attributes", "")
    described = re.findall(r"^    \**(\w+)(?: \(.*?\))?: \S", listed, re.M)
    yield from (f"{name} is not described" for name in parameters(thing) if name not in described)
    if not inspect.isclass(thing):
        yield from (
            f"{name} is no parameter" for name in described if name not in parameters(thing)
        )
        returns = inspect.signature(thing).return_annotation not in (None, "None")
        if returns and not found.keys() & {"Returns", "Yields"}:
            yield "no Returns"
    if not (code := example_code(found.get("Example", ""))):
        yield "no Example"
    yield from wrong_calls(code)


def wrong_calls(code):
    """Yield the calls of `gaitbench.NAME` in some code whose arguments would be refused."""
    for call in ast.walk(ast.parse(code)):
        if isinstance(call, ast.Call) and re.fullmatch(r"gaitbench\.\w+", ast.unparse(call.func)):
            try:
                signature = inspect.signature(getattr(gaitbench, call.func.attr))
                signature.bind(*call.args, **{keyword.arg: None for keyword in call.keywords})
            except (AttributeError, TypeError) as error:
                yield f"{ast.unparse(call)}: {error}"


def has_its_own_docstring(name):
    """A constant or a type alias has none."""
    return inspect.isclass(thing := resolve_name(name)) or inspect.isfunction(thing)


@pytest.mark.parametrize("name", list(filter(has_its_own_docstring, NAMES)))
def test_a_public_name_describes_its_parameters_and_shows_an_example(name):
    assert list(faults(resolve_name(name))) == []


def test_each_kind_of_fault_is_caught():
    def add(first, second) -> int:
        """Add two numbers.

        Args:
            first: A number.
            third: Another.
        """

    assert list(faults(add)) == [
        "second is not described",
        "third is no parameter",
        "no Returns",
        "no Example",
    ]
    assert len(list(wrong_calls("gaitbench.new(); gaitbench.gone(); gaitbench.new('a')"))) == 2


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_describes_its_options_and_shows_an_example_that_parses(name):
    command = COMMANDS[name]
    assert [option.name for option in command.params if not option.help] == []
    (example,) = re.findall(rf"\nExample:\n  gaitbench {name}\b(.*)", command.help)
    context = command.make_context(name, shlex.split(example))
    assert f"gaitbench {name}{example}\n" in command.get_help(context) + "\n"
