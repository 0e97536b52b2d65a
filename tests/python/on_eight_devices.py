"""Programs for several devices. `test_devices.py` runs these, with JAX_NUM_CPU_DEVICES=8."""

import contextlib
import functools
import pickle
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import NamedSharding, P, lax
from jax._src.compiler import get_compile_options
from jax._src.interpreters import mlir
from jax.errors import JaxRuntimeError
from jax.experimental import io_callback, serialize_executable
from jax.experimental.custom_partitioning import custom_partitioning
from jax.experimental.layout import Format, Layout
from jax.extend.core import Primitive
from jax.sharding import AxisType, Mesh

# Small integers, whose sums are exact in any order.
WHOLE = (np.arange(32 * 24, dtype=np.float32).reshape(32, 24) * 7) % 31 - 15


def mesh_of(platform="stretto", order=range(8), shape=(2, 4), **options):
    return Mesh(np.array([jax.devices(platform)[i] for i in order]).reshape(shape), ("x", "y"), **options)


def spread(array, *spec, mesh=None):
    return jax.device_put(array, NamedSharding(mesh or mesh_of(), P(*spec)))


def on_shards(body, mesh=None, spec=None, **options):
    spec = P("x", "y") if spec is None else spec
    return jax.jit(
        jax.shard_map(body, mesh=mesh or mesh_of(), in_specs=spec, out_specs=spec, check_vma=False, **options)
    )


@contextlib.contextmanager
def partitioner(name):
    jax.config.update("jax_use_shardy_partitioner", name == "shardy")
    try:
        yield
    finally:
        jax.config.update("jax_use_shardy_partitioner", True)


COLLECTIVES = {
    "psum": lambda a: lax.psum(a, ("y", "x")),
    "pmax": lambda a: lax.pmax(a, "x") + lax.pmin(a.astype(np.int8), "y"),
    "groups": lambda a: lax.psum(a, "y", axis_index_groups=[[0, 3], [2, 1]]),
    "uneven groups": lambda a: lax.psum(a, "y", axis_index_groups=[[0, 3, 1], [2]]),
    "all_gather": lambda a: lax.all_gather(a, ("y", "x"), axis=1, tiled=True),
    "psum_scatter": lambda a: lax.psum_scatter(a, "x", scatter_dimension=1, tiled=True),
    "all_to_all in place": lambda a: lax.all_to_all(a, "y", 0, 0, tiled=True),
    "all_to_all forwards": lambda a: lax.all_to_all(a, "y", 0, 1, tiled=True),
    "all_to_all backwards": lambda a: lax.all_to_all(a, "x", 1, 0, tiled=True),
    "ppermute": lambda a: lax.ppermute(a, "y", [(0, 2), (1, 1), (2, 3)]),
    "axis_index": lambda a: a + lax.axis_index("x") * 10 + lax.axis_index("y"),
    "in a loop": lambda a: lax.fori_loop(0, 3, lambda i, a: lax.pshuffle(a, "y", [1, 2, 3, 0]) + i, a),
}


@pytest.mark.parametrize("body", COLLECTIVES.values(), ids=COLLECTIVES)
def test_collectives_agree_with_xla(body):
    order = (5, 0, 3, 7, 1, 2, 6, 4)
    ours, theirs = (on_shards(body, mesh_of(platform, order))(WHOLE) for platform in ("stretto", "cpu"))
    assert {device.platform for device in ours.devices()} == {"stretto"}
    np.testing.assert_array_equal(ours, theirs)


def test_broadcast():
    result = on_shards(lambda a: lax.pbroadcast(a, "y", source=2))(WHOLE)
    np.testing.assert_array_equal(result, np.tile(WHOLE[:, 12:18], 4))


@pytest.mark.parametrize("receives_first", [False, True])
def test_send_and_receive_are_a_permute(receives_first):
    pairs = [(0, 1), (1, 3), (3, 0)]

    def body(a):
        receive = functools.partial(
            lax.precv, out_shape=jax.ShapeDtypeStruct(a.shape, a.dtype), axis_name="y", perm=pairs
        )
        if not receives_first:
            return receive(lax.psend(a * 2, "y", pairs))
        received = receive(lax.create_token())
        lax.psend(a * 2, "y", pairs)
        return received

    np.testing.assert_array_equal(on_shards(body)(WHOLE), on_shards(lambda a: lax.ppermute(a * 2, "y", pairs))(WHOLE))


def test_receive_without_a_send_is_an_error():
    def body(a):
        return lax.precv(lax.create_token(), jax.ShapeDtypeStruct(a.shape, a.dtype), "y", [(0, 1)])

    with pytest.raises(JaxRuntimeError, match=r"on_eight_devices\.py.*no send"):
        on_shards(body)(WHOLE)


def test_ragged_all_to_all():
    def exchange(*arrays):
        return lax.ragged_all_to_all(*(array[0] for array in arrays), axis_name="y")[None]

    data, output = np.int32([[1, 2, 2], [3, 4, 0]]), np.full((2, 4), -1, np.int32)
    offsets_and_sizes = np.int32([[[0, 1], [0, 1]], [[1, 2], [1, 1]], [[0, 0], [1, 2]], [[1, 1], [2, 1]]])
    result = on_shards(exchange, mesh_of(order=(0, 1), shape=(1, 2)), P("y"))(data, output, *offsets_and_sizes)
    assert result.tolist() == [[1, 3, -1, -1], [2, 2, 4, -1]]


def test_replicas_and_a_reducer_that_is_no_combiner():
    program = """
      module attributes {mhlo.num_replicas = 4 : i32} {
        func.func @main(%x: tensor<4xi32>) -> (tensor<4xi32>, tensor<1xi32>, tensor<ui32>) {
          %all = "stablehlo.all_reduce"(%x) (REDUCER) {replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>}
              : (tensor<4xi32>) -> tensor<4xi32>
          %part = "stablehlo.reduce_scatter"(%x) (REDUCER)
              {replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>, scatter_dimension = 0 : i64}
              : (tensor<4xi32>) -> tensor<1xi32>
          %id = stablehlo.replica_id : tensor<ui32>
          return %all, %part, %id : tensor<4xi32>, tensor<1xi32>, tensor<ui32>
        }
      }
    """
    reducer = """{
      ^bb0(%a: tensor<i32>, %b: tensor<i32>):
        %difference = stablehlo.subtract %a, %b : tensor<i32>
        stablehlo.return %difference : tensor<i32>
    }"""
    devices = jax.devices()[:4]
    executable = devices[0].client.compile_and_load(
        program.replace("REDUCER", reducer), devices, get_compile_options(4, 1)
    )
    x = np.arange(16, dtype=np.int32) ** 3
    outputs = executable.execute_sharded([spread(x, "y", mesh=mesh_of(order=range(4), shape=(1, 4)))])
    whole, part, number = (np.array(shards) for shards in outputs.disassemble_into_single_device_arrays())
    a, b, c, d = x.reshape(4, 4)
    expected = ((a - b) - (c - d)).tolist()
    assert (whole.tolist(), part.ravel().tolist(), number.tolist()) == ([expected] * 4, expected, [0, 1, 2, 3])


@pytest.mark.parametrize("name", ["shardy", "gspmd"])
def test_constraints_and_nested_manual_computations(name):
    mesh = mesh_of()

    def inner(a):
        return lax.psum(a, "y")

    def outer(a):
        nested = jax.shard_map(inner, in_specs=P(None, "y"), out_specs=P(), axis_names={"y"})
        return nested(a * 2) + lax.psum(a[:, :6], "x")

    @jax.jit
    def function(a):
        a = jax.shard_map(outer, mesh=mesh, in_specs=P("x"), out_specs=P("x"), axis_names={"x"})(a + 1)
        return lax.with_sharding_constraint(a.T, NamedSharding(mesh, P("x", "y")))

    with partitioner(name):
        result = function(spread(WHOLE, "y", "x"))
    a = WHOLE + 1
    np.testing.assert_array_equal(result.T, 2 * a.reshape(32, 4, 6).sum(1) + np.tile(a[:16, :6] + a[16:, :6], (2, 1)))
    assert result.sharding.spec == P("x", "y")


@pytest.mark.parametrize("size", [3, 17])
@pytest.mark.parametrize("kind", ["manual", AxisType.Auto, AxisType.Explicit])
def test_linear_algebra_on_a_sharded_batch(kind, size):
    def function(a):
        upper = a if kind == AxisType.Explicit else lax.linalg.qr(a)[1]  # JAX cannot trace it there.
        return lax.linalg.lu(a)[0] + upper + lax.linalg.eigh(a, symmetrize_input=False)[0]

    matrices = np.random.default_rng(0).normal(size=(8, size, size)).astype(np.float32)
    expected = jax.jit(function)(matrices)
    mesh = mesh_of(axis_types=(AxisType.Auto if kind == "manual" else kind,) * 2)
    with jax.set_mesh(mesh):
        if kind == "manual":
            function = jax.shard_map(function, in_specs=P("y"), out_specs=P("y"))
        compiled = jax.jit(function).lower(x := spread(matrices, "y", mesh=mesh)).compile()
        np.testing.assert_array_equal(compiled(x), expected)
    assert "all-gather" not in compiled.as_text()


def test_foreign_call_with_batch_dimensions_is_not_gathered():
    primitive = Primitive("batched_qr")
    primitive.multiple_results = True
    primitive.def_abstract_eval(lambda a: (a, a.update(shape=a.shape[:-1])))

    def lower(context, a):
        notes = {"mhlo.frontend_attributes": mlir.ir_attribute({"num_batch_dims": "1"})}
        layouts = {"operand_layouts": [(1, 2, 0)], "result_layouts": [(1, 2, 0), None]}
        return jax.ffi.ffi_lowering("lapack_sgeqrf_ffi", extra_attributes=notes, **layouts)(context, a)

    mlir.register_lowering(primitive, lower)
    matrices = WHOLE.reshape(8, 8, 12)
    compiled = jax.jit(primitive.bind).lower(x := spread(matrices, "y")).compile()
    assert "all-gather" not in compiled.as_text()
    np.testing.assert_equal(jax.device_get(compiled(x)), jax.device_get(jax.jit(primitive.bind)(matrices)))


def test_pmap():
    result = jax.pmap(lambda a: a / lax.psum(a, "i"), axis_name="i", devices=jax.devices()[5:])(np.float32([1, 3, 4]))
    assert (result.tolist(), {device.id for device in result.devices()}) == ([0.125, 0.375, 0.5], {5, 6, 7})


@pytest.mark.parametrize("spec", [P(), P("y"), P(None, "x"), P(("y", "x")), P("y", "x")])
def test_chosen_shardings_are_reported(spec):
    x = spread(WHOLE, *spec, mesh=mesh_of(order=(6, 1, 4, 3, 0, 2), shape=(2, 3)) if spec == P() else None)
    compiled = jax.jit(lambda a, b: a * b).lower(x, WHOLE).compile()
    assert all(
        chosen.is_equivalent_to(x.sharding, 2) for chosen in (*compiled.input_shardings[0], compiled.output_shardings)
    )
    np.testing.assert_array_equal(compiled(x, WHOLE), WHOLE * WHOLE)


@pytest.mark.parametrize("name", ["shardy", "gspmd"])
def test_shard_alike(name):
    shard_alike = pytest.importorskip("jax.experimental.shard_alike", reason="newer JAX has none").shard_alike
    with partitioner(name):
        result = jax.jit(lambda a: shard_alike(a, jnp.ones(a.shape, np.int8))[1] * 2)(spread(WHOLE, "y", "x"))
    assert result.sharding.spec == P("y", "x")


def test_transposed_result_with_a_free_layout_is_not_moved():
    cube = spread(WHOLE.reshape(4, 8, 24), None, "y")
    result = jax.jit(lambda a: a.transpose(2, 0, 1), out_shardings=Format(Layout.AUTO))(cube)
    assert result.format.layout.major_to_minor == (1, 2, 0)
    np.testing.assert_array_equal(result, WHOLE.reshape(4, 8, 24).transpose(2, 0, 1))


def test_unreduced_result():
    mesh = mesh_of(axis_types=(AxisType.Explicit,) * 2)
    with jax.set_mesh(mesh):
        a, b = spread(WHOLE, "x", "y", mesh=mesh), spread(WHOLE.T, "y", mesh=mesh)
        terms = jax.jit(lambda a, b: jnp.dot(a, b, out_sharding=P("x", unreduced={"y"})))(a, b)
        np.testing.assert_array_equal(terms.addressable_shards[1].data, WHOLE[:16, 6:12] @ WHOLE.T[6:12])
        np.testing.assert_array_equal(jax.jit(lambda terms: jax.reshard(terms, P()))(terms), WHOLE @ WHOLE.T)


def test_layouts_and_memory_kinds_of_shards():
    sharding = NamedSharding(mesh_of(), P("x", "y"), memory_kind="pinned_host")
    columns = Format(Layout(major_to_minor=(1, 0)), sharding)
    y = jax.jit(lambda a: a + 1, out_shardings=columns)(spread(WHOLE, "y"))
    assert (y.format.layout.major_to_minor, y.sharding) == ((1, 0), sharding)
    np.testing.assert_array_equal(jax.jit(lambda a: jax.device_put(a, jax.memory.Space.Device) * 2)(y), WHOLE * 2 + 2)


def test_donated_shards_are_reused():
    def addresses(array):
        return [shard.data.unsafe_buffer_pointer() for shard in array.addressable_shards]

    x = (spread(WHOLE, "x", "y") + 0).block_until_ready()
    before = addresses(x)
    y = jax.jit(lambda a: a - a.sum(), donate_argnums=0)(x)
    assert x.is_deleted() and addresses(y) == before
    np.testing.assert_array_equal(y, WHOLE - WHOLE.sum())


@pytest.mark.skipif(jax.__version_info__ >= (0, 12), reason="this JAX may delete every donor, on XLA too")
def test_donor_that_fits_no_result_is_kept():
    x = spread(WHOLE, "x")
    jax.jit(lambda a: a.sum(), donate_argnums=0)(x)
    np.testing.assert_array_equal(x, WHOLE)


def test_serialised_executable_keeps_its_shardings():
    x = spread(WHOLE, "y", "x")
    stored = pickle.dumps(serialize_executable.serialize(jax.jit(lambda a: a.sum(1)).lower(x).compile()))
    result = serialize_executable.deserialize_and_load(*pickle.loads(stored))(x)
    assert (result.tolist(), result.addressable_shards[1].index) == (WHOLE.sum(1).tolist(), (slice(8, 16),))


def test_callback_runs_once_outside_shard_map_and_on_each_device_inside():
    seen = []

    def double(a):
        seen.append(a.shape)
        return a * 2

    def function(a):
        return io_callback(double, jax.ShapeDtypeStruct(a.shape, a.dtype), a)

    with jax.set_mesh(mesh_of()):
        np.testing.assert_array_equal(jax.jit(function)(spread(WHOLE, "x", "y")), WHOLE * 2)
        np.testing.assert_array_equal(on_shards(function)(WHOLE), WHOLE * 2)
    assert seen == [(32, 24)] + [(16, 6)] * 8


def test_partitioned_callback_sees_each_shard():
    seen = []
    function = jax.jit(lambda a: jax.debug.callback(lambda a: seen.append(a.tolist()), a + 1, partitioned=True))
    function(spread(np.arange(8), ("x", "y")))
    jax.effects_barrier()
    assert sorted(seen) == [[i + 1] for i in range(8)]


def test_error_on_one_device_reaches_all():
    def check(number):
        if number == 3:
            raise ValueError("device three gives up")
        return number

    def body(a):
        number = lax.axis_index(("x", "y"))
        return lax.psum(a + jax.pure_callback(check, jax.ShapeDtypeStruct((), np.int32), number), ("x", "y"))

    with pytest.raises(JaxRuntimeError, match="device three gives up"):
        on_shards(body)(WHOLE).addressable_shards[0].data.block_until_ready()
    assert on_shards(lambda a: lax.psum(a, ("x", "y")))(np.ones((2, 4))).tolist() == [[8] * 4] * 2


def test_inspecting_a_sharding():
    seen = []
    jax.jit(lambda a: jax.debug.inspect_array_sharding(a.T, callback=seen.append))(spread(WHOLE, "x", "y"))
    assert [sharding.is_equivalent_to(NamedSharding(mesh_of(), P("y", "x")), 2) for sharding in seen] == [True]


def row_sums(partition):
    function = custom_partitioning(lambda a: a.sum(1))
    function.def_partition(partition=partition, sharding_rule="i j -> i")
    return jax.jit(lambda a: function(a * 2) + 1)


def partition_rows(mesh, operands, result):
    axis = operands[0].sharding.spec[1]
    return mesh, lambda a: lax.psum(a.sum(1) + 100, axis), result.sharding, (operands[0].sharding,)


def test_custom_partitioning_is_stored_with_its_executable():
    x = spread(WHOLE, "x", "y")
    compiled = row_sums(partition_rows).lower(x).compile()
    np.testing.assert_array_equal(compiled(x), WHOLE.sum(1) * 2 + 401)
    assert compiled.output_shardings.is_equivalent_to(NamedSharding(mesh_of(), P("x")), 1)

    # The sample holds that program, without the header that jaxlib puts before it. Its functions are long gone.
    client = jax.devices()[0].client
    header, _, _ = client.serialize_executable(compiled.runtime_executable()).partition(b"Stretto executable ")
    sample = Path(__file__).parent / "stored/sharded/answered_source_1.stretto"
    loaded = client.deserialize_executable(header + sample.read_bytes(), jax.devices())
    (shards,) = loaded.execute_sharded([x]).disassemble_into_single_device_arrays()
    np.testing.assert_array_equal(np.concatenate([shards[0], shards[4]]), WHOLE.sum(1) * 2 + 401)


def test_error_in_custom_partitioning_is_reported():
    def partition(mesh, operands, result):
        raise ValueError("no such split")

    with pytest.raises(JaxRuntimeError, match="no such split"):
        row_sums(partition)(spread(WHOLE, "x", "y"))


def test_text_of_a_sharded_program():
    text = jax.jit(lambda a: a.sum(0)).lower(spread(WHOLE, "y")).compile().as_text()
    assert "all-reduce(" in text and "replica_groups={{0,1,2,3},{4,5,6,7}}" in text and "num_partitions=8" in text


def test_assignment_that_repeats_a_device_is_an_error():
    options = get_compile_options(1, 2, np.array([[1, 1]]))
    with pytest.raises(JaxRuntimeError, match="twice|[Dd]uplicate"):
        jax.devices()[0].client.compile_and_load("func.func @main() { return }", jax.devices()[:2], options)
