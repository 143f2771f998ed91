"""Mapping shards and runs over a Dask cluster whose workers share the warehouse's folder."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from hyperqa.flows.steps import in_flow
from hyperqa.warehouse import UserError

HOST = "127.0.0.1"
MOST_WORKERS = 256


@contextmanager
def mapper_for(cluster: str | int | None) -> Iterator[Any]:
    """Something to call like `map`. `cluster` is a number of local workers, a scheduler's address, or nothing."""
    if not cluster:
        yield map
        return
    try:
        from distributed import LocalCluster
        from prefect import task
        from prefect.cache_policies import NO_CACHE
        from prefect_dask.client import PrefectDaskClient
    except ImportError as error:
        raise UserError("--cluster needs the `cluster` extra. In the checkout: pip install '.[cluster]'") from error
    with ExitStack() as stack:
        address: Any = str(cluster)
        if address.isdecimal():
            if not 0 < int(address) <= MOST_WORKERS:
                raise UserError(f"--cluster starts between 1 and {MOST_WORKERS} local workers.")
            local = {
                "host": HOST,
                "dashboard_address": f"{HOST}:0",
                "worker_dashboard_address": f"{HOST}:0",
                "silence_logs": logging.ERROR,
            }
            address = stack.enter_context(
                LocalCluster(n_workers=int(address), threads_per_worker=1, memory_limit=0, **local)
            )
        try:
            client = stack.enter_context(PrefectDaskClient(address, timeout=15, set_as_default=False))
        except (OSError, ValueError) as error:
            raise UserError(f"No Dask scheduler answers at {cluster}: {error}") from error

        def mapper(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
            def shard(item: Any) -> Any:
                return function(item)

            work = task(cache_policy=NO_CACHE, persist_result=False)(shard) if in_flow() else shard
            futures = [client.submit(work, item, pure=False) for item in items]
            return (future.result() for future in futures)

        yield mapper
