"""What the importer rewrites or expands gives the right values. XLA:CPU is the reference where NumPy has none."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax import lax
from jax.extend.backend import get_compile_options
from jax.sharding import Mesh, PartitionSpec


def normal(*shape, dtype=np.float32):
    rng = np.random.default_rng(shape)
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def run(function, *arguments, platform="stretto"):
    with jax.default_device(jax.devices(platform)[0]):
        return jax.tree.map(np.asarray, jax.jit(function)(*arguments))


def run_text(program, *arguments, platform="stretto"):
    device = jax.devices(platform)[0]
    executable = device.client.compile_and_load(program, [device], get_compile_options(1, 1))
    return [np.asarray(result) for result in executable.execute([jax.device_put(x, device) for x in arguments])]


def assert_close(got, want):
    for mine, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert (mine.dtype, mine.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(mine, theirs, rtol=2e-5, atol=2e-5)


def nested_captures(x, y):
    def step(i, total):
        return lax.switch(i, [lambda: total + x, lambda: total * y, lambda: lax.fori_loop(0, i, lambda _, t: t - x, y)])

    return lax.fori_loop(0, 4, step, x * y)


def last_positive(x, reverse):
    """A scan whose combiner does not commute, sent as a window."""
    n = x.shape[0]
    padding = [(0, n - 1) if reverse else (n - 1, 0)]
    return lax.reduce_window(x, np.float32(-9), lambda a, b: jnp.where(b > 0, b, a), (n,), (1,), padding)


def larger_by_way_of_arrays(a, b):
    table = jnp.stack([jnp.stack([a, b, a - 1]), jnp.stack([b - 1, a, b])]).T[::-1]
    return jnp.select([a > b, a <= b], [table[::2].max(0)[0], table.reshape(-1)[1]])


LIKE_XLA = {
    "nested captures": (nested_captures, normal(3), normal(4)[:3]),
    "expanding broadcast": (lambda x: jnp.broadcast_to(x, (2, 3, 4)), normal(3, 1)),
    "scalar predicate": (lambda x: lax.select(x[0] > 0, x, -x), normal(5)),
    "scalar bounds": (lambda x: lax.clamp(x[0], x, x[0] + 1), normal(5)),
    "narrowing bitcast": (lambda x: lax.bitcast_convert_type(x, jnp.int8), normal(2, 3)),
    "widening bitcast": (lambda x: lax.bitcast_convert_type(x, jnp.uint32), normal(3, 2, dtype=np.float16)),
    "4-bit bitcast": (lambda x: lax.bitcast_convert_type(x, jnp.int4).astype(jnp.int8), normal(3)),
    "integer dot": (lambda x: jnp.dot(x, x.T, preferred_element_type=jnp.float32), np.int8([[100, -7], [3, 90]])),
    "mixed 8-bit dot": (
        lambda x: lax.dot(x.astype(jnp.float8_e4m3fn), x.astype(jnp.float8_e5m2), preferred_element_type=jnp.float32),
        normal(3, 3),
    ),
    "unsorted reduce": (lambda x: lax.reduce(x, np.float32(0), lax.add, (2, 0)), normal(2, 3, 4)),
    "conditional in a body": (
        lambda x: lax.reduce(x, np.float32(0), lambda a, b: lax.cond(a > b, lambda: a, lambda: b), (1,)),
        normal(3, 4),
    ),
    "scans": (lambda x: [lax.cumsum(x, 1), lax.cummax(x, 0, reverse=True), lax.cumlogsumexp(x, 1)], normal(3, 7)),
    "integer scans": (lambda x: [lax.cummin(x), lax.cumprod(x, reverse=True)], np.int32([3, -1, 4, -5])),
    "scan with an init": (lambda x: lax.reduce_window(x, np.float32(0.5), lax.max, (6,), (1,), [(5, 0)]), normal(6)),
    "ordered scans": (lambda x: [last_positive(x, False), last_positive(x, True)], normal(9)),
    "batched scatter": (jax.vmap(lambda x, i: x.at[i].add(1.0)), normal(2, 4), np.int32([[0, 0], [3, 7]])),
    "scatter of a function": (lambda x: x.at[np.array([0, 2])].apply(jnp.exp), normal(4)),
    "pooling gradient": (
        jax.grad(lambda x: lax.reduce_window(x, -np.inf, lax.max, (3,), (2,), "SAME").sum()),
        normal(8),
    ),
    "composites": (lambda x: [lax.erf(x), lax.sinh(x), lax.asinh(x), lax.acos(x / 9), lax.top_k(x, 2)], normal(2, 5)),
    "complex composites": (lambda x: [lax.cosh(x), lax.asin(x)], normal(4, dtype=np.complex64)),
    "own composite": (lax.composite(lambda x: x * x + 1, "my.square"), normal(3)),
    "approximate top-k": (lambda x: [lax.approx_max_k(x, 2, 0), lax.approx_min_k(x, 3)], normal(6, 5)),
    "random keys": (lambda seed: jax.random.bits(jax.random.key(seed), (5,)), np.uint32(7)),
}


@pytest.mark.parametrize("name", LIKE_XLA)
def test_agrees_with_xla(name):
    assert_close(run(*LIKE_XLA[name]), run(*LIKE_XLA[name], platform="cpu"))


@pytest.mark.parametrize(
    "matrix",
    [normal(4, 4), normal(2, 3, 5, 3), normal(2, 4), normal(2, 3, 3, dtype=np.complex64), np.triu(normal(3, 3))],
    ids=["square", "tall", "wide", "complex", "triangular"],
)
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr_follows_lapack(matrix, mode):
    assert_close(run(lambda x: jnp.linalg.qr(x, mode), matrix), np.linalg.qr(matrix, mode))


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_qr_does_not_square_extreme_values(scale):
    matrix = normal(3, 3)
    q, r = run(jnp.linalg.qr, matrix * np.float32(scale))
    assert_close((q, r / np.float32(scale)), np.linalg.qr(matrix))


@pytest.mark.parametrize(
    ("algorithm", "kept"),
    [
        ("BF16_BF16_F32", 2**-7),
        ("F16_F16_F32", 2**-7 + 2**-10),
        ("TF32_TF32_F32", 2**-7 + 2**-10),
        ("BF16_BF16_F32_X6", 2**-7 + 2**-10 + 2**-20),
    ],
)
def test_dot_algorithms_round_their_factors(algorithm, kept):
    x = np.float32([1 + 2**-7 + 2**-10 + 2**-20])
    assert run(lambda x, y: lax.dot(x, y, precision=algorithm), x, np.float32([1])) == 1 + kept


def test_small_arrays_in_a_body():
    x = normal(3, 5)
    assert_close(run(lambda x: lax.reduce(x, np.float32(-9), larger_by_way_of_arrays, (1,)), x), x.max(1))


def test_collectives_over_one_device():
    def body(x):
        gathered = lax.all_gather(x, "i", tiled=True)
        moved = lax.ppermute(x, "i", [(0, 0)]) + lax.ppermute(x, "i", []) + lax.all_to_all(x, "i", 0, 0, tiled=True)
        return lax.psum(x, "i") + lax.psum_scatter(x, "i", tiled=True) + gathered + moved + lax.axis_index("i")

    mesh = Mesh(jax.devices("stretto")[:1], ("i",))
    x = np.float32([1, 2, 3])
    assert_close(
        run(jax.shard_map(body, mesh=mesh, in_specs=PartitionSpec("i"), out_specs=PartitionSpec("i")), x), 5 * x
    )


def test_polymorphic_export():
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), np.float32)
    function = jax.jit(lambda x: lax.top_k(jnp.cumsum(x, 0).reshape(-1), x.shape[0])[0][1:])
    exported = jax.export.export(function, platforms=["stretto"])(shape)
    x = normal(4, 3)
    assert_close(run(exported.call, x), -np.sort(-np.cumsum(x, 0).ravel())[1:4])


def test_stateful_generator_is_uniform():
    def draw():
        return lax.rng_uniform(2.0, 4.0, (4000,)), lax.rng_uniform(2.0, 4.0, (4000,)), lax.rng_uniform(-1, 2, (99,))

    first, second, integers = run(draw)
    assert first.min() >= 2 and first.max() < 4 and abs(first.mean() - 3) < 0.05
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1
    assert set(integers) == {-1, 0, 1}


def test_stateful_generator_moves_on_and_repeats_from_run_to_run(run_python):
    code = """
        draw = lambda *_: jax.lax.rng_uniform(0.0, 1.0, (2,))
        print(*np.concatenate([draw(), draw(), jax.lax.map(draw, jnp.arange(3)).ravel()]))
    """
    drawn = run_python(code)
    assert len(set(drawn.split())) == 10
    assert run_python(code, STRETTO_FLAGS="--stretto_backend=interpreter") == drawn


@pytest.mark.parametrize("dtype", [jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.float4_e2m1fn])
@pytest.mark.parametrize("name", ["erf", "erfc", "bessel_i1e"])
def test_special_functions_of_small_floats(name, dtype):
    x = np.array([-1.5, 0, 0.5, 1, 3], dtype)
    exact = getattr(scipy.special, name.removeprefix("bessel_"))(x.astype(np.float64))
    np.testing.assert_array_equal(getattr(lax, name)(x), exact.astype(dtype))


@pytest.mark.parametrize("dtype", [np.float32, jnp.int4])
def test_a_sink_keeps_its_operand_in_the_program(dtype):
    def sink(x):
        lax.dce_sink(jnp.sin(x).astype(dtype), prevent_mlir_dce=True)
        return x

    assert "sine" in jax.jit(sink).lower(2.0).compile().as_text()
    assert jax.jit(sink)(2.0) == 2


def test_normal_generator():
    (drawn,) = run_text("""
      func.func @main() -> tensor<4000xf32> {
        %mean = stablehlo.constant dense<1.0> : tensor<f32>
        %deviation = stablehlo.constant dense<2.0> : tensor<f32>
        %shape = stablehlo.constant dense<4000> : tensor<1xi64>
        %0 = stablehlo.rng %mean, %deviation, %shape, distribution = NORMAL
          : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<4000xf32>
        return %0 : tensor<4000xf32>
      }""")
    assert abs(drawn.mean() - 1) < 0.15 and abs(drawn.std() - 2) < 0.15


def test_batch_normalisation():
    program = """
      !X = tensor<4x3x2xf32>
      !F = tensor<3xf32>
      func.func @main(%x: !X, %scale: !F, %offset: !F, %g: !X) -> (!X, !F, !F, !X, !X, !F, !F) {
        %t:3 = "stablehlo.batch_norm_training"(%x, %scale, %offset) {epsilon = 0.1 : f32, feature_index = 1}
          : (!X, !F, !F) -> (!X, !F, !F)
        %i = "stablehlo.batch_norm_inference"(%g, %scale, %offset, %t#1, %t#2) {epsilon = 0.2 : f32, feature_index = 1}
          : (!X, !F, !F, !F, !F) -> !X
        %d:3 = "stablehlo.batch_norm_grad"(%x, %scale, %t#1, %t#2, %g) {epsilon = 0.1 : f32, feature_index = 1}
          : (!X, !F, !F, !F, !X) -> (!X, !F, !F)
        return %t#0, %t#1, %t#2, %i, %d#0, %d#1, %d#2 : !X, !F, !F, !X, !X, !F, !F
      }"""
    arguments = normal(4, 3, 2), normal(3), normal(4)[:3], normal(24).reshape(4, 3, 2)
    assert_close(run_text(program, *arguments), run_text(program, *arguments, platform="cpu"))


def test_offsets_given_at_run_time():
    program = """
      !I = tensor<1xi32>
      func.func @main(%x: tensor<4xf32>, %low: !I, %high: !I, %one: !I, %two: !I, %four: !I)
          -> (tensor<8xf32>, tensor<2xf32>) {
        %nine = stablehlo.constant dense<9.0> : tensor<f32>
        %0 = stablehlo.dynamic_pad %x, %nine, %low, %high, %one
          : (tensor<4xf32>, tensor<f32>, !I, !I, !I) -> tensor<8xf32>
        %1 = stablehlo.real_dynamic_slice %x, %one, %four, %two : (tensor<4xf32>, !I, !I, !I) -> tensor<2xf32>
        return %0, %1 : tensor<8xf32>, tensor<2xf32>
      }"""
    padded, sliced = run_text(program, np.float32([1, 2, 3, 4]), *np.int32([[-1], [2], [1], [2], [4]]))
    assert padded.tolist() == [9, 2, 9, 3, 9, 4, 9, 9]
    assert sliced.tolist() == [2, 4]


def test_tuples_if_and_a_wider_body():
    program = """
      !S = tensor<i32>
      !T = tuple<tuple<!S, !S>, !S>
      func.func @main(%x: tensor<3xi8>, %p: tensor<i1>) -> !S {
        %zero = stablehlo.constant dense<0> : tensor<i8>
        %sum = "stablehlo.reduce"(%x, %zero) ({
        ^bb0(%a: !S, %b: !S):
          %0 = stablehlo.add %a, %b : !S
          stablehlo.return %0 : !S
        }) {dimensions = array<i64: 0>} : (tensor<3xi8>, tensor<i8>) -> !S
        %size = stablehlo.get_dimension_size %x, dim = 0 : (tensor<3xi8>) -> !S
        %pair = stablehlo.tuple %sum, %sum : tuple<!S, !S>
        %all = stablehlo.tuple %pair, %size : !T
        %chosen = "stablehlo.if"(%p) ({
          stablehlo.return %sum : !S
        }, {
          %0 = stablehlo.get_tuple_element %all[1] : (!T) -> !S
          stablehlo.return %0 : !S
        }) : (tensor<i1>) -> !S
        return %chosen : !S
      }"""
    x = np.int8([100, 100, 100])
    assert [run_text(program, x, np.bool_(flag))[0] for flag in (True, False)] == [300, 3]


def test_a_complex_transform_takes_its_lengths_from_its_operand():
    program = """
      !X = tensor<2x6xcomplex<f32>>
      func.func @main(%x: !X) -> !X {
        %0 = stablehlo.fft %x, type = FFT, length = [4] : (!X) -> !X
        return %0 : !X
      }"""
    x = normal(2, 6, dtype=np.complex64)
    assert_close(run_text(program, x), [np.fft.fft(x)])


def test_unsupported_operation_names_its_source_line():
    program = """
      func.func @main(%x: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32> {
        %0 = stablehlo.set_dimension_size %x, %n, dim = 0 : (tensor<4xf32>, tensor<i32>) -> tensor<4xf32>
          loc("model.py":12:3)
        return %0 : tensor<4xf32>
      }"""
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"UNIMPLEMENTED.*set_dimension_size.*model\.py:12"):
        run_text(program, normal(4), np.int32(2))
