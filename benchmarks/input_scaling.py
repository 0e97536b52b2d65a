"""Runs `stretto compile` on programs that are large in one respect each, at one size and at ten times that size."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import machine

ARRAY = "f32[64]"
ADD = "add { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }\n"


def listed(form: str, numbers: Iterable[int], separator: str = ", ") -> str:
    """`form` for each number, which it knows as i, with the next as j."""
    return separator.join(form.format(i=i, j=i + 1) for i in numbers)


def lines(form: str, count: int) -> str:
    return listed(form, range(count), "\n") + "\n"


def chain(step: str, heading: str = "", shape: str = ARRAY) -> Callable[[int], str]:
    start = f"x0 = {shape} parameter(0)  y = {shape} parameter(1)  k = s32[] parameter(2)  z = f32[] constant(0)\n"
    return lambda count: f"{heading}{ADD}main {{ {start}{lines(step, count)}}}"


def wide(step: str, end: str) -> Callable[[int], str]:
    """A step on each of many parameters, and one instruction that takes them all."""
    return lambda count: (
        f"main {{ {lines(f'x{{i}} = {ARRAY} parameter({{i}})  ' + step, count)}"
        f"r = {end.replace('ALL', listed('y{i}', range(count)))} }}"
    )


def state(count: int) -> str:
    """The start of a computation that takes a counter and many arrays, as XLA writes it."""
    return f"t = (s32[], {listed(ARRAY, range(count))}) parameter(0)  k = get-tuple-element(t), index=0\n" + lines(
        "x{i} = get-tuple-element(t), index={j}", count
    )


def loop_state(count: int, step: str = "y{i} = multiply(x{i}, x{i})") -> str:
    results = listed("y{i}", range(count))
    return f"""test {{ {state(count)} n = s32[] constant(19)  r = compare(k, n), direction=LT }}
        trip {{ {state(count)} x{count} = negate(x0)  {lines(step, count)}
            one = s32[] constant(1)  n = add(k, one)  r = tuple(n, {results}) }}
        main {{ {state(count)} r = while(t), condition=test, body=trip }}"""


def branch_operands(count: int) -> str:
    end = f"r = tuple({listed('y{i}', range(count))})"
    bodies = (f"{op} {{ {state(count)} {lines('y{i} = ' + op + '(x{i})', count)} {end} }}" for op in ("negate", "abs"))
    return f"{' '.join(bodies)} main {{ {state(count)} r = conditional(k, t, t), branch_computations={{negate, abs}} }}"


def branches(count: int) -> str:
    bodies = lines("b{i} {{ x = s32[] parameter(0)  c = s32[] constant({i})  y = xor(x, c) }}", count)
    names = listed("b{i}", range(count))
    return f"{bodies} main {{ k = s32[] parameter(0)  r = conditional(k, k), branch_computations={{{names}}} }}"


TEST = "test { x = f32[] parameter(0)  n = f32[] constant(9)  r = compare(x, n), direction=LT }\n"
TRIP = "f0 { x = f32[] parameter(0)  y = add(x, x) }\n"


def nested(step: str) -> Callable[[int], str]:
    return lambda depth: TEST + TRIP + lines("f{j} {{ x = f32[] parameter(0)  " + step + "  y = add(w, x) }}", depth)


def rank(count: int) -> str:
    shape, order = f"f32[2,{listed('1', range(count - 2), ',')},3]", listed("{i}", reversed(range(count)))
    return chain("t{i} = transpose(x{i}), dimensions={{" + order + "}}  x{j} = abs(t{i})", shape=shape)(1000)


SHARDED = "HloModule m, num_partitions=4\n"
PARTITIONED = "HloModule m, num_partitions=4, is_partitioned=true\n"
DOT = "x{j} = dot(x{i}, y), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"

# The text of a given size, and the smaller size.
KINDS: dict[str, tuple[Callable[[int], str], int]] = {
    "element-wise chain": (chain("x{j} = multiply(x{i}, y)"), 8000),
    "dots": (chain(DOT, shape="f32[32,32]"), 4000),
    "reductions": (
        chain("s{i} = reduce(x{i}, z), dimensions={{0}}, to_apply=add"
              "  x{j} = f32[64] broadcast(s{i}), dimensions={{}}"),
        4000,
    ),
    "updates in place": (
        chain("s{i} = slice(x{i}), slice={{[1:9]}}  x{j} = dynamic-update-slice(x{i}, s{i}, k)"),
        2000,
    ),
    "concatenate and slice": (
        chain("s{i} = slice(x{i}), slice={{[1:64]}}  e{i} = slice(x{i}), slice={{[0:1]}}  a{i} = abs(e{i})"
              "  x{j} = concatenate(s{i}, a{i}), dimensions={{0}}"),
        2000,
    ),
    "growing concatenation": (
        chain("x{j} = concatenate(x{i}, y), dimensions={{0}}  s{i} = slice(x{j}), slice={{[0:9]}}"),
        8000,
    ),
    "parameters and results": (wide("y{i} = abs(x{i})", "tuple(ALL)"), 4000),
    "operands of one operation": (wide("y{i} = abs(x{i})", "concatenate(ALL), dimensions={0}"), 2000),
    "loop state": (loop_state, 800),
    "coupled loop state": (lambda count: loop_state(count, "y{i} = add(x{i}, x{j})"), 800),
    "operands of branches": (branch_operands, 800),
    "branches": (branches, 800),
    "loops in a row": (chain("x{j} = while(x{i}), condition=test, body=f0", TEST + TRIP, "f32[]"), 200),
    "nested loops": (nested("w = while(x), condition=test, body=f{i}"), 12),
    "nested branches": (nested("k = s32[] convert(x)  w = conditional(k, x), branch_computations={{f0, f{i}}}"), 12),
    "nested calls": (nested("w = call(x), to_apply=f{i}"), 50),
    "rank": (rank, 25),
    "collectives": (chain("a{i} = abs(x{i})  x{j} = all-reduce(a{i})", PARTITIONED), 1200),
    "shardings": (chain(DOT + ", sharding={{devices=[2,2]<=[4]}}", SHARDED, "f32[32,32]"), 400),
    "devices": (lambda count: chain("x{j} = all-reduce(x{i})", PARTITIONED.replace("4", str(count)))(100), 10_000),
    # It comes last, since this process's own peak of memory counts for those that it starts.
    "constant": (lambda count: f"main {{ c = f32[{count}] constant({{{listed('{i}', range(count))}}}) }}", 500_000),
}  # fmt: skip


def cost(text: str) -> tuple[float, float]:
    """The command's CPU seconds, and its peak memory in MB."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "program.hlo")
        path.write_text(text)
        child = subprocess.Popen([sys.executable, "-m", "stretto", "compile", path], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit("stretto compile failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"of {', '.join(KINDS)} (default: all)")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"there is no kind called {unknown.pop()}")
    start_up = min(cost(TRIP)[0] for _ in range(3))
    print(f"{machine.description()}; CPU time, less {start_up:.2f} s of start-up")
    print(f"{'':26}{'size':>8}{'seconds':>9}{'at 10x':>9}{'ratio':>7}{'MB at 10x':>11}")
    for kind in options.kinds or KINDS:
        write, size = KINDS[kind]
        small, (large, memory) = max(cost(write(size))[0] - start_up, 0), cost(write(10 * size))
        large -= start_up
        ratio = f"{large / small:.0f}" if small > 0.05 else "-"  # Less is lost in the noise of start-up.
        print(f"{kind:26}{size:8}{small:9.2f}{large:9.2f}{ratio:>7}{memory:11.0f}", flush=True)


if __name__ == "__main__":
    main()
