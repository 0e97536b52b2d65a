"""Dots and convolutions from JAX, on a GPU."""

import re


def test_a_training_step_has_epilogues_and_the_cpus_bits(run_on_gpus, run_python, tmp_path):
    code = """
    import hashlib
    def loss(weights, x):
        for w, b in weights:
            x = jax.nn.gelu(x @ w + b)
        return (x * x).sum()
    def step(weights, x):
        return jax.tree.map(lambda w, g: w - 0.01 * g, weights, jax.grad(loss)(weights, x))
    random = np.random.default_rng(0)
    array = lambda *shape: random.normal(size=shape).astype(np.float32) / 4
    weights, x = [(array(33, 48), array(48)), (array(48, 20), array(20))], array(300, 33)
    train = jax.jit(lambda weights, x: jax.lax.fori_loop(0, 2, lambda _, now: step(now, x), weights))
    print(hashlib.sha256(b"".join(np.asarray(it).tobytes() for it in jax.tree.leaves(train(weights, x)))).hexdigest())
    """
    assert run_on_gpus(code, flags=f"--xla_dump_to={tmp_path}") == run_python(code)
    (dump,) = tmp_path.glob("*lambda*gpu_after_optimizations.txt")
    bodies = re.split(r"\n}\n", dump.read_text())
    assert any(" dot(" in body and " tanh(" in body for body in bodies)
    assert any(" dot(" in body and " subtract(" in body for body in bodies)


def test_tensor_cores_take_what_asks_for_them_alike_under_jit(run_on_gpus, tmp_path):
    code = """
    random = np.random.default_rng(0)
    x, w = (random.normal(size=shape).astype(np.float32) for shape in [(24, 72), (72, 40)])
    tf32 = jax.lax.DotAlgorithmPreset.TF32_TF32_F32
    for dtype, precision, error in [(jnp.float32, tf32, 3e-2), (jnp.float16, None, 5e-2), (jnp.bfloat16, None, 0.5)]:
        layer = lambda x, w: jnp.maximum(jnp.dot(x.astype(dtype), w.astype(dtype), precision=precision) + 1, 0)
        whole = np.asarray(jax.jit(layer)(x, w), np.float32)
        assert 1e-4 < np.abs(whole - np.maximum(x @ w + 1, 0)).max() < error
        assert np.array_equal(whole, np.asarray(layer(jnp.asarray(x), jnp.asarray(w)), np.float32))
        assert np.array_equal(whole[:1], np.asarray(jax.jit(layer)(x[:1], w), np.float32))
    """
    run_on_gpus(code, flags=f"--xla_dump_to={tmp_path}")
    code = "".join(path.read_text() for path in tmp_path.glob("*.ptx"))
    assert set(re.findall(r"mma\.sync\.aligned\.(\w+)\.row\.col\.f32\.(\w+)", code)) == {
        ("m16n8k8", "tf32"),
        ("m16n8k16", "f16"),
        ("m16n8k16", "bf16"),
    }


def test_no_window_or_prologue_changes_a_bit_on_tensor_cores(run_on_gpus):
    code = """
    random = np.random.default_rng(0)
    array = lambda dtype, *shape: jnp.asarray(random.normal(size=shape), dtype)
    mesh, P = jax.sharding.Mesh(np.array(jax.devices()), ("i",)), jax.P
    tf32 = lambda x, w: jnp.dot(x, w, precision=jax.lax.DotAlgorithmPreset.TF32_TF32_F32)

    def is_windowed(body, specs, result, *arguments):
        function = jax.jit(jax.shard_map(body, mesh=mesh, in_specs=specs, out_specs=result, check_vma=False))
        flag = "xla_jf_spmd_threshold_for_windowed_einsum_mib"
        plain, windowed = (function.lower(*arguments).compile({flag: value}) for value in (1 << 20, 0))
        assert np.array_equal(plain(*arguments), windowed(*arguments))
        return "collective-permute" in windowed.as_text()

    gathering = lambda x, w: jnp.dot(x, jax.lax.all_gather(w, "i", tiled=True), preferred_element_type=jnp.float32)
    for terms in (1024, 4352):
        x, w = array(jnp.bfloat16, 4, terms), array(jnp.bfloat16, terms, 8)
        print(is_windowed(gathering, (P(), P("i")), P(), x, w))
    scattering = lambda x, w: jax.lax.psum_scatter(tf32(x, w), "i", tiled=True)
    print(is_windowed(scattering, (P(None, "i"), P("i")), P("i"), array(np.float32, 8, 80), array(np.float32, 80, 8)))

    x, w = array(np.float32, 2, 600), np.asarray(array(np.float32, 600, 128))
    assert np.array_equal(jax.jit(lambda x: tf32(x, w))(x), jax.jit(tf32)(x, w))
    """
    assert run_on_gpus(code, 2, libraries=["libnccl.so.2"]).split() == ["False", "True", "True"]
