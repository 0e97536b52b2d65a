"""Ctrl-C, exit, forks and long lives. Each case is a process of its own, which is killed if it hangs."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import signal, sys, threading, time
from jax import lax

def count_up(limit, x):
    return lax.while_loop(lambda state: state[0] != limit, lambda state: (state[0] + 2, jnp.cos(state[1])), (0, x))[1]

count_up, NEVER = jax.jit(count_up), 1

def start_endless(x):
    return jax.jit(lambda limit, x: count_up(limit, x))(NEVER, x)  # A program's first run is queued.

def slow_to_compile(x):
    return [jnp.tan(x[:size]) ** x[1] for size in range(100, 300)]

def press_ctrl_c(when):
    def press():
        while not when():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)
    threading.Thread(target=press, daemon=True).start()

def is_busy():
    start = time.process_time()
    return lambda: time.process_time() > start + 0.2

def wait_until_idle():
    while any(") R " in status_of(task) for task in os.listdir("/proc/self/task") if int(task) != os.getpid()):
        time.sleep(0.05)

def status_of(task):
    try:
        return open(f"/proc/self/task/{task}/stat").read()
    except OSError:
        return "gone"

def is_interrupted(function):
    try:
        function()
        time.sleep(60)
    except KeyboardInterrupt:
        return True

signal.alarm(100)
os.register_at_fork(after_in_child=lambda: signal.alarm(100))
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
"""


@pytest.fixture
def run(run_python):
    return lambda code, **variables: run_python(PRELUDE + textwrap.dedent(code), **variables)


def test_ctrl_c_ends_endless_loops_and_leaves_the_devices_fit_for_use(run):
    code = """
    def with_callback(limit, x):
        return count_up(limit, jax.pure_callback(np.negative, x, x))

    def with_collective(limit, x):
        return lax.while_loop(lambda _: limit == NEVER, lambda x: x / x.sum(), x)

    rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("x",)), jax.P("x"))
    for function, x in [
        (count_up, jnp.ones(3)),  # one function of machine code
        (count_up, jnp.ones(1 << 18)),  # the executor's loop
        (jax.jit(with_callback), jnp.ones(3)),  # on the caller's thread
        (jax.jit(with_collective), jax.device_put(np.ones(8, np.float32), rows)),
    ]:
        expected = np.asarray(function(4, x))
        press_ctrl_c(is_busy())
        assert is_interrupted(lambda: np.asarray(function(NEVER, x)))
        assert (np.asarray(function(4, x)) == expected).all()
        wait_until_idle()
    """
    run(code, JAX_NUM_CPU_DEVICES=2)


def test_ctrl_c_spares_other_threads_and_programs_that_handle_it_themselves(run):
    code = """
    x, results = jnp.ones(3), []
    other = threading.Thread(target=lambda: results.append(start_endless(jax.device_put(x, jax.devices()[1]))))
    other.start(), other.join()
    count_up(2, x).block_until_ready()
    assert is_interrupted(lambda: os.kill(os.getpid(), signal.SIGINT))

    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    results.append(start_endless(x))
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(1)
    print(heard, [result.is_ready() for result in results])
    """
    assert run(code, JAX_NUM_CPU_DEVICES=2) == "[True] [False, False]"


def test_ctrl_c_ends_a_compile(run, tmp_path):
    code = """
    folder = os.environ["DUMPS"]
    lowered = jax.jit(slow_to_compile).lower(np.ones(300, np.complex64))
    press_ctrl_c(lambda: os.listdir(folder))
    assert is_interrupted(lambda: lowered.compile({"xla_dump_to": folder}))
    print(jnp.arange(4).sum())
    wait_until_idle()
    """
    assert run(code, DUMPS=tmp_path) == "6"
    assert list(tmp_path.glob("*before_optimizations*")) and not list(tmp_path.glob("*after_optimizations*"))


def test_a_loop_too_large_to_wait_for_survives_ctrl_c_and_compiles_again(run):
    """Its one function is generated on a thread that the compile can leave behind."""
    code = """
    def step(_, x):
        for i in range(80):
            x = jnp.tan(x) + jnp.abs(x) ** jnp.cos(x + i)
        return x

    x, loop = jnp.float32(0.5), jax.jit(lambda x: lax.fori_loop(0, 3, step, x))
    lowered = loop.lower(x)
    press_ctrl_c(lambda: any("(stretto-codegen)" in status_of(task) for task in os.listdir("/proc/self/task")))
    assert is_interrupted(lowered.compile)
    print(loop(x) == step(2, step(1, step(0, x))))
    """
    assert run(code) == "True"


@pytest.mark.parametrize("ending", ["pass", "ctypes.pythonapi.Py_IncRef(ctypes.py_object(results))"])
def test_exit_with_work_in_flight(run, ending):
    """With the reference that is never dropped, as a daemon thread's would be, the client outlives Python."""
    code = f"""
    import ctypes
    rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("x",)), jax.P("x"))
    x = jax.device_put(np.ones(1 << 18, np.float32), rows)
    step = jax.jit(lambda x: count_up(NEVER, x / x.sum()))
    results = [step(x), step(step(x)), start_endless(jnp.ones(3))]
    {ending}
    print("done")
    """
    assert run(code, JAX_NUM_CPU_DEVICES=2) == "done"


def test_forked_workers_compile_and_run_while_their_parent_computes(run):
    code = """
    import multiprocessing
    table = jnp.arange(1 << 18, dtype=jnp.float32)
    count_up(2, table).block_until_ready()
    unfinished = start_endless(table)

    def load(index):
        batch = jax.random.permutation(jax.random.key(index), 5) + table[index]
        try:
            np.asarray(unfinished)
        except jax.errors.JaxRuntimeError as error:
            assert "still being computed when this process was forked" in str(error)
            return int(batch.sum()), bool((count_up(2, table) == jnp.cos(table)).all())

    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(pool.map(load, range(2)))
    """
    assert run(code) == "[(10, True), (15, True)]"


def test_a_forked_child_that_computes_exits_in_the_ordinary_way(run):
    code = """
    x = count_up(2, jnp.ones(1 << 18)).block_until_ready()
    if os.fork() == 0:
        sys.exit(int(count_up(0, jnp.arange(8.0) + x[0])[-1]))
    print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run(code) == "7"


def test_a_short_soak():
    child = subprocess.run([sys.executable, Path(__file__).with_name("soak.py"), "--minutes=0"], capture_output=True)
    assert child.returncode == 0, (child.stdout + child.stderr).decode()
