"""Building an object from its class's name and plain arguments, with every argument checked."""

import importlib
import inspect
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from torch import nn

from polrr.utils.errors import UserError, require

# The classes that these packages export are the only ones that a stored name may pick by itself.
TRUSTED_PACKAGES = (
    *("polrr.models", "polrr.losses", "polrr.data"),
    *("torch.optim", "torch.optim.lr_scheduler"),
)
ACCEPTED_TYPES: dict[Any, tuple[type, ...]] = {
    int: (int,),
    float: (int, float),
    bool: (bool,),
    str: (str,),
}


def is_trusted(name: str) -> bool:
    package, _, attribute = name.rpartition(".")
    return package in TRUSTED_PACKAGES and attribute in importlib.import_module(package).__all__


def outside_classes(settings: Any) -> set[str]:
    """Every `_target_` in a config that polrr imports only if the user names it too."""
    if not isinstance(settings, dict):
        return set()
    name = settings.get("_target_")
    own = {str(name)} if name and not is_trusted(str(name)) else set()
    return own.union(*map(outside_classes, settings.values()))


def _public_name(name: str, cls: type) -> str:
    """`polrr.models.X` for `polrr.models.some.file.X`, so that a file is free to move."""
    package, attribute = ".".join(name.split(".")[:2]), cls.__name__
    short = f"{package}.{attribute}"
    exported = is_trusted(short) and getattr(importlib.import_module(package), attribute) is cls
    return short if exported else name


def import_class(name: str, key: str, base: type = nn.Module) -> type:
    package, _, attribute = name.rpartition(".")
    try:
        found = getattr(importlib.import_module(package), attribute, None) if package else None
    except ModuleNotFoundError as error:
        raise UserError(
            f"{key}={name}: {error}. Run from the folder that holds it, or install it."
        ) from error
    if not (isinstance(found, type) and issubclass(found, base)):
        kind = "class" if base is object else f"subclass of torch's {base.__name__}"
        raise UserError(f"{key}={name}: expected the dotted name of a {kind}.")
    return found


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(type(each) in ACCEPTED_TYPES for each in value)
    return value is None or type(value) in ACCEPTED_TYPES


@dataclass
class Spec:
    """A class and its arguments, checked but not yet built."""

    name: str
    cls: type
    arguments: dict[str, Any]

    @classmethod
    def parse(
        cls,
        key: str,
        settings: Mapping[str, Any],
        known: type | None = None,
        *,
        base: type = nn.Module,
        supplied: Collection[str] = ("vgg",),
    ) -> Spec:
        """From the mapping at `key` in a config: `_target_`, and the arguments beside it.

        `supplied` names the arguments that `build` will be offered.
        """
        arguments = dict(settings)
        name = arguments.pop("_target_", None)
        require(isinstance(name, str), f"{key}._target_", name, "the dotted name of a class")
        found = known or import_class(name, f"{key}._target_", base)
        spec = cls(_public_name(name, found), found, arguments)
        spec._check_arguments(key, supplied)
        return spec

    @property
    def needs_vgg(self) -> bool:
        """A class that needs it only with some arguments says which, in a static `uses_vgg`."""
        uses_vgg = getattr(self.cls, "uses_vgg", lambda **_: True)
        return self.takes("vgg") and uses_vgg(**self.settings())

    def takes(self, argument: str) -> bool:
        return argument in inspect.signature(self.cls).parameters

    def settings(self) -> dict[str, Any]:
        """With the class's plain defaults spelled out, so that they outlive a change to it."""
        parameters = inspect.signature(self.cls).parameters.values()
        defaults = {each.name: each.default for each in parameters if _is_plain(each.default)}
        defaults = {key: list(x) if isinstance(x, tuple) else x for key, x in defaults.items()}
        defaults.pop("vgg", None)
        return {"_target_": self.name, **defaults, **self.arguments}

    def build(self, **offered: Any) -> Any:
        """The class gets those of `offered` that it has a parameter for and no setting."""
        return self.cls(**self._with(offered))

    def _with(self, offered: Mapping[str, Any]) -> dict[str, Any]:
        return {name: x for name, x in offered.items() if self.takes(name)} | self.arguments

    def _check_arguments(self, key: str, supplied: Collection[str]) -> None:
        signature = inspect.signature(self.cls)
        if inspect.getattr_static(self.cls, "__init__") is nn.Module.__init__:
            signature = inspect.Signature()
        try:
            signature.bind(**self._with(dict.fromkeys(supplied)))
        except TypeError as error:
            takes = ", ".join(name for name in signature.parameters if name not in supplied)
            raise UserError(f"{key}: {error}. {self.name} takes: {takes or 'nothing'}.") from error
        for name, parameter in signature.parameters.items():
            if name in self.arguments and parameter.annotation in ACCEPTED_TYPES:
                value, expected = self.arguments[name], parameter.annotation
                fits = type(value) in ACCEPTED_TYPES[expected]
                require(fits, f"{key}.{name}", value, f"a value of type {expected.__name__}")
