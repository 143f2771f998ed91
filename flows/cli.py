"""The command line. Each command calls the function of its name in `api`."""

import argparse
import io
import json
import logging
import math
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any, NoReturn, get_args

from hyperqa.flows import api, summaries
from hyperqa.tasks import options
from hyperqa.warehouse import UserError

_CLUSTER = "a number of local Dask workers, or a scheduler's address"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")


def _setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def _build_arguments(add: Callable[..., Any]) -> None:
    add("source", nargs="?", metavar="SOURCE", help="a folder (default: the warehouse's last source, else the sample)")
    add(
        "--format",
        metavar="F",
        help="tables, kvqa, pathquestion, metaqa, fvqa, qavg or vrd (default: by the file names)",
    )
    add("--subset", metavar="NAME", help="such as PQ-2H, PQL-M or 3-hop")
    add("--hops", type=int, metavar="N", help="longest walk (default: the subset's depth, else 3)")
    add("--link", choices=get_args(options.Link), help="who is in the photos (default: annotated where people are)")
    add("--face-model", metavar="NAME|DIR", help="an InsightFace pack (default: buffalo_l)")
    add("--face-threshold", type=float, metavar="COSINE", help="default: calibrated on the gallery")
    add("--scenes", choices=get_args(options.Scenes), help="default: annotated where the source has graphs")
    add("--scene-model", metavar="RUN", help="a motifs run or checkpoint (default: the one in the package)")
    add("--detector", metavar="NAME|DIR", help="a Hugging Face model (default: facebook/detr-resnet-50)")
    add("--image-features", choices=get_args(options.Switch), help="default: auto, which is on for annotated photos")
    add("--images", metavar="DIR", help="the photos, if they are not in the source")
    add("--seeds", choices=get_args(options.Seeds), help="where walks start (default: linked)")
    add("--direction", choices=get_args(options.Direction), help="default: auto, which is both if the answers need it")
    add("--cluster", metavar="N|ADDRESS", help=_CLUSTER)
    add("--max-walks", type=int, metavar="N", help=f"listed per seed (default: up to {options.DEFAULT_MAX_WALKS})")


def _train_arguments(add: Callable[..., Any]) -> None:
    add("--model", metavar="NAME", help="hyperqa (default), ht, u-gn, f-gn, motifs or a comparison model")
    add("--preset", metavar="NAME", help="`paper` for the published settings")
    add("--split", choices=get_args(options.Split), help="default: the source's own, else grouped")
    add("--fold", type=int, metavar="N", help="which of the source's folds, or a salt for the other splits")
    add("--seed", type=int, metavar="N", help="for the weights and the order of examples; never changes the split")
    add("--epochs", type=int, metavar="N", help="default: by the number of questions")
    add("--wording", choices=get_args(options.Wording))
    add("--vectors", metavar="FILE", help="GloVe or word2vec text (default: WordLlama)")
    add("--set", dest="settings", action="append", type=_setting, metavar="NAME=VALUE", help="such as head=similarity")


def parser() -> argparse.ArgumentParser:
    common = _Parser(add_help=False, argument_default=argparse.SUPPRESS)
    common.add_argument("--warehouse", metavar="DIR", help="default: $HYPERQA_WAREHOUSE, else ./hyperqa-data")
    common.add_argument("--json", action="store_true", help="print one JSON document")
    root = _Parser(
        prog="hyperqa", description="Answer questions from a knowledge base, with evidence.", parents=[common]
    )
    commands = root.add_subparsers(metavar="COMMAND", required=True)

    def command(function: Callable[..., Any], show: Callable[[Any], str] | None) -> Callable[..., Any]:
        about = (function.__doc__ or "").split(". ")[0].rstrip(".")
        name = function.__name__.replace("_", "-")
        sub = commands.add_parser(
            name, help=about, description=about, parents=[common], argument_default=argparse.SUPPRESS
        )
        sub.set_defaults(function=function, show=show)
        if function in (api.evaluate, api.ask, api.predict):
            sub.add_argument(
                "--run", metavar="ID|PATH", help="a run, or a checkpoint's folder (default: the latest run)"
            )
        return sub.add_argument

    command(api.demo, summaries.demo)
    _build_arguments(command(api.build, summaries.build))
    _train_arguments(command(api.train, summaries.scores))
    command(api.evaluate, summaries.scores)
    add = command(api.ask, summaries.answers)
    add("question", metavar="QUESTION", help="square brackets around a name make it the link")
    add("--image", metavar="FILE", help="a photo, or the name of one in the warehouse")
    add(
        "--entity",
        dest="entities",
        action="append",
        metavar="NAME",
        help="the topic, or each person from left to right",
    )
    add("--choice", dest="choices", action="append", metavar="ANSWER", help="answer with one of these")
    add("--card", metavar="FILE", help="also write the answer as an HTML page")
    add = command(api.predict, summaries.predictions)
    add("questions_file", metavar="QUESTIONS_FILE")
    add("--out", metavar="FILE", help="also write the answers to a .csv, .tsv, .jsonl or .parquet file")
    command(api.sql, summaries.table)("query", metavar="QUERY")
    add = command(api.report, "Wrote {out}: {runs} runs, {answers:,} answers, {photos:,} photos".format_map)
    add("--out", metavar="FILE", help="default: hyperqa-report.html")
    add("--run", dest="runs", action="append", metavar="ID", help="whose answers to list (default: the latest three)")
    add = command(api.reproduce, summaries.reproduction)
    add("table", metavar="TABLE", help="1, 2, 3, 5, 6, 7 or 8 of Heo et al., or gn for Zhang et al.")
    add("source", metavar="SOURCE")
    add("--model", dest="models", action="append", metavar="NAME", help="only this model's rows")
    add("--repeats", type=int, metavar="N", help="folds or seeds per figure (default: 5)")
    add("--budget", type=float, metavar="SHARE", help="a reduced run, with this share of the repeats and of the epochs")
    add("--preset", metavar="NAME", help="`paper` for the published settings, where a model has them")
    add("--face-model", metavar="NAME|DIR", help="for table 7")
    add("--cluster", metavar="N|ADDRESS", help=_CLUSTER)
    add = command(api.re_evaluate, summaries.re_evaluation)
    add("--tolerance", type=float, help=f"exit 1 past this drop in accuracy (default: {options.DEFAULT_TOLERANCE})")
    add = command(api.serve, None)
    add("--port", type=int, metavar="N", help="default: 4200")
    add("--cron", help=f"when to re-evaluate, in UTC (default: {options.DEFAULT_CRON!r})")
    command(api.gc, summaries.collected)(
        "--now", action="store_true", help="also remove files that a reader may still hold"
    )
    return root


def _plain(value: Any) -> Any:
    """JSON has no NaN, dates or decimals."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) or type(value).__name__ == "Decimal":
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def main(argv: list[str] | None = None) -> int:
    log = logging.getLogger("hyperqa")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal can show every name
    try:
        arguments = vars(parser().parse_args(argv))
        function, show, as_json = arguments.pop("function"), arguments.pop("show"), arguments.pop("json", False)
        if "settings" in arguments:
            arguments["settings"] = dict(arguments["settings"])
        if show and os.environ.get("PREFECT_API_URL"):  # the server keeps the logs, and the summary is printed below
            os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
        with redirect_stdout(sys.stderr):
            result = function(**arguments)
        if show:
            print(json.dumps(_plain(result)) if as_json else summaries.printable(show(result)), flush=True)
        return 1 if isinstance(result, dict) and result.get("dropped") else 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (UserError, OSError) as error:
        print(f"hyperqa: {summaries.printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("hyperqa: interrupted. The last commit is whole.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
