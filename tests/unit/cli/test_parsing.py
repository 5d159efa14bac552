from pathlib import Path
from typing import Annotated

import pytest
import typer
from typer.core import TyperCommand
from typer.testing import CliRunner

from gpuradar.cli.parsing import TextCommand


def show(
    words: Annotated[list[str] | None, typer.Argument()] = None,
    names: Annotated[list[str] | None, typer.Option("--name", "-n")] = None,
    text: str | None = None,
    spot: Annotated[bool | None, typer.Option("--spot/--on-demand")] = None,
    flag: bool = False,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    output: Path = Path("report"),
):
    print(ascii((words, names, text, spot, flag, limit, output)))


@pytest.mark.parametrize(
    "line",
    [
        "",
        "a b --flag -- --c",
        "-n a -nb --name=c --text 1 --text 2",
        "--text= --spot --on-demand",
        "--limit 3 --output here",
        "--limit 0",
        "--text",
        "--txet 1",
        "--text \udcff",
        "a --help",
    ],
)
def test_a_command_line_means_what_it_does_to_typer(line):
    def outcome(kind):
        app = typer.Typer()
        app.command(cls=kind)(show)
        result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
        return result.exit_code, result.output

    assert outcome(TextCommand) == outcome(TyperCommand)
