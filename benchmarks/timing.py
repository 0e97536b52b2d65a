"""Times rivals in turns, so that the machine's noise falls on all of them."""

import statistics
import time
from collections.abc import Callable, Sequence

TURN_SECONDS = 0.1


def wait_until_idle() -> None:
    """Thread pools spin for a while after their last task, on the cores that the next rival needs."""
    nap = 0.01
    for _ in range(100):
        used = time.process_time()
        time.sleep(nap)
        if time.process_time() - used < nap / 10:
            return


def time_one_turn(call: Callable[[], object]) -> list[float]:
    """The seconds of each call. There is at least one."""
    wait_until_idle()
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < TURN_SECONDS:
        call()
        marks.append(time.perf_counter())
    return [end - start for start, end in zip(marks, marks[1:], strict=False)]


def median_seconds_in_turns(calls: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, seconds in zip(calls, samples, strict=True):
            seconds.extend(time_one_turn(call))
    return [statistics.median(seconds) for seconds in samples]
