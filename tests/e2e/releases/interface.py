"""Prints the flags of the programs on PATH and the names of the Python package, a fact a line.

A later release may add lines, but must keep all of these.
"""

import enum
import inspect
import re
import subprocess
import typing

import fovea
import fovea.ray

SPECIAL_METHODS = re.compile(r"__(init|call|len|getitem|a?enter|a?exit)__")


def flags(*command):
    text = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True).stdout
    for names, value in re.findall(r"^  (-\S+)( \S)?", text, re.MULTILINE):
        for name in names.split(","):
            yield f"{' '.join(command)} {name}{' VALUE' if value else ''}"
    for name in re.findall(r"^  ([a-z]+)  ", text.partition("Subcommands:")[2], re.MULTILINE):
        yield from flags(*command, name)


def parameters(name, function):
    required = []
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        default = "" if each.default is each.empty else f"={each.default!r}"
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name}({'*' if each.kind is each.VAR_POSITIONAL else '**'})"
        elif each.name != "self":
            position = "" if each.kind is each.KEYWORD_ONLY else f"{place}: "
            yield f"{name}({position}{each.name}{default})"
            required += [] if default else [each.name]
    verb = "await " if inspect.iscoroutinefunction(function) else ""
    yield f"{verb}{name}({', '.join(required)})"


def members(name, kind):
    for base in kind.__mro__:
        if base.__module__.startswith("fovea"):
            for member, value in (inspect.get_annotations(base) | vars(base)).items():
                if not member.startswith("_") or SPECIAL_METHODS.fullmatch(member):
                    yield from names(f"{name}.{member}", value)


def names(name, value):
    if inspect.isfunction(value):
        yield from parameters(name, value)
    elif isinstance(value, enum.Enum):
        yield f"{name} = {value.value}"
    elif typing.get_origin(value) is typing.Literal:
        yield from (f"{name} = {choice!r}" for choice in typing.get_args(value))
    else:
        yield name


def python_names():
    for module in (fovea, fovea.ray):
        for member in module.__all__:
            name, value = f"{module.__name__}.{member}", getattr(module, member)
            yield from names(name, value)
            if inspect.isclass(value):
                yield from members(name, value)


if __name__ == "__main__":
    print(*sorted({*flags("fovea"), *flags("fovea-server"), *python_names()}), sep="\n")
