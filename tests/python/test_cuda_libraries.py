"""Programs that call NVIDIA's libraries, or their doubles."""

import ctypes.util
import re

import pytest
from gpus import IS_REAL, needs_test_driver

SOLVERS = ("libcusolver.so.12", "libcublas.so.13")

needs_lapack = pytest.mark.skipif(
    not IS_REAL and not ctypes.util.find_library("lapack"), reason="the double of cuSOLVER needs liblapack.so.3"
)


@pytest.fixture
def run_with_libraries(run_on_gpus):
    """As `run_on_gpus`, but skips the test if a machine with a real GPU lacks a library."""

    def run(*arguments):
        try:
            return run_on_gpus(*arguments)
        except AssertionError as error:
            if IS_REAL and (missing := re.search(r"NVIDIA's .*, which cannot be loaded", str(error))):
                pytest.skip(f"it needs {missing[0]}")
            raise

    return run


@needs_lapack
def test_linear_algebra_runs_on_cusolver(run_with_libraries, tmp_path):
    code = """
        import linalg_on_a_gpu
        errors = os.dup(2)
        os.dup2(1, 2)
        try:
            for case in linalg_on_a_gpu.CASES:
                case()
        finally:
            os.dup2(errors, 2)
    """
    warnings = run_with_libraries(code, 1 if IS_REAL else 2, f"--xla_dump_to={tmp_path}", SOLVERS)
    assert warnings == ""
    dumps = "".join(path.read_text() for path in tmp_path.glob("*.txt"))
    assert set(re.findall(r"call cu\w+ (\w+) of", dumps)) == {
        *("getrf", "getrfBatched", "geqrf", "orgqr", "ormqr", "sytrd"),
        *("syevd", "syevjBatched", "gesvd", "gesvdjBatched", "geev"),
    }


def test_what_cusolver_lacks_runs_on_the_host_with_a_warning(run_on_gpus):
    code = """
        os.dup2(1, 2)
        a = np.random.default_rng(0).normal(size=(5, 5)).astype(np.float32)
        t, z = map(np.asarray, jax.scipy.linalg.schur(a))
        np.testing.assert_allclose(z @ t @ z.T, a, atol=1e-4)
        w, left = map(np.asarray, jax.lax.linalg.eig(a, compute_right_eigenvectors=False))
        np.testing.assert_allclose(left.conj().T @ a, w[:, None] * left.conj().T, atol=1e-4)
    """
    assert run_on_gpus(code).count("runs on the host") == 2


def test_a_network_and_its_gradient_run_on_cublaslt_and_cudnn(run_with_libraries, tmp_path):
    code = """
        def loss(weights, images):
            features = jax.lax.conv_general_dilated(
                images * weights[2], weights[0], (2, 2), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
            )
            return jnp.square(jax.nn.relu(features).reshape(-1, 24) @ weights[1]).sum()

        random = np.random.default_rng(0)
        *weights, images = (
            random.normal(size=shape).astype(np.float32) for shape in [(3, 3, 4, 24), (24, 20), (4,), (2, 12, 12, 4)]
        )
        found = jax.jit(jax.grad(loss))(weights, images)
        with jax.default_device(jax.devices("cpu")[0]):
            expected = jax.jit(jax.grad(loss))(weights, images)
        for mine, theirs in zip(found, expected):
            np.testing.assert_allclose(mine, theirs, atol=1e-4 * np.abs(theirs).max())
    """
    flags = f"--xla_gpu_enable_triton_gemm=false --xla_dump_to={tmp_path}"
    run_with_libraries(code, 1, flags, ("libcublasLt.so.13", "libcudnn.so.9"))
    dumps = "".join(path.read_text() for path in tmp_path.glob("*.txt"))
    for call in ("cuBLASLt", "cuDNN forward", "cuDNN backward-data", "cuDNN backward-filter"):
        assert f"call {call}" in dumps


@needs_test_driver
def test_a_missing_library_is_named(run_on_gpus):
    """A driver for CUDA 12 cannot use the doubles, which have the names of CUDA 13."""
    if "12" in (ctypes.util.find_library("cublas") or ""):
        pytest.skip("this machine has the libraries of CUDA 12")
    code = """
        a = jnp.ones((24, 24))
        for function in (jnp.linalg.eigvalsh, lambda a: a @ a):
            try:
                jax.jit(function)(a).block_until_ready()
            except jax.errors.JaxRuntimeError as error:
                print(str(error).splitlines()[0])
        print((a + 1).sum())
    """
    solver, blas, total = run_on_gpus(code, 1, "--xla_gpu_enable_triton_gemm=false", version=12040).splitlines()
    assert re.match(r"FAILED_PRECONDITION: .*needs NVIDIA's cuSOLVER.*libcusolver.so.11.*pip install", solver)
    assert re.match(r"FAILED_PRECONDITION: .*triton_gemm=false needs NVIDIA's cuBLASLt.*pip install", blas)
    assert total == "1152.0"
