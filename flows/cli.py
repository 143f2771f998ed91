"""The command line, which Typer derives from the commands' signatures."""

import errno
import inspect
import io
import json
import logging
import math
import os
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import typer

from hyperqa.flows import api
from hyperqa.flows.commands.definition import COMMANDS, Command, WarehouseFolder, given, with_parameters
from hyperqa.flows.summaries.text import printable
from hyperqa.warehouse import UserError

ALARM, MISTAKE, INTERRUPTED = 1, 2, 130
# Such as a query that opens with a comment, which would be taken for a flag.
_DASHED_TEXT = re.compile(r"-[^=]*\s")

Json = Annotated[bool, typer.Option("--json", help="print one JSON document")]
_SHARED = [
    inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context),
    inspect.Parameter("as_json", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Json),
]


def _typed_as(kind: Any) -> Any:
    """The type that is read from the command line: a repeated flag for a list or dict, text for a union."""
    members = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    first, *others = (member for member in members if member is not NoneType)
    if any(get_origin(member) in (list, dict) for member in members):
        return list[str]
    return str if others else first


def _for_typer(parameter: inspect.Parameter) -> inspect.Parameter:
    kind, option = get_args(parameter.annotation)
    if parameter.kind is parameter.KEYWORD_ONLY:
        described = typer.Option(option.flag_of(parameter.name), help=option.help, metavar=option.metavar)
    else:
        described = typer.Argument(help=option.help, metavar=option.metavar or parameter.name.upper())
    return parameter.replace(annotation=Annotated[_typed_as(kind) | None, described])


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def _plain(value: Any) -> Any:
    """JSON has no NaN, dates or decimals."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def _carry_out(command: Command, arguments: dict[str, Any], as_json: bool) -> int:
    if command.show:  # a Prefect server keeps the logs, and the summary is printed below
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    try:
        with redirect_stdout(sys.stderr):
            result = command.function(**arguments)
        if command.show:
            print(json.dumps(_plain(result)) if as_json else printable(command.show(result)), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        print("hyperqa: interrupted. The last commit is whole.", file=sys.stderr)
        return INTERRUPTED
    return ALARM if command.alarm(result) else 0


def application(carry_out: Callable[[Command, dict[str, Any], bool], int] = _carry_out) -> typer.Typer:
    """`--warehouse` and `--json` may stand before the command's name, or after it."""
    app = typer.Typer(
        help="Answer questions from a knowledge base, with evidence.",
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )

    def add(name: str, command: Command) -> None:
        def called(context: typer.Context, as_json: bool, **options: Any) -> int:
            before = context.find_root().params
            arguments = {"warehouse": before["warehouse"]} | given(options)
            if "settings" in arguments:
                arguments["settings"] = dict(map(_setting, arguments["settings"]))
            return carry_out(command, arguments, as_json or before["as_json"])

        parameters = map(_for_typer, inspect.signature(command.function).parameters.values())
        about = inspect.getdoc(command.function) or ""
        register = app.command(name.replace("_", "-"), help=about, short_help=about.split(". ")[0].rstrip("."))
        register(with_parameters(called, [*parameters, *_SHARED]))

    warehouse = inspect.Parameter("warehouse", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=WarehouseFolder)
    app.callback()(with_parameters(lambda **_: None, [_for_typer(warehouse), *_SHARED]))
    for name in api.__all__:
        if name in COMMANDS:
            add(name, COMMANDS[name])
    return app


def main(argv: list[str] | None = None) -> int:
    log = logging.getLogger("hyperqa")
    log.handlers = [logging.StreamHandler()]
    log.propagate = False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal can show every name
    words = [f" {word}" if _DASHED_TEXT.match(word) else word for word in (sys.argv[1:] if argv is None else argv)]
    try:
        return application()(words, prog_name="hyperqa", standalone_mode=False, windows_expand_args=False)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        called = context.command_path if context else "hyperqa"
        message = f"{error.format_message().rstrip('.')}. See `{called} --help`."
    except UserError as error:
        message = str(error)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        message = f"{error}. The last commit is whole; make room, and run this again." if is_full else str(error)
    except MemoryError:
        message = "The machine ran out of memory. The last commit is whole."
    print(f"hyperqa: {printable(message)}", file=sys.stderr)
    return MISTAKE


if __name__ == "__main__":
    sys.exit(main())
