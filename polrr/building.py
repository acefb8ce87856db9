"""Building a model or a loss from its name and plain arguments, with every argument checked."""

import importlib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import nn

from polrr.errors import UserError, require

# The classes that these packages export are the only ones that a stored name may pick by itself.
OWN_PACKAGES = ("polrr.models", "polrr.losses")
ACCEPTED_TYPES: dict[Any, tuple[type, ...]] = {
    int: (int,),
    float: (int, float),
    bool: (bool,),
    str: (str,),
}


def is_own_class(name: str) -> bool:
    package, _, attribute = name.rpartition(".")
    return package in OWN_PACKAGES and attribute in importlib.import_module(package).__all__


def import_class(name: str, key: str) -> type[nn.Module]:
    package, _, attribute = name.rpartition(".")
    try:
        found = getattr(importlib.import_module(package), attribute, None) if package else None
    except ModuleNotFoundError as error:
        raise UserError(
            f"{key}={name}: {error}. Run from the folder that holds it, or install it."
        ) from error
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise UserError(f"{key}={name}: expected the dotted name of a torch.nn.Module class.")
    return found


@dataclass
class Blueprint:
    """A class and its arguments, checked but not yet built."""

    name: str
    cls: type[nn.Module]
    arguments: dict[str, Any]

    @classmethod
    def parse(
        cls, key: str, settings: Mapping[str, Any], known: type[nn.Module] | None = None
    ) -> "Blueprint":
        """From the mapping at `key` in a config: `_target_`, and the arguments beside it."""
        arguments = dict(settings)
        name = arguments.pop("_target_", None)
        require(isinstance(name, str), f"{key}._target_", name, "the dotted name of a class")
        blueprint = cls(name, known or import_class(name, f"{key}._target_"), arguments)
        blueprint._check_arguments(key)
        return blueprint

    @property
    def needs_vgg(self) -> bool:
        return "vgg" in inspect.signature(self.cls).parameters

    def settings(self) -> dict[str, Any]:
        return {"_target_": self.name, **self.arguments}

    def build(self, vgg: nn.Module | None = None) -> nn.Module:
        return self.cls(**self._with_vgg(vgg))

    def _with_vgg(self, vgg: nn.Module | None) -> dict[str, Any]:
        return {**self.arguments, "vgg": vgg} if self.needs_vgg else self.arguments

    def _check_arguments(self, key: str) -> None:
        signature = inspect.signature(self.cls)
        if self.cls.__init__ is nn.Module.__init__:
            signature = inspect.Signature()
        try:
            signature.bind(**self._with_vgg(None))
        except TypeError as error:
            takes = ", ".join(name for name in signature.parameters if name != "vgg")
            raise UserError(f"{key}: {error}. {self.name} takes: {takes or 'nothing'}.") from error
        for name, parameter in signature.parameters.items():
            if name in self.arguments and parameter.annotation in ACCEPTED_TYPES:
                value, expected = self.arguments[name], parameter.annotation
                fits = type(value) in ACCEPTED_TYPES[expected]
                require(fits, f"{key}.{name}", value, f"a value of type {expected.__name__}")
