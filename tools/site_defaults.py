"""Makes the reference show each default's value, where the source names a constant."""

import inspect
from typing import Any

import griffe


class DefaultValues(griffe.Extension):
    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        named = griffe.ExprName | griffe.ExprAttribute
        parameters = [each for each in func.parameters if isinstance(each.default, named)]
        if not parameters or not (func.is_public or func.name == "__init__"):
            return
        actual = inspect.signature(griffe.dynamic_import(func.path)).parameters
        for parameter in parameters:
            if isinstance(value := actual[parameter.name].default, str | int | float | tuple):
                parameter.default = repr(value)
