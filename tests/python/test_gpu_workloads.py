"""Whole workloads on a GPU, through JAX, against the interpreter."""

import pickle

import numpy as np
from gpu_workloads import REDUCED_SIZES, needs_workloads

COMPUTE = """
import pickle, gpu_workloads
results = {{}}
for name in gpu_workloads.REDUCED_SIZES:
    function, arguments = gpu_workloads.load(name, reduced=True)
    results[name] = [np.asarray(leaf) for leaf in jax.tree.leaves(jax.jit(function)(*arguments))]
with open({path!r}, "wb") as file:
    pickle.dump(results, file)
"""


@needs_workloads
def test_workloads_have_the_interpreters_bits(run_python, run_on_gpus, tmp_path, request):
    on_gpu, interpreted = tmp_path / "gpu", tmp_path / "interpreter"
    run_on_gpus(COMPUTE.format(path=str(on_gpu)), flags="--xla_gpu_autotune_level=0")
    prelude = f"import sys; sys.path.append({str(request.path.parent)!r})"
    run_python(prelude + COMPUTE.format(path=str(interpreted)), STRETTO_FLAGS="--stretto_backend=interpreter")
    actual, expected = (pickle.loads(path.read_bytes()) for path in (on_gpu, interpreted))

    assert len(expected) == len(REDUCED_SIZES) == 18
    assert all(np.isfinite(leaf.astype(float)).all() for leaves in expected.values() for leaf in leaves)
    # Tensor cores round their sums in their own way, which may move a bf16 result to its neighbour.
    (product,), (wanted,) = actual.pop("matmul_bf16"), expected.pop("matmul_bf16")
    np.testing.assert_allclose(product.astype(float), wanted.astype(float), rtol=2**-7, atol=1e-3)
    differing = [name for name in expected if list(map(bytes_of, actual[name])) != list(map(bytes_of, expected[name]))]
    assert not differing


def bytes_of(array):
    return array.dtype, array.shape, array.tobytes()
