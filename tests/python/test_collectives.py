"""Collectives as a user meets them: the flags that choose and shape them, what profiles show, and what goes wrong."""

import ast
import textwrap

from test_distributed import devices, run_job

# `profiled` gives a call's result, and the name and arguments of each event on the transport's track, or
# on the GPUs' communication streams.
HELPERS = """
import glob, pathlib, tempfile
from jax import lax, P

def on_shards(body, **options):
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("x",))
    mapped = jax.shard_map(body, mesh=mesh, in_specs=P("x"), out_specs=P("x"), check_vma=False)
    return jax.jit(mapped, compiler_options=options)

def rows(columns):
    array = np.random.default_rng(0).standard_normal((jax.device_count(), columns), np.float32)
    sharding = jax.NamedSharding(jax.sharding.Mesh(np.array(jax.devices()), ("x",)), P("x"))
    return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

def bits(result):
    return [np.asarray(shard.data).tobytes() for leaf in jax.tree.leaves(result) for shard in leaf.addressable_shards]

def profiled(function, *arguments):
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, profiler_options=options):
            result = bits(function(*arguments))
        (path,) = glob.glob(f"{folder}/**/*.xplane.pb", recursive=True)
        lines = [line for plane in jax.profiler.ProfileData.from_file(path).planes for line in plane.lines]
        events = [event for line in lines if "Communication" in line.name for event in line.events]
        return result, [(event.name, dict(event.stats)) for event in events]
"""


def with_helpers(code):
    return HELPERS + textwrap.dedent(code)


def test_each_threshold_chooses_its_algorithm_and_keeps_the_bits(run_python, tmp_path):
    code = """
    kinds = {
        "all_reduce": (lambda a: lax.psum(a, "x"), 1200),
        "all_gather": (lambda a: lax.all_gather(a, "x", axis=1, tiled=True), 3600),
        "all_to_all": (lambda a: lax.all_to_all(a, "x", 1, 1, tiled=True), 1200),
        "collective_permute": (lambda a: lax.ppermute(a, "x", [(0, 2), (2, 1)]), 1200),
    }
    x = rows(300)
    for kind, (body, size) in kinds.items():
        results = []
        for threshold, expected in (size, "latency-bound"), (size - 1, "bandwidth"), (-1, "bandwidth"):
            flag = {f"xla_{kind}_latency_bound_threshold_in_bytes": threshold}
            dump = pathlib.Path(os.environ["DUMPS"], f"{kind}{threshold}")
            result, events = profiled(on_shards(body, xla_dump_to=str(dump), **flag).lower(x).compile(), x)
            assert {(name, stats["algorithm"]) for name, stats in events} == {(kind.replace("_", "-"), expected)}
            assert f"algorithm={expected.replace('-', '_')}" in next(dump.glob("*after_optimizations.txt")).read_text()
            results.append(result)
        assert results[0] == results[1] == results[2]
    """
    run_python(with_helpers(code), JAX_NUM_CPU_DEVICES=3, DUMPS=tmp_path)


def test_passes_leave_collectives_their_meaning(run_python):
    code = """
    table = np.arange(2000, dtype=np.float32)

    def body(a):
        own = lax.axis_index("x")
        # Constants, large and small, are not the same everywhere once they have been permuted.
        small, large = (lax.ppermute(jnp.asarray(t), "x", [(0, 1)]) for t in (table[:3], table))
        in_loop = lax.fori_loop(0, 3, lambda i, total: total * 2 + lax.psum(a, "x") + own, a)
        never = lax.fori_loop(0, a.size - 6 + own * 0, lambda i, total: total + lax.psum(a, "x"), a)
        pairs = [[0, 1], [2, 3]]
        trips = lax.fori_loop(0, own // 2 + 1, lambda i, b: lax.psum(b, "x", axis_index_groups=pairs), a)
        empty, kept, _ = lax.psum((a[:, :0], a, a + 1), "x")
        alone = lax.psum(a, "x", axis_index_groups=[[i] for i in range(4)])
        return small[None], jnp.sqrt(large)[None], in_loop, never, trips, empty.sum() + kept, alone

    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    second = (np.arange(4) == 1)[:, None].astype(np.float32)
    total, pair = x.sum(0), np.repeat(x[::2] + x[1::2], 2, 0)
    expected = (second * table[:3], second * np.sqrt(table), 8 * x + 7 * (total + np.arange(4)[:, None]), x,
                pair * [[1], [1], [2], [2]], np.tile(total, (4, 1)), x)
    for backend in "compiled", "interpreter":
        for got, wanted in zip(on_shards(body, stretto_backend=backend)(x), expected, strict=True):
            np.testing.assert_array_equal(got, wanted)
    """
    run_python(with_helpers(code), JAX_NUM_CPU_DEVICES=4, STRETTO_FLAGS="--stretto_threads=1")


def test_profiles_show_the_messages_and_when_the_arena_runs_out():
    code = """
    total = lambda a: lax.psum(a, "x")
    x = rows(100_000)
    usual, events = profiled(on_shards(total), x)
    shaped, more = profiled(on_shards(total, megascale_target_dma_size=50_000), x)
    assert shaped == usual
    _, large = profiled(on_shards(total), rows(3_000_000))
    count = lambda events, wanted: sum(name == wanted for name, _ in events)
    names = "all-reduce", "Megascale: Send", "Megascale: Memory Copy", "MapDmaBuffer"
    print([[count(each, name) for name in names] for each in (events, more, large)])
    """
    for printed in run_job(with_helpers(code), [devices(2)] * 2):
        usual, shaped, large = ast.literal_eval(printed.splitlines()[-1])
        assert usual == [1, 1, 0, 0]
        assert shaped == [1, 8, 0, 0]
        assert min(large) > 0


def test_errors_cross_processes_and_the_job_goes_on():
    code = """
    x = rows(5)

    def check(a):
        if me == 2:
            raise ValueError("bad shard")
        return a

    def checked_sum(a):
        return lax.psum(jax.pure_callback(check, jax.ShapeDtypeStruct(a.shape, a.dtype), a), "x")

    def scaled_sum(a):
        return lax.psum(a * (3 if me == 1 else 2), "x")

    assert "bad shard" in error_of(lambda: bits(on_shards(checked_sum)(x)))
    assert "they run different programs" in error_of(lambda: bits(on_shards(scaled_sum)(x)))
    shaped = on_shards(lambda a: lax.psum(a, "x"), megascale_chunk_size=me + 1)
    assert "--megascale_chunk_size is" in error_of(lambda: bits(shaped(x)))
    # The same program, from different lines.
    first = on_shards(lambda a: lax.psum(a, "x"))
    second = on_shards(lambda b: lax.psum(b, "x"))
    print(bits(first(x) if me else second(x)))
    """
    assert len({printed.splitlines()[-1] for printed in run_job(with_helpers(code), [""] * 3)}) == 1


def test_processes_whose_profiles_give_different_orders_fail_and_swap_no_data(tmp_path):
    for process, slow in enumerate(["sort", "sort.1"]):
        costs = {"psum": 1e6, "psum.1": 1e6, slow: 5e6}
        text = "".join(f'costs {{ name: "{name}" cost_us: {cost} }}' for name, cost in costs.items())
        (tmp_path / f"{process}.pbtxt").write_text(text)
    code = """
    def sums(profile):
        body = lambda a, b: (jnp.sort(lax.psum(a, "x")), jnp.sort(lax.psum(b, "x")))
        path = f"{os.environ['PROFILES']}/{profile}.pbtxt"
        options = {"xla_gpu_all_reduce_combine_threshold_bytes": 0, "xla_gpu_pgle_profile_file_or_directory_path": path}
        return bits(on_shards(body, **options)(rows(500), rows(500) + 1))

    assert sums(0) == sums(1)
    print(error_of(lambda: print(sums(me) == sums(0))))
    """
    # Tables from the environment cannot differ, since all use process 0's.
    flags = ["", f"--xla_gpu_experimental_matmul_perf_table_path={tmp_path}/unread"]
    for printed in run_job(with_helpers(code), flags, PROFILES=str(tmp_path)):
        assert "a different order of them" in printed
