"""Spreads independent jobs over processes, with progress."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial

from threadpoolctl import threadpool_limits

from coldtwin import accelerate
from coldtwin.cli.output import progress


@cache
def _prepare_worker() -> None:
    threadpool_limits(1)
    accelerate.compile_kernels()


def _in_worker[Job, Result](work: Callable[[Job], Result], job: Job) -> Result:
    """The limit reaches only libraries that are loaded, so it waits until `work` has imported its own."""
    _prepare_worker()
    return work(job)


def run_jobs[Job, Result](
    description: str, work: Callable[[Job], Result], jobs: Sequence[Job], workers: int
) -> Iterator[Result]:
    """Results in the order of the jobs. `work` and the jobs must pickle. One worker means this process."""
    with ExitStack() as stack:
        report = stack.enter_context(progress(description))
        if min(workers, len(jobs)) <= 1:
            accelerate.compile_kernels()
            results = map(work, jobs)
        else:
            pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(partial(_in_worker, work), jobs)
        for done, result in enumerate(results, 1):
            yield result
            report(done, len(jobs))
