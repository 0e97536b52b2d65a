"""The pytest plugin of jax_suite.py. It has JAX's tests treat any platform as a CPU, and journals each test as it
starts and ends, so that a crash loses nothing."""

import faulthandler
import json
from pathlib import Path

import pytest

SECONDS_PER_TEST = 600


def pytest_addoption(parser):
    parser.addoption("--journal", type=Path, help="the file of outcomes; tests that it holds are left out")
    parser.addoption("--only", type=Path, help="a JSON list of the tests to run")


def pytest_configure(config):
    import jax
    import jax._src.test_util  # Defines the flag, by which the tests choose their skips and tolerances.

    jax.config.update("jax_test_dut", "cpu")
    config.addinivalue_line("markers", "multiaccelerator: JAX's mark for tests of several devices")
    config.pluginmanager.register(Journal(config.getoption("journal"), config.getoption("only")))


def read_journal(path):
    """The last record of each test. Those with the outcome `pending` are yet to run."""
    records = map(json.loads, path.read_text().splitlines() if path.exists() else ())
    return {record["test"]: record for record in records}


def append_to_journal(path, test, outcome, detail=""):
    with path.open("a") as file:
        print(json.dumps({"test": test, "outcome": outcome, "detail": detail}), file=file)


def name_of(node_id):
    return node_id.partition("::")[2]


class Journal:
    def __init__(self, path, only):
        self.path = path
        self.only = only and set(json.loads(only.read_text()))
        self.reports = []

    def pytest_collection_modifyitems(self, items):
        done = {test for test, record in read_journal(self.path).items() if record["outcome"] != "pending"}
        wanted = (self.only or {name_of(item.nodeid) for item in items}) - done
        items[:] = [item for item in items if name_of(item.nodeid) in wanted]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        test = name_of(item.nodeid)
        append_to_journal(self.path, test, "crashed", "the process died or hung")
        self.reports.clear()
        faulthandler.dump_traceback_later(SECONDS_PER_TEST, exit=True)
        try:
            result = yield
        except KeyboardInterrupt:
            append_to_journal(self.path, test, "pending")
            raise
        finally:
            faulthandler.cancel_dump_traceback_later()
        if failures := [report.longreprtext for report in self.reports if report.failed]:
            append_to_journal(self.path, test, "failed", failures[0])
        elif skips := [report for report in self.reports if report.skipped and not hasattr(report, "context")]:
            append_to_journal(self.path, test, "skipped", skips[0].longreprtext)  # Those with a context are subtests.
        else:
            append_to_journal(self.path, test, "passed")
        return result

    def pytest_runtest_logreport(self, report):
        self.reports.append(report)
