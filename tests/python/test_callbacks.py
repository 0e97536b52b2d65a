"""Python callbacks and other effects."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.errors import JaxRuntimeError
from jax.experimental import checkify, io_callback


def test_pure_callback_with_several_operands_and_results():
    def host(a, b, empty):
        return np.asarray(a).T + b, np.asarray(a > 2), empty

    def function(a, b):
        shapes = (jax.ShapeDtypeStruct((3, 2), a.dtype), jax.ShapeDtypeStruct((2, 3), bool), a[:0])
        return jax.pure_callback(host, shapes, a * 2, b + 1, a[:0])

    a = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_equal(jax.device_get(jax.jit(function)(a, 1.0)), host(a * 2, 2, a[:0]))


def test_ordered_effects_keep_their_order_in_loops_and_across_calls():
    log = []

    def note(x):
        io_callback(lambda x: log.append(int(x)), None, x, ordered=True)

    @jax.jit
    def function(start):
        note(start)
        lax.fori_loop(1, 4, lambda i, _: lax.cond(i % 2 == 1, note, lambda x: note(-x), start + i), None)

    function(10)
    function(20)
    jax.effects_barrier()
    assert log == [10, 11, -12, 13, 20, 21, -22, 23]


def test_debug_print(capsys):
    def function(x):
        for _ in range(2):
            jax.debug.print("x is {}", x)
        jax.debug.print("done", ordered=True)

    jax.jit(function)(7)
    jax.effects_barrier()
    assert capsys.readouterr().out == "x is 7\nx is 7\ndone\n"


def test_exception_reaches_the_caller_and_the_next_call_works():
    def host(x):
        if x < 0:
            raise ValueError("no negatives")
        return x

    function = jax.jit(lambda x: jax.pure_callback(host, x, x) + 1)
    with pytest.raises(JaxRuntimeError, match="no negatives"):
        function(-1).block_until_ready()
    assert function(1) == 2


def test_callback_may_run_programs_and_sees_the_callers_subnormals():
    def host(x):
        assert np.float32(2e-38) * np.float32(0.5) > 0
        x = jax.device_put(x, jax.devices()[0])
        return jax.jit(lambda x: lax.while_loop(lambda x: x < 100, lambda x: x * 2, x))(x)

    assert jax.jit(lambda x: jax.pure_callback(host, x, x))(3) == 192


def test_checkify():
    def function(x):
        checkify.check(x > 0, "{x} is not positive", x=x)
        return x

    error, _ = jax.jit(checkify.checkify(function))(-1)
    assert "-1 is not positive" in error.get()


def test_mutable_array_references():
    counts = jax.new_ref(jnp.zeros(3))

    @jax.jit
    def count(index):
        counts[index] += 1

    for index in (0, 2, 2):
        count(index)
    np.testing.assert_array_equal(counts[...], [1, 0, 2])
