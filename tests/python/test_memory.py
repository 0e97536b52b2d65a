"""Memory does not grow with the steps taken, nor with the programs compiled and dropped.

Each test has a process of its own. DROPPED_COMPILES=1000 in the environment makes the second as long as the first.
"""

import os
import textwrap

MEASURE = """
import ctypes, gc

class HeapInfo(ctypes.Structure):
    _fields_ = [("before", ctypes.c_size_t * 7), ("used", ctypes.c_size_t), ("after", ctypes.c_size_t * 2)]

libc = ctypes.CDLL(None)
libc.mallinfo2.restype = HeapInfo

def usage():
    gc.collect()
    libc.malloc_trim(0)
    with open("/proc/self/statm") as statm, open("/proc/self/maps") as maps:
        resident = int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        generated = [line.split()[0].split("-") for line in maps if " r-xp " in line and len(line.split()) == 5]
    return np.array([resident, libc.mallinfo2().used, sum(int(end, 16) - int(start, 16) for start, end in generated)])

def print_growth(action, warm_up, count):
    for i in range(warm_up): action(i)
    before = usage()
    for i in range(warm_up, warm_up + count): action(i)
    print(*(usage() - before))
"""


def growth(run_python, code):
    """In bytes: resident memory, which is noisy, the C heap in use, and generated code."""
    resident, heap, generated = map(int, run_python(MEASURE + textwrap.dedent(code)).split())
    print(f"{resident=} {heap=} {generated=}")
    return resident, heap, generated


def test_a_thousand_steps(run_python):
    code = """
        @jax.jit(donate_argnums=0)
        def step(w, x):
            loss, gradient = jax.value_and_grad(lambda w: jnp.mean((jnp.tanh(x @ w) @ w.T - x) ** 2))(w)
            return w - 0.1 * gradient, loss

        w = jnp.eye(96)
        def train(i):
            global w
            w, loss = step(w, np.full((128, 96), i % 7, np.float32))
            assert np.isfinite(float(loss))

        print_growth(train, 200, 1000)
    """
    resident, heap, generated = growth(run_python, code)
    assert resident < 2 << 20
    assert heap < 24 << 10  # The least that a step could leak is 32 bytes.
    assert generated == 0


def test_dropped_compiles(run_python):
    count = int(os.environ.get("DROPPED_COMPILES", 100))
    code = f"""
        def compile_and_drop(i):
            table = np.arange(1 << 16, dtype=np.float32).reshape(256, 256) + i
            def program(x):
                return jax.lax.fori_loop(0, 3, lambda _, y: y * 0.5 + i, (x @ table).sum(1))
            assert np.isfinite(jax.jit(program)(np.ones((3 + i % 9, 256), np.float32))).all()
            if i % 10 == 9: jax.clear_caches()

        print_growth(compile_and_drop, 30, {count})
    """
    resident, heap, generated = growth(run_python, code)
    assert resident < 4 << 20
    assert heap < 512 << 10  # JAX's own tables take a few hundred KiB to fill.
    assert generated == 0
