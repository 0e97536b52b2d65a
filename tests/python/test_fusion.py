"""Each fast path is taken where it should be, and gives the interpreter's bits on both sides of its thresholds."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax


def normal(*shape, special=True):
    rng = np.random.default_rng(shape)
    values = rng.standard_normal(shape).astype(np.float32)
    if special and values.size > 8:
        values.flat[rng.choice(values.size, 3, replace=False)] = [np.nan, np.inf, -np.inf]
    return values


@pytest.fixture
def plan(tmp_path_factory):
    """Checks a function against the interpreter, and returns the text of its plan."""

    def check(fn, *args, threads=3, **jit_options):
        lowered = jax.jit(fn, **jit_options).lower(*args)
        folder = tmp_path_factory.mktemp("dump")
        compiled = lowered.compile({"stretto_threads": threads, "xla_dump_to": str(folder)})
        oracle = lowered.compile({"stretto_backend": "interpreter"})
        results = [jax.tree.leaves(run(*jax.tree.map(jnp.array, args))) for run in (compiled, oracle)]
        for got, want in zip(*results, strict=True):
            np.testing.assert_array_equal(got, want, strict=True)
            np.testing.assert_array_equal(*(np.signbit(np.real(x)) & (x == x) for x in map(np.asarray, (got, want))))
        return next(folder.glob("*buffer-assignment.txt")).read_text()

    return check


def arena_bytes(text):
    return int(re.search(r"arena of (\d+) bytes", text)[1])


def kernels(text):
    return re.findall(r" by (f\d+) ", text)


def large_copies_in_loops(text):
    return [size for size in re.findall(r"(?m)^ +copy \S+\[(\d+)\]", text) if int(size) > 1024]


@pytest.mark.parametrize("terms", [15, 16, 17, 31, 33, 255, 256, 257, 513, 1025, 4099])
def test_sums_along_and_across_rows(plan, terms):
    plan(lambda x: (jnp.exp(x).sum(1), x.T.sum(0), x.max(1)), normal(9, terms))
    plan(lambda x: (x.sum(0), (x * x).sum(0)), normal(terms, 37))


@pytest.mark.parametrize("terms", [127, 128, 129, 700])
@pytest.mark.parametrize("columns", [32, 63, 64, 65])
def test_column_sums_around_long_leaves_and_whole_rows(plan, terms, columns):
    plan(lambda x: (x.sum(0), (1 + x / 64).prod(0), x.max(0)), normal(terms, columns))


@pytest.mark.parametrize("terms", [256 * 8 + 3, 256 * 512 + 77, 200 * 1024 + 613])
def test_sums_with_leaves_of_unequal_length(plan, terms):
    plan(lambda x: x.sum(), normal(terms, special=False))
    plan(lambda x: x.sum(0), normal(terms, 8, special=False))


def test_code_of_a_sum_does_not_grow_with_its_terms():
    compiled = jax.jit(lambda x: (lax.iota(np.float32, 2**30 + 1) * x).sum()).lower(1.0).compile()
    assert compiled.memory_analysis().generated_code_size_in_bytes < 50_000


def test_chain_of_slices_whose_starts_come_from_the_one_before(plan):
    def chase(table, i, x):
        for _ in range(60):
            i = lax.dynamic_slice(table, (i, i), (1, 1)).reshape(())
        return x + i

    plan(chase, np.arange(81, dtype=np.uint32).reshape(9, 9) % 7 + 1, np.uint32(0), np.ones(100, np.uint32))


@pytest.mark.parametrize("side", [3, 4, 5, 7, 8])
def test_sums_whose_terms_span_several_rows(plan, side):
    plan(lambda x: (x.sum((0, 2, 3)), (x > 2).any((0, 2, 3))), normal(23, 11, side, side))


@pytest.mark.parametrize(("terms", "cut"), [(32_767, False), (32_769, True)])
def test_a_long_sum_is_cut_into_subtrees(plan, terms, cut):
    assert len(kernels(plan(jnp.sum, normal(terms, special=False)))) == 1 + cut


def test_attention_keeps_its_scores_in_tiles(plan):
    def attention(q, k, v):
        return jax.nn.softmax(q @ k.swapaxes(1, 2)) @ v

    text = plan(attention, *(normal(3, 601, n, special=False) for n in (16, 16, 32)))
    assert text.count("tiles of") == 1
    assert arena_bytes(text) < 3 * 601 * 601 * 4 / 2


def test_an_optimiser_step_is_one_kernel_in_the_donated_memory(plan):
    def step(p, m, g):
        m = 0.9 * m + g
        return p - 0.1 * m / jnp.sqrt(g * g + 1), m

    text = plan(step, normal(301, 67), normal(301, 67), normal(301, 67), donate_argnums=(0, 1))
    assert len(kernels(text)) == 1
    assert arena_bytes(text) == 0


def test_donated_arrays_that_change_places(plan):
    plan(lambda a, b: (b, a + b[::-1]), normal(5001), normal(5001) * 2, donate_argnums=(0, 1))


def test_equal_layers_share_their_code(plan):
    def network(weights, x):
        for w in weights:
            x = jnp.tanh(x @ w)
        return x

    assert len(set(kernels(plan(network, [normal(40, 40, special=False)] * 9, normal(17, 40))))) <= 2


def test_a_small_loop_is_one_function(plan):
    def orbit(y, kicks):
        return lax.scan(lambda y, kick: (jnp.stack([y[1] + kick, -jnp.sin(y[0])]), y[0]), y, kicks)

    assert "compiled whole" in plan(orbit, normal(2), normal(101, special=False))


@pytest.mark.parametrize("trips", [0, 1, 2, 3, 4])
@pytest.mark.parametrize("side", [22, 23, 75])
def test_loop_state_rotates_and_is_not_copied(plan, trips, side):
    def step(_, state):
        a, b, c = state
        return b, c, a + jnp.pad(c, 1)[2:, 1:-1] * b.T

    grids = tuple(normal(side, side) * scale for scale in (1, 2, 3))
    copies = large_copies_in_loops(plan(lambda n, s: lax.fori_loop(0, n, step, s), trips, grids))
    assert bool(copies) == (side == 22)  # Below 2 KiB, state is copied.


def test_updates_in_a_loop_and_its_branches_are_in_place(plan):
    def step(i, table):
        table = table.at[i].add(table[i * 7 % 300])
        return lax.cond(i % 3 == 0, lambda t: t.at[i + 1].set(t[i] * 2), lambda t: t, table)

    assert not large_copies_in_loops(plan(lambda t: lax.fori_loop(0, 50, step, t), normal(300, 9)))


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.complex64])
@pytest.mark.parametrize("side", [7, 31, 33, 131])
def test_stencils_at_their_edges(plan, dtype, side):
    def stencils(u):
        rolled = jnp.roll(u, 1, 0) + jnp.roll(u, -1, 1) + jnp.pad(u, 2)[:-4, 4:]
        return rolled, u.at[1:-1, 1:-1].set(u[2:, 1:-1] + u[1:-1, :-2])

    text = plan(stencils, (np.abs(normal(side, side + 2, special=False)) * 20).astype(dtype))
    assert (len(kernels(text)) <= 2) == (side >= 31)  # At 7, the rolled edge is too large a share to fuse.


@pytest.mark.parametrize("size", [4, 5, 7])
def test_windows_at_their_edges(plan, size):
    plan(lambda x: lax.reduce_window(x, 0.0, lax.add, (size, size), (1, 1), "SAME"), normal(45, 77))


@pytest.mark.parametrize("width", [2, 3, 4, 5, 7, 8])
@pytest.mark.parametrize("rows", [63, 65, 1003])
def test_narrow_arrays(plan, width, rows):
    def forces(x, neighbours):
        apart = jnp.tanh(x[:, None] - x[neighbours])
        pull = apart / (apart**2).sum(-1, keepdims=True)
        return pull.sum(1), jnp.stack([x[:, 0] * k for k in range(width)], -1)

    plan(forces, normal(rows, width), np.random.default_rng(0).integers(-3, rows + 3, (rows, 9)))


@pytest.mark.parametrize("rows", [1, 191, 193])
@pytest.mark.parametrize("columns", [47, 48])
def test_weights_are_packed_outside_the_loop(plan, rows, columns):
    def recur(h, w):
        return lax.fori_loop(0, 3, lambda _, h: jnp.tanh(h @ w.T), h)

    text = plan(recur, normal(rows, columns), normal(columns, columns, special=False))
    assert re.search(r"(?m)^transpose", text)
    assert not re.search(r"(?m)^ +transpose", text)


@pytest.mark.parametrize(("rows", "once"), [(25, False), (27, True), (2001, True)])
def test_work_on_large_constants_runs_once(plan, rows, once):
    table = normal(rows, 10)

    def score(x):
        return jnp.exp(table).sum(1) * x

    if "%arg1" in jax.jit(score).lower(normal(rows)).as_text():
        pytest.skip("this JAX passes the arrays that a function closes over as arguments")
    assert plan(score, normal(rows)).startswith("once:") == once


def test_work_splits_for_many_threads(plan):
    text = plan(lambda x: jax.nn.softmax(x).sum(0), normal(4099, 515, special=False), threads=32)
    assert min(int(count) for count in re.findall(r"(\d+) tiles of", text)) >= 32


def test_a_long_chain_is_cut(plan):
    def chain(x):
        for _ in range(700):
            x = jnp.abs(x[::-1] - 1)
        return x

    assert len(kernels(plan(chain, normal(101)))) > 1


@pytest.mark.parametrize(("columns", "strips"), [(254, 1), (257, 1), (262, 2), (387, 3)])
def test_a_scatter_is_shared_out_by_columns(plan, columns, strips):
    rows = np.random.default_rng(0).integers(-60, 60, 1501)
    text = plan(lambda table, u: table.at[rows].add(jnp.exp(u)), normal(50, columns), normal(1501, columns))
    assert (f"{strips} tiles of 1 in {strips}\n  scatter" in text) == (strips > 1)


@pytest.mark.parametrize("batch", [2, 3, 4, 5])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_a_scatter_whose_batch_is_innermost_gives_each_member_its_own_row(plan, batch, dtype):
    """Up to four members are unrolled inside the vector loop, where neighbouring writes are joined."""
    numbers = lax.ScatterDimensionNumbers((0,), (0,), (0,), (2,), (0,))
    rows = np.array([[4], [0], [9], [2], [2]])[:batch]

    def scatter(tables, rows, updates):
        kinds = lax.scatter, lax.scatter_add
        return [
            kind(table, rows, update, numbers) for table, update in zip(tables, updates, strict=True) for kind in kinds
        ]

    tables = [normal(6, width, batch).astype(dtype) for width in (4, 19, 64)]
    plan(scatter, tables, rows, [table[0] + 1 for table in tables])


@pytest.mark.parametrize("order", [1, -1])
def test_a_roll_of_an_updated_array_beside_another_output(plan, order):
    def step(x, i):
        rolled = jnp.roll(x, -2, 1)
        return (rolled, jnp.tanh(rolled), jnp.exp(rolled))[::order], lax.dynamic_update_slice(x, x[:, :1] * 2, (0, i))

    plan(step, normal(17, 24), 3)
