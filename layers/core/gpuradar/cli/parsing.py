"""Reads a command line of text and flags without pydantic, which typer would import even for an absent option."""

from typing import Any, get_type_hints

from typer.core import TyperCommand

_NEED_NO_CONVERSION = (bool, bool | None, str | None, list[str] | None)


class TextCommand(TyperCommand):
    """A command that leaves its arguments to typer only if one has to be converted, checked or refused."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parsed, extra, _ = self.make_parser(ctx).parse_args(list(args))
        given = {name: value for name, value in parsed.items() if value is not None}
        types = get_type_hints(self.callback)
        if (
            extra
            or not "".join(args).isprintable()  # such as bytes that are not UTF-8
            or any(types.get(name) not in _NEED_NO_CONVERSION for name in given)
            or any(param.required or param.callback or param.envvar for param in self.params)
        ):
            return super().parse_args(ctx, args)
        ctx.params = given  # typer fills in the defaults
        return []
