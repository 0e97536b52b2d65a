"""Registration, flags, and bad input."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.errors import JaxRuntimeError


@pytest.mark.parametrize(("platforms", "expected"), [("", "stretto"), ("stretto", "stretto"), ("cpu", "cpu")])
def test_jax_platforms_selects_the_back_end(run_python, platforms, expected):
    code = """
        x = jax.jit(lambda x: jax.pure_callback(np.negative, x, x))(jnp.float32(2))
        print(x.device.platform, x)
    """
    assert run_python(code, JAX_PLATFORMS=platforms) == f"{expected} -2.0"


def test_own_flags_work_in_xla_flags_and_children_inherit_them(run_python, tmp_path):
    flags = f"--stretto_subnormals=keep --xla_dump_to='{tmp_path}/a b' --stretto_threads=5"
    code = """
        def tiny(x): return x * 0.5
        print(float(jax.jit(tiny)(np.float32(2e-38))) > 0, "3 threads" in jax.devices()[0].client.platform_version)
        print(jax.device_put(1, jax.devices("cpu")[0]) + 1, os.environ["XLA_FLAGS"])
    """
    assert run_python(code, XLA_FLAGS=flags, STRETTO_FLAGS="--stretto_threads=3") == f"True True\n2 {flags}"
    assert "multiply" in (tmp_path / "a b/module_0000.jit_tiny.before_optimizations.txt").read_text()


def test_bad_flag_in_the_environment_is_named(run_python):
    code = """
        try: jnp.ones(1)
        except RuntimeError as error: print(error)
    """
    assert "STRETTO_FLAGS: --stretto_threads takes a whole" in run_python(code, STRETTO_FLAGS="--stretto_threads=x")


def test_compiler_options_set_flags_for_one_program():
    def half(**options):
        return float(jax.jit(lambda x: x * 0.5, compiler_options=options)(np.float32(2e-38)))

    assert half(stretto_subnormals="keep", stretto_threads=1) > 0
    assert half(stretto_subnormals="flush", xla_cpu_enable_fast_math=False) == 0
    assert np.float32(2e-38) * np.float32(0.5) > 0, "the caller's floating-point mode is restored"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"stretto_max_isa": "sse"}, "stretto_max_isa takes one of avx2"), ({"speed": 11}, "No such compile option")],
)
def test_bad_compiler_option_is_named(options, message):
    with pytest.raises(JaxRuntimeError, match=message):
        jax.jit(jnp.sin, compiler_options=options)(1.0)
    assert jnp.sin(0.0) == 0


def test_module_name_cannot_leave_the_dump_directory(tmp_path):
    def function(x):
        return x + 1

    function.__name__ = "../" * 3 + "x" * 300
    jax.jit(function, compiler_options={"xla_dump_to": str(tmp_path)})(1)
    assert len(list(tmp_path.glob("module_????.before_optimizations.txt"))) == 1


def test_allocation_too_large_for_the_machine():
    with pytest.raises((JaxRuntimeError, ValueError), match="RESOURCE_EXHAUSTED.*Out of memory"):
        jnp.zeros((1 << 24, 1 << 24))
    assert jnp.zeros(3).sum() == 0


def test_out_of_range_indices_and_division_by_zero_give_xlas_values(on_xla):
    def function(x, indices, zero):
        least = jnp.full_like(x, np.iinfo(np.int32).min)
        divisions = lax.div(x, zero), lax.rem(x, zero), lax.div(least, zero - 1), lax.rem(least, zero - 1)
        return x[indices], x.at[indices].add(1), lax.dynamic_slice(x, indices[:1], (2,)), *divisions

    arguments = np.arange(4, dtype=np.int32), np.int32([2**31 - 1, -9, 1]), np.zeros(4, np.int32)
    np.testing.assert_equal(jax.device_get(jax.jit(function)(*arguments)), jax.device_get(on_xla(function, *arguments)))


def test_rules_and_branches_that_name_the_cpu_apply():
    from jax.extend.core import Primitive
    from jax.interpreters import mlir

    double = Primitive("double")
    double.def_abstract_eval(lambda x: x)
    mlir.register_lowering(double, mlir.lower_fun(lambda x: 2 * x, multiple_results=False), platform="cpu")
    assert jax.jit(double.bind)(3) == 6

    assert jax.jit(lambda x: lax.platform_dependent(x, cpu=lambda x: x + 1, cuda=lambda x: x + 2))(0) == 1
    assert lax.platform_dependent(0, cpu=lambda x: x + 1, default=lambda x: x + 2) == 1
    assert jax.jit(lambda x: lax.platform_dependent(x, cpu=lambda x: x + 1, stretto=lambda x: x + 2))(0) == 2


@pytest.mark.parametrize("platforms", [None, ["cpu"], ["cuda", "cpu"]])
def test_exported_functions_run(platforms):
    def function(x):
        return lax.platform_dependent(x, cpu=jnp.linalg.cholesky, default=jnp.negative)

    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, n"), np.float32)
    exported = jax.export.export(jax.jit(function), platforms=platforms)(shape)
    np.testing.assert_array_equal(exported.call(4 * jnp.eye(3)), 2 * np.eye(3))


def test_special_functions_whose_rules_differ_between_versions_of_jax(on_xla):
    def function(x):
        return [special(x) for special in (lax.erf, lax.erfc, lax.erf_inv, lax.lgamma, lax.digamma, lax.bessel_i1e)]

    x = np.float32([0.01, 0.3, 0.9])
    np.testing.assert_allclose(jax.jit(function)(x), on_xla(function, x), rtol=1e-5)


def test_powers_of_two_are_exact():
    exponents = np.arange(-126, 128, dtype=np.float32)
    powers = np.ldexp(np.float32(1), exponents.astype(int))
    np.testing.assert_array_equal(lax.exp2(exponents), powers)
    if hasattr(lax, "log2"):
        np.testing.assert_array_equal(lax.log2(powers), exponents)
        x = np.float32([0, -1, np.inf, np.nan, 0.999, 1.001, 3, 1e30])
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(lax.log2(x), np.log2(x), rtol=3e-7)


@pytest.mark.skipif(not hasattr(lax, "fma"), reason="this JAX has no lax.fma")
@pytest.mark.parametrize("dtype", [jnp.float32, jnp.float16, jnp.bfloat16])
def test_fma_rounds_once(dtype):
    step = float(jnp.finfo(dtype).eps) * 8
    a, b = jnp.full(3, 1 + step, dtype), jnp.full(3, 1 - step, dtype)
    np.testing.assert_array_equal(np.float64(lax.fma(a, b, dtype(-1))), np.full(3, -step * step))


def test_interpreted_pallas():
    from jax.experimental import pallas

    def kernel(x, out):
        out[...] = 2 * x[...]

    x = jnp.arange(8.0)
    np.testing.assert_array_equal(pallas.pallas_call(kernel, out_shape=x, interpret=True)(x), 2 * np.arange(8))
