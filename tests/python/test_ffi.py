"""Users' own handlers, and the libraries that JAX itself reaches through the FFI."""

import ctypes
import gc
import importlib.metadata
import shutil
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.errors import JaxRuntimeError
from jax.experimental import sparse


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    compiler = shutil.which("c++") or shutil.which("clang++-19") or pytest.skip("there is no C++ compiler")
    path = tmp_path_factory.mktemp("ffi") / "handlers.so"
    source = Path(__file__).with_name("ffi_handlers.cc")
    subprocess.run(
        [compiler, "-std=c++17", "-w", "-shared", "-fPIC", "-I", jax.ffi.include_dir(), source, "-o", path], check=True
    )
    library = ctypes.CDLL(str(path))
    library.CounterId.restype = library.CounterInfo.restype = ctypes.c_void_p
    capsule = jax.ffi.pycapsule
    counter = {"type_id": capsule(library.CounterId()), "type_info": capsule(library.CounterInfo())}
    jax.ffi.register_ffi_type("counter", counter)
    jax.ffi.register_ffi_target("affine", capsule(library.Affine))
    jax.ffi.register_ffi_target("increment", capsule(library.Increment))
    jax.ffi.register_ffi_target("own_affine", capsule(library.Affine), platform="stretto")
    jax.ffi.register_ffi_target(
        "count", {"instantiate": capsule(library.MakeCounter), "execute": capsule(library.CountLater)}
    )
    return library


def affine(x, scale=2.0, target="affine", **options):
    call = jax.ffi.ffi_call(target, jax.ShapeDtypeStruct(x.shape, x.dtype), **options)
    return call(x, scale=np.float32(scale), offsets=np.int32([10, 20]), label="abc")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"target": "own_affine"},
        {"input_output_aliases": {0: 0}},
        {"input_layouts": [(1, 0)], "output_layouts": (1, 0)},
    ],
)
def test_handler_gets_its_attributes_and_arrays(library, options):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(jax.jit(lambda x: affine(x, **options) - x)(x), x + 36)


@pytest.mark.parametrize("backend", ["compiled", "interpreter"])
def test_aliased_argument_is_the_results_memory_even_if_the_array_lives_on(library, backend):
    x = jnp.arange(3.0)
    increment = jax.ffi.ffi_call("increment", x, input_output_aliases={0: 0})
    options = {"stretto_backend": backend} if backend == "interpreter" else {}
    np.testing.assert_array_equal(jax.jit(increment, compiler_options=options)(x), [1, 2, 3])
    np.testing.assert_array_equal(x, [0, 1, 2])


def test_handlers_error_reaches_whoever_reads_the_result(library):
    with pytest.raises((JaxRuntimeError, ValueError), match="INVALID_ARGUMENT: the scale is negative"):
        (affine(jnp.ones(2), scale=-1) + 1).block_until_ready()
    assert affine(jnp.ones(1)) == 35


def test_state_lasts_as_long_as_the_executable(library):
    count = jax.jit(lambda: jax.ffi.ffi_call("count", jnp.float32(0), has_side_effect=True)())
    assert [float(count()) for _ in range(3)] == [1, 2, 3]
    assert library.LiveCounters() == 1
    jax.clear_caches()
    gc.collect()
    assert library.LiveCounters() == 0


@pytest.mark.parametrize(
    ("handler", "message"),
    [
        ("ReadOther", "set with another type"),
        ("SetStateAgain", "already set"),
        ("GetStateWithoutStage", "older XLA FFI"),
        ("Throw", "UNKNOWN: .*far out.*'Throw'"),
    ],
)
def test_a_handlers_mistake_is_an_error(library, handler, message):
    stages = {"instantiate": jax.ffi.pycapsule(library.MakeCounter), "execute": jax.ffi.pycapsule(library[handler])}
    jax.ffi.register_ffi_target(handler, stages, platform="stretto")
    with pytest.raises((JaxRuntimeError, ValueError), match=message):
        jax.ffi.ffi_call(handler, jnp.float32(0))().block_until_ready()


def test_an_error_with_the_code_of_success_is_none(library):
    jax.ffi.register_ffi_target("succeed", jax.ffi.pycapsule(library.SucceedByError), platform="stretto")
    assert jax.ffi.ffi_call("succeed", jnp.float32(0))() == 5


def test_a_handler_knows_its_run_and_its_device(library, run_python):
    code = """
        import ctypes
        jax.ffi.register_ffi_target("locate", jax.ffi.pycapsule(ctypes.CDLL(os.environ["HANDLERS"]).Locate))
        locate = jax.ffi.ffi_call("locate", jnp.zeros(2, np.int32))
        mesh = jax.sharding.Mesh(jax.devices()[:0:-1], ("x",))
        twice = jax.jit(jax.shard_map(lambda x: locate(locate(x))[None], mesh=mesh, in_specs=jax.P("x"),
                                      out_specs=jax.P("x"), check_vma=False))
        (runs, devices), (later_runs, _) = (np.asarray(twice(np.zeros(2))).T for _ in range(2))
        print(devices, len(set(runs)), len({*runs, *later_runs}))
    """
    assert run_python(code, HANDLERS=library._name, JAX_NUM_CPU_DEVICES=3) == "[2 1] 1 2"


def test_registration_before_the_back_end_starts(library, run_python):
    code = """
        import ctypes
        library, capsule = ctypes.CDLL(os.environ["HANDLERS"]), jax.ffi.pycapsule
        library.CounterId.restype = library.CounterInfo.restype = ctypes.c_void_p
        counter = {"type_id": capsule(library.CounterId()), "type_info": capsule(library.CounterInfo())}
        stages = {"instantiate": capsule(library.MakeCounter), "execute": capsule(library.CountLater)}
        jax.ffi.register_ffi_type("counter", counter)
        jax.ffi.register_ffi_target("count", stages)
        print(jax.ffi.ffi_call("count", jnp.float32(0))())
    """
    assert run_python(code, HANDLERS=library._name) == "1.0"


def test_unknown_target_is_named_with_how_to_register_it():
    with pytest.raises(JaxRuntimeError, match=r"test_ffi.py:\d+.*'missing'.*jax.ffi.register_ffi_target"):
        affine(jnp.ones(2), target="missing")


def positive(a):
    return a @ a.conj().mT + a.shape[-1] * jnp.eye(a.shape[-1], dtype=a.dtype)


def band(a):
    return a[..., 0].at[..., 0].set(0), a[..., 1] + 8, a[..., 2].at[..., -1].set(0)


LINEAR_ALGEBRA = {
    "cholesky": lambda a: jnp.linalg.cholesky(positive(a)),
    "solve": lambda a: jnp.linalg.solve(positive(a), a),
    "lu": lax.linalg.lu,
    "qr": jnp.linalg.qr,
    "pivoted_qr": lambda a: lax.linalg.qr(a, pivoting=True),
    "eigh": lambda a: jnp.linalg.eigvalsh(positive(a)),
    "eig": jnp.linalg.eigvals,
    "svd": lambda a: jnp.linalg.svd(a)[1],
    "schur": lax.linalg.schur,
    "hessenberg": lax.linalg.hessenberg,
    "tridiagonal": lax.linalg.tridiagonal,
    "tridiagonal_solve": lambda a: lax.linalg.tridiagonal_solve(*band(a), a),
    "gradient": jax.grad(lambda a: jnp.linalg.slogdet(positive(a))[1].sum() + jnp.linalg.svd(a)[1].sum()),
}


@pytest.mark.parametrize("name", LINEAR_ALGEBRA)
@pytest.mark.parametrize(("size", "dtype"), [(5, np.complex64), (19, np.float32)])
def test_linear_algebra_agrees_with_xla(on_xla, name, size, dtype):
    parts = np.random.default_rng(0).normal(size=(2, 3, size, size))
    a = dtype(parts[0] + 1j * parts[1] if dtype is np.complex64 else parts[0])
    ours, theirs = jax.jit(LINEAR_ALGEBRA[name])(a), on_xla(LINEAR_ALGEBRA[name], a)
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, rtol=1e-3, atol=1e-3), ours, theirs)


@pytest.mark.skipif(
    any(line.startswith("scipy") and "extra" not in line for line in importlib.metadata.requires("jaxlib")),
    reason="this jaxlib needs SciPy",
)
def test_lapack_runs_without_scipy(run_python):
    code = """
    import sys
    sys.modules.update(dict.fromkeys(["scipy", "scipy.linalg"]))
    print(jnp.linalg.eigvalsh(jnp.diag(jnp.array([2.0, 1.0]))))"""
    assert run_python(code) == "[1. 2.]"


def test_a_library_that_fails_to_start_is_named(run_python):
    code = """
    from stretto import _jax_private
    _jax_private.initialize_lapack = lambda: 1 / 0
    try:
        jnp.linalg.eigvalsh(jnp.eye(2))
    except jax.errors.JaxRuntimeError as error:
        print(error)"""
    assert "could not be set up: ZeroDivisionError" in run_python(code)


def test_lapack_repeats_at_any_thread_count_and_batch_size(run_python):
    code = """
        import hashlib
        a = np.random.default_rng(0).normal(size=(3, 301, 301)).astype(np.float32)
        for function in (jax.lax.linalg.lu, jnp.linalg.eigh):
            alone, batched = np.asarray(function(a[1])[0]), np.asarray(function(a)[0])
            assert alone.tobytes() == batched[1].tobytes()
            print(hashlib.sha256(batched).hexdigest())
    """
    one, many = (run_python(code, OPENBLAS_NUM_THREADS=n, STRETTO_FLAGS=f"--stretto_threads={n}") for n in (1, 4))
    assert one == many


def test_sparse():
    dense = np.float32([[4, 0, 1], [0, 3, 0], [2, 0, 5]])
    vector = np.float32([1, 2, 3])
    rows = sparse.BCSR.fromdense(dense)
    for matrix in (sparse.BCOO.fromdense(dense), rows):
        np.testing.assert_array_equal(matrix @ vector, dense @ vector)
        np.testing.assert_array_equal(matrix @ dense, dense @ dense)
    solution = sparse.linalg.spsolve(rows.data, rows.indices, rows.indptr, dense @ vector)
    np.testing.assert_allclose(solution, vector, rtol=1e-6)
