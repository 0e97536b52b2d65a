"""Runs each of libFuzzer's targets for some minutes of CPU time, and prints a table. ./dev fuzz builds them first."""

import argparse
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
FUZZER = ROOT / "build-address/tests/fuzz/fuzzer"
LIBFUZZER_OPTIONS = [
    "-max_len=16384",
    "-len_control=0",
    "-timeout=1000000",  # The fuzzer has a timer of its own, in CPU time, which a busy machine does not trip.
    "-report_slow_units=1000000",
    "-rss_limit_mb=6000",
    "-print_final_stats=1",
]
MOST_FINDINGS = 5  # More are mostly the same fault again.

interrupted = threading.Event()


@dataclass
class Tally:
    wall_seconds: float = 0
    cpu_seconds: float = 0
    executions: int = 0
    edges: int = 0
    findings: int = 0


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def last_number(pattern: str, text: str) -> int:
    return int(["0", *re.findall(pattern, text)][-1])


def run_once(target: str, root: Path, seconds: float, tally: Tally) -> None:
    """Runs until the tally has `seconds` of CPU time, or to a finding, beside which it leaves the report."""
    corpus, log = root / target, root / f"{target}.log"
    corpus.mkdir(exist_ok=True)
    command = [str(FUZZER), f"--target={target}", f"--seeds={corpus}", f"-artifact_prefix={root}/findings/{target}-"]
    start, spent = time.monotonic(), 0.0
    with log.open("w") as output:
        child = subprocess.Popen([*command, *LIBFUZZER_OPTIONS, corpus], stderr=output, process_group=0)
    while child.poll() is None:
        spent = cpu_seconds(child.pid)
        if interrupted.is_set() or tally.cpu_seconds + spent >= seconds:
            child.send_signal(signal.SIGUSR1)  # libFuzzer then finishes its input, and prints its counts.
        time.sleep(1)
    text = log.read_text(errors="replace")
    tally.wall_seconds += time.monotonic() - start
    tally.cpu_seconds += spent
    tally.executions += last_number(r"number_of_executed_units: (\d+)", text)
    tally.edges = max(tally.edges, last_number(r" cov: (\d+)", text))
    if child.returncode not in (0, -signal.SIGUSR1):
        tally.findings += 1
        saved = re.search(r"Test unit written to (\S+)", text)
        if saved:
            Path(f"{saved[1]}.log").write_text(text[-30000:])
        print(f"{target}: a finding, see {saved[1] + '.log' if saved else log}", file=sys.stderr)


def fuzz(target: str, root: Path, seconds: float) -> Tally:
    tally = Tally()
    while tally.cpu_seconds < seconds and tally.findings < MOST_FINDINGS and not interrupted.is_set():
        run_once(target, root, seconds, tally)
    row = [target, *map(round, (tally.wall_seconds, tally.cpu_seconds, tally.executions, tally.edges, tally.findings))]
    print("|", " | ".join(map(str, row)), "|", flush=True)
    return tally


def main() -> None:
    known = subprocess.check_output([FUZZER], text=True).split()
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(known)} (default: all)")
    parser.add_argument("--minutes", type=float, default=20, help="of CPU time for each target (default: 20)")
    parser.add_argument("--corpus", type=Path, default=ROOT / "build-fuzz", help="where inputs and findings are kept")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many targets run at once")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(known):
        parser.error(f"there is no target called {unknown.pop()}")
    root = options.corpus.resolve()
    (root / "findings").mkdir(parents=True, exist_ok=True)
    if not any(root.glob("bytecode/jax-*")):
        subprocess.run([sys.executable, ROOT / "tests/fuzz/jax_seeds.py", root], check=True)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: interrupted.set())
    print("| Target | Wall, s | CPU, s | Executions | Edges covered | Findings |\n" + "| --- " * 6 + "|", flush=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        tallies = list(pool.map(lambda target: fuzz(target, root, 60 * options.minutes), options.targets or known))
    sys.exit(any(tally.findings for tally in tallies))


if __name__ == "__main__":
    main()
