"""jax.numpy.linalg through cuSOLVER. test_cuda_libraries.py runs this in a process of its own."""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import lax

jax.config.update("jax_enable_x64", True)
random = np.random.default_rng(0)
TYPES = (np.float32, np.float64, np.complex64, np.complex128)


def matrices(dtype, *shape):
    values = random.normal(size=shape) + 1j * random.normal(size=shape)
    return (values if np.issubdtype(dtype, np.complexfloating) else values.real).astype(dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def run(function, *arguments):
    return jax.tree.map(np.asarray, jax.jit(function)(*arguments))


def close(actual, expected):
    tolerance = 1e-3 if np.finfo(actual.dtype).bits == 32 else 1e-10
    np.testing.assert_allclose(actual, expected, atol=tolerance, rtol=tolerance)


def has_orthonormal_columns(q):
    close(adjoint(q) @ q, np.broadcast_to(np.eye(q.shape[-1]), (*q.shape[:-2], q.shape[-1], q.shape[-1])))


def lu():
    for dtype, shape in zip(TYPES, [(2, 17, 17), (2, 20, 3), (3, 18), (17, 17)], strict=True):
        a = matrices(dtype, *shape)
        factors, _, order = run(lax.linalg.lu, a)
        least = min(shape[-2:])
        lower = np.tril(factors, -1)[..., :least] + np.eye(shape[-2], least, dtype=dtype)
        close(lower @ np.triu(factors)[..., :least, :], np.take_along_axis(a, order[..., None], -2))
    a, b = matrices(np.float64, 18, 18), matrices(np.float64, 18)
    close(run(jnp.linalg.solve, a, b), np.linalg.solve(a, b))
    assert run(jnp.linalg.det, np.ones((17, 17), np.float32)) == 0


def qr():
    cases = [((2, 20, 5), "reduced"), ((5, 18), "reduced"), ((2, 18, 4), "complete"), ((17, 17), "reduced")]
    for dtype, (shape, mode) in zip(TYPES, cases, strict=True):
        a = matrices(dtype, *shape)
        q, r = run(lambda a, mode=mode: jnp.linalg.qr(a, mode), a)
        close(q @ np.triu(r), a)
        has_orthonormal_columns(q)


def reflectors():
    for dtype, left, transpose in zip(TYPES, (True, False, False, True), (False, True, False, True), strict=True):
        (packed, taus), _ = scipy.linalg.qr(a := matrices(dtype, 18, 5), mode="raw")
        q = adjoint(scipy.linalg.qr(a)[0]) if transpose else scipy.linalg.qr(a)[0]
        c = matrices(dtype, *((18, 3) if left else (3, 18)))
        product = run(lambda *x, s=left, t=transpose: lax.linalg.ormqr(*x, left=s, transpose=t), packed, taus, c)
        close(product, q @ c if left else c @ q)


def eigh():
    for dtype, n, side in zip(TYPES, (3, 33, 33, 6), "LULU", strict=True):
        a = matrices(dtype, 3, n, n)
        a += adjoint(a)
        given = np.where(np.tri(n, dtype=bool) if side == "L" else np.tri(n, dtype=bool).T, a, np.nan)
        given[1, 0, 0] = np.inf
        w, v = run(lambda a, side=side: jnp.linalg.eigh(a, side, symmetrize_input=False), given)
        assert np.isnan(w[1]).all() and np.isnan(v[1]).all()
        close(w[::2], np.linalg.eigvalsh(a[::2]))
        close((v * w[:, None])[::2] @ adjoint(v[::2]), a[::2])


def tridiagonal():
    for dtype, lower in ((np.float32, True), (np.complex128, False)):
        a = matrices(dtype, 2, 5, 5)
        a += adjoint(a)
        _, d, e, _ = run(lambda a, lower=lower: lax.linalg.tridiagonal(a, lower=lower), a)
        for i in range(2):
            close(scipy.linalg.eigvalsh_tridiagonal(d[i], e[i]).astype(d.dtype), np.linalg.eigvalsh(a[i]))


def svd():
    for i, shape in enumerate([(5, 3), (3, 5), (33, 4), (4, 33)]):
        for j, full in enumerate((False, True, None)):
            a = matrices(TYPES[(i + j + 1) % 4], 3, *shape)
            a[1, 1, 2] = np.nan
            found = run(lambda a, full=full: jnp.linalg.svd(a, bool(full), compute_uv=full is not None), a)
            s = found if full is None else found.S
            assert np.isnan(s[1]).all()
            close(s[::2], np.linalg.svd(a[::2], compute_uv=False))
            if full is not None:
                u, vt, least = found.U[::2], found.Vh[::2], min(shape)
                close(u[..., :least] * s[::2, None] @ vt[:, :least], a[::2])
                has_orthonormal_columns(u)
                has_orthonormal_columns(adjoint(vt))


def eig():
    for dtype in TYPES:
        a = matrices(dtype, 4, 7, 7)
        a[3, 2, 1] = np.nan
        w, v = run(jnp.linalg.eig, a)
        assert np.isnan(w[3]).all() and w[:3].imag.any()
        close(a[:3] @ v[:3], v[:3] * w[:3, None])
        close(np.linalg.norm(v[:3], axis=1), np.ones((3, 7)))
    close(np.sort(abs(run(jnp.linalg.eigvals, a[0]))), np.sort(abs(np.linalg.eigvals(a[0]))))


def the_operand_survives_and_gradients_flow():
    a = matrices(np.float64, 4, 4)
    given = jnp.asarray(a)
    u, _, vt = np.linalg.svd(a)
    close(run(jax.grad(lambda a: jnp.linalg.svd(a, compute_uv=False).sum()), given), u @ vt)
    np.testing.assert_array_equal(given, a)


def more_matrices_than_one_call_takes():
    a = matrices(np.float32, 32768 + 3, 1, 1)
    close(run(jnp.linalg.eigvalsh, a), a[:, 0])


def on_each_gpu():
    a = matrices(np.float64, 3, 3)
    for device in jax.devices():
        close(run(jnp.linalg.svdvals, jax.device_put(a, device)), np.linalg.svd(a, compute_uv=False))


CASES = (
    lu,
    qr,
    reflectors,
    eigh,
    tridiagonal,
    svd,
    eig,
    the_operand_survives_and_gradients_flow,
    more_matrices_than_one_call_takes,
    on_each_gpu,
)
