"""Makes mypy refuse `text * flag`, which hides a condition. Write `text if flag else ""`."""

from mypy.plugin import MethodContext, Plugin
from mypy.types import Instance, LiteralType, Type, get_proper_type

REPEATS = {f"builtins.{kind}.__{op}__" for kind in ("str", "bytes", "list", "tuple") for op in ("mul", "imul")}


def _refuse_bool(call: MethodContext) -> Type:
    times = get_proper_type(call.arg_types[0][0])
    times = times.fallback if isinstance(times, LiteralType) else times
    if isinstance(times, Instance) and times.type.fullname == "builtins.bool":
        call.api.fail("A sequence is multiplied by a bool: write `x if condition else ...`", call.context)
    return call.default_return_type


class NoRepeatByBool(Plugin):
    def get_method_hook(self, fullname: str):
        return _refuse_bool if fullname in REPEATS else None


def plugin(version: str) -> type[Plugin]:
    return NoRepeatByBool
