"""A warehouse's latest commit and model, for a server that answers many callers at once."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from hyperqa.tasks.asking.answering import Answerer, Question, Result
from hyperqa.tasks.asking.browsing import Shelf
from hyperqa.warehouse import UserError, Warehouse
from hyperqa.warehouse.columns import RUN_TABLES, TAUGHT_TABLES
from hyperqa.warehouse.manifest import Manifest

Value = TypeVar("Value")
Reply = Result | UserError
_NOT_ANSWERED_FROM = (*RUN_TABLES, *TAUGHT_TABLES)


class NoModel(UserError):
    """The warehouse has no run that can answer."""


def _data(manifest: Manifest) -> object:
    """All that a loaded model and a shelf depend on."""
    tables = {table: files for table, files in manifest.tables.items() if table not in _NOT_ANSWERED_FROM}
    return tables, manifest.build, manifest.forgotten


class Live:
    """One thread owns the model. Questions that arrive while it works are answered together, from one commit."""

    def __init__(self, store: Warehouse, run: str | None) -> None:
        self.store, self._run = store, run
        self._worker = ThreadPoolExecutor(1, "answering")
        self._lock = threading.Lock()
        self._waiting: list[tuple[list[Question], Future[list[Reply]]]] = []
        self._seen: tuple[object, Manifest] | None = None
        self._shelf: Shelf | None = None
        self._model: Answerer | None = None
        self._model_is_of: Manifest | None = None

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def manifest(self) -> Manifest:
        """The latest commit: the same object, until there is another."""
        stamp, seen = self.store.stamp(), self._seen
        if seen is None or seen[0] != stamp:
            seen = self._seen = stamp, self.store.manifest()
        return seen[1]

    def run_id(self) -> str | None:
        if self._run:
            return self.store.checkpoint_folder(self._run).name
        return next(reversed(self.manifest().runs), None)

    def shelf(self) -> Shelf:
        """For any thread."""
        manifest, shelf = self.manifest(), self._shelf
        if shelf is None or _data(shelf.manifest) != _data(manifest):
            shelf = self._shelf = Shelf(self.store, manifest)
        return shelf

    def _answerer(self, manifest: Manifest) -> Answerer:
        model, before = self._model, self._model_is_of
        if model and before is manifest:
            return model
        if model and before and _data(before) == _data(manifest) and (self._run or before.runs == manifest.runs):
            model.take_up_teachings(manifest)
        else:
            self._model = None  # so that two are never in memory
            try:
                model = self._model = Answerer(self.store, self._run, manifest)
            except UserError as error:
                raise NoModel(str(error)) from error
        self._model_is_of = manifest
        return model

    def _on_one_commit(self, work: Callable[[Answerer], Value]) -> Value:
        """Tables are read on first use, and `forget` or `gc --now` may have removed them since the commit was seen."""
        while True:
            manifest = self.manifest()
            try:
                return work(self._answerer(manifest))
            except (UserError, OSError):
                if self.manifest() is manifest:
                    raise

    def with_model(self, work: Callable[[Answerer], Value]) -> Future[Value]:
        return self._worker.submit(self._on_one_commit, work)

    def ask(self, questions: list[Question]) -> Future[list[Reply]]:
        future: Future[list[Reply]] = Future()
        with self._lock:
            self._waiting.append((questions, future))
        self._worker.submit(self._answer_the_waiting)
        return future

    def _answer_the_waiting(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, []
        if calls := [call for call in waiting if call[1].set_running_or_notify_cancel()]:
            self._answer(calls)

    def _answer(self, calls: list[tuple[list[Question], Future[Any]]]) -> None:
        questions = [question for some, _ in calls for question in some]
        try:
            replies = iter(self._on_one_commit(lambda model: model.ask_many(questions)))
        except Exception as error:
            if len(calls) == 1:
                calls[0][1].set_exception(error)
            else:  # one caller's question must not fail another's
                for call in calls:
                    self._answer([call])
            return
        for some, future in calls:
            future.set_result([next(replies) for _ in some])
