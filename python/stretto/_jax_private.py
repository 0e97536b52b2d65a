"""Every use of JAX's private API. JAX opens several features only to platforms that it knows by name; each function
here opens one to Stretto, and changes nothing for other platforms."""

import ctypes
import dataclasses
import functools
import os
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.extend.backend
import jax.interpreters.mlir
import numpy as np
from jax._src import (
    array,
    callback,
    compilation_cache,
    config,
    core,
    custom_partitioning,
    dispatch,
    distributed,
    dlpack,
    mesh,
    op_shardings,
    sharding_impls,
    xla_bridge,
)
from jax._src.interpreters import mlir
from jax._src.lax import parallel
from jax._src.lib import _jax, lapack, xla_client
from jax._src.numpy import array_constructors

from stretto import PLATFORM

Function = Callable[..., Any]

_STABLEHLO_VERSION = "1.15.0"  # as in src/pjrt/plugin.cc
_INTERRUPTED = "CANCELLED: the compile was interrupted"  # as in src/base/cancellation.cc

# By the key that an InspectSharding call carries. The program keeps each alive.
_inspectors: weakref.WeakValueDictionary[bytes, Function] = weakref.WeakValueDictionary()


class _Disguised:
    """An object with some attributes replaced."""

    def __init__(self, original: object, **replaced: object) -> None:
        self.__dict__.update(replaced, _original=original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


def _wrap(owner: object, name: str) -> Callable[[Function], Function]:
    """Replaces a function with the decorated one, whose first argument is the original."""

    def replace(wrapper: Function) -> Function:
        original = getattr(owner, name)

        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        setattr(owner, name, replacement)
        return replacement

    return replace


def parse_xla_flags() -> None:
    _ = xla_client.CompileOptions().executable_build_options.debug_options


def portable_bytecode(lowered: Any) -> bytes:
    """The program as the plugin would be sent it."""
    module = mlir.module_to_bytecode(lowered.compiler_ir("stablehlo"))
    return bytes(_jax.mlir.serialize_portable_artifact(module, _STABLEHLO_VERSION, True))


def register_plugin(library: Path, priority: int, options: Callable[[], dict[str, Any]]) -> None:
    xla_bridge._nonexperimental_plugins.add(PLATFORM)
    xla_bridge.register_plugin(PLATFORM, priority=priority, library_path=str(library), options=options)


class _PlainError(RuntimeError):
    """JAX formats a client's failure into advice to uninstall the plugin. This one is raised in place of that."""

    def __format__(self, specification: str) -> str:
        raise RuntimeError(str(self)) from None


def report_plainly(opening: str) -> None:
    """A client's failure that has this opening is reported in its own words, and again whenever JAX is asked again."""

    @_wrap(xla_bridge, "_init_backend")
    def start(original: Function, platform: str) -> Any:
        try:
            return original(platform)
        except Exception as error:
            if opening not in (cause := str(error)):
                raise
            xla_bridge._backends.clear()  # Or JAX would go on with those that started earlier.
            raise _PlainError(cause[cause.index(opening) :]) from None


def coordinator_address() -> str:
    return str(distributed.global_state.coordinator_address or "")


def before_distributed_shutdown(action: Callable[[], None]) -> None:
    """Whether the user calls it, or JAX does at exit."""

    @_wrap(distributed.State, "shutdown")
    def shutdown(original: Function, self: Any) -> None:
        if self.client is not None:
            action()
        original(self)


def derive_lowering_rules(choose: Callable[[str, Function | None, Function | None], Function | None]) -> None:
    """Has `choose(name, cpu_rule, default_rule)` decide at each lowering, so that later registrations count too."""
    tables = mlir._platform_specific_lowerings

    class Rules(dict[Any, Any]):
        def get(self, primitive: Any, otherwise: Any = None) -> Any:
            if (own := super().get(primitive)) is not None:
                return own
            cpu, default = tables["cpu"].get(primitive), mlir._lowerings.get(primitive)
            rule = choose(primitive.name, cpu and cpu.rule, default and default.rule)
            return otherwise if rule is None else dataclasses.replace(cpu or default, rule=rule)

        def __contains__(self, primitive: object) -> bool:
            return self.get(primitive) is not None

        def __getitem__(self, primitive: Any) -> Any:
            return self.get(primitive) or super().__getitem__(primitive)

    tables[PLATFORM] = Rules(tables[PLATFORM])


def _outside_any_mesh(function: Function, *arguments: Any) -> Any:
    with (
        mesh.use_abstract_mesh(mesh.empty_abstract_mesh),
        sharding_impls._internal_use_concrete_mesh(mesh.empty_concrete_mesh),
    ):
        return function(*arguments)


def lower_unsharded(rule: Function, context: Any, *operands: Any, **parameters: Any) -> Any:
    """For a rule that traces code which fails the type checks of explicit meshes and of shard_map."""

    def lower() -> Any:
        plain = [core.ShapedArray(aval.shape, aval.dtype) for aval in context.avals_in]
        with config._check_vma(False):
            return rule(context.replace(avals_in=plain), *operands, **parameters)

    return _outside_any_mesh(lower)


def enable_donation() -> None:
    mlir._platforms_with_donation.append(PLATFORM)


def enable_memory_spaces() -> None:
    mlir.register_lowering(dispatch.device_put_p, dispatch._tpu_gpu_device_put_lowering, platform=PLATFORM)


def _as_platform(context: Any, platform: str) -> Any:
    return context.replace(module_context=_Disguised(context.module_context, platforms=(platform,)))


def _for_each_shard(context: Any, function: Function, operands: Any, device_count: int) -> Function:
    """A callback of whole arrays that calls `function` on each device's shards."""
    indices: dict[int, Any] = {}

    def note(position: int, shape: tuple[int, ...], sharding: Any) -> None:
        indices[position] = op_shardings.op_sharding_to_indices(sharding, shape, device_count)

    for position, operand in enumerate(operands):
        inspector = functools.partial(note, position, tuple(operand.type.shape))
        context.module_context.add_keepalive(inspector)
        key = xla_client.encode_inspect_sharding_callback(inspector)
        mlir.hlo.CustomCallOp(
            [operand.type],
            [operand],
            call_target_name="InspectSharding",
            has_side_effect=True,
            backend_config=mlir.ir.StringAttr.get(key),
        )

    def on_wholes(*wholes: Any) -> tuple[()]:
        if len(indices) < len(wholes):  # The executable came from a cache, and was not partitioned in this process.
            function(*wholes)
            return ()
        for device in range(device_count):
            function(*(np.asarray(whole)[indices[position][device]] for position, whole in enumerate(wholes)))
        return ()

    return on_wholes


def enable_callbacks() -> None:
    """jaxlib keeps the CPU's route to itself. The TPU's, by sends and receives, is open."""

    @_wrap(callback, "emit_python_callback")
    def emit(
        original: Function, context: Any, callback: Function, token: Any, operands: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if tuple(context.module_context.platforms) == (PLATFORM,):
            # In a manual computation there is no such count, and the operands are shards already.
            device_count = getattr(context.module_context.axis_context, "num_devices", 1)
            if kwargs.pop("partitioned", False) and device_count > 1:
                callback = _for_each_shard(context, callback, operands, device_count)
            # It may run on the caller's thread, whose mesh would refuse its arguments, which are on the CPU's device.
            context, callback = _as_platform(context, "tpu"), functools.partial(_outside_any_mesh, callback)
        return original(context, callback, token, operands, *args, **kwargs)

    jax.interpreters.mlir.emit_python_callback = emit


def enable_collectives() -> None:
    """JAX lowers these only for GPUs."""

    def lower(rule: Function, context: Any, *operands: Any, **parameters: Any) -> Any:
        return rule(_as_platform(context, "cuda"), *operands, **parameters)

    for primitive in (parallel.pbroadcast_p, parallel.psend_p, parallel.precv_p):
        if entry := mlir._platform_specific_lowerings["cuda"].get(primitive):
            mlir.register_lowering(primitive, functools.partial(lower, entry.rule), platform=PLATFORM)


def _decode_sharding(serialised: bytes) -> Any:
    proto = xla_client.OpSharding()
    proto.ParseFromString(serialised)
    return xla_client.HloSharding.from_proto(proto)


def watch_sharding_inspections() -> None:
    @_wrap(xla_client, "encode_inspect_sharding_callback")
    def encode(original: Function, inspector: Function) -> Any:
        key = original(inspector)
        _inspectors[key] = inspector
        return key


def report_sharding(key: bytes, sharding: bytes) -> None:
    if inspector := _inspectors.get(key):
        inspector(_decode_sharding(sharding))


def partition_custom_call(
    key: bytes, operands: list[tuple[str, bytes]], results: list[tuple[str, bytes]], *, infer: bool
) -> list[bytes]:
    """Each array is a shape in HLO text and a serialised sharding. Gives portable bytecode, then every sharding."""
    if key not in custom_partitioning._sharding_callbacks:
        raise LookupError("the custom_partitioning function is not in this process; lower the program here")
    shapes, result_shapes = ([xla_client.Shape(shape) for shape, _ in arrays] for arrays in (operands, results))
    shardings, proposed = ([_decode_sharding(sharding) for _, sharding in arrays] for arrays in (operands, results))
    shape = result_shapes[0] if len(results) == 1 else xla_client.Shape.tuple_shape(result_shapes)
    if infer and custom_partitioning._sharding_callbacks[key].infer_sharding_from_operands:
        sharding = custom_partitioning._custom_partitioning_infer_sharding_from_operands(shapes, shardings, shape, key)
    else:
        sharding = custom_partitioning._pack_result_sharding(shape, proposed)
    program, shardings, sharding = custom_partitioning._custom_partitioning_partition(
        shapes, shardings, shape, sharding, key
    )
    shardings += sharding.tuple_elements() if shape.is_tuple() else [sharding]
    portable = _jax.mlir.serialize_portable_artifact(program, _STABLEHLO_VERSION, True)
    return [portable, *(repr(sharding).encode() for sharding in shardings)]


def enable_persistent_cache() -> None:
    @_wrap(compilation_cache, "is_cache_used")
    def is_used(original: Function, backend: Any) -> Any:
        return original(_Disguised(backend, platform="cpu") if backend.platform == PLATFORM else backend)


def _wrap_compiles(wrapper: Function) -> None:
    """Wraps each way in which a client of Stretto makes an executable."""

    def choose(original: Function, client: Any, *args: Any, **kwargs: Any) -> Any:
        if client.platform != PLATFORM:
            return original(client, *args, **kwargs)
        return wrapper(original, client, *args, **kwargs)

    for name in ("compile_and_load", "deserialize_executable"):
        _wrap(xla_client.Client, name)(choose)


def cancel_abandoned_compiles(cancel_all: Callable[[], None]) -> None:
    """Older jaxlibs compile on a thread of their own, and leave it to go on when a signal's handler raises."""

    @_wrap_compiles
    def compile_(original: Function, *args: Any, **kwargs: Any) -> Any:
        while True:
            try:
                return original(*args, **kwargs)
            except jax.errors.JaxRuntimeError as error:
                if not str(error).startswith(_INTERRUPTED):  # along with another thread's
                    raise
            except BaseException:
                cancel_all()
                raise


def enable_compiling_after_fork(client_options: Function) -> None:
    """A forked child lacks the threads of MLIR and of its parent's clients, so it gets a new pool, and a new client
    compiles for the old ones."""
    inherited: list[Any] = []

    @functools.cache
    def own_client() -> Any:
        if jax.distributed.is_initialized():
            raise RuntimeError("a child forked from a process of a distributed job cannot compile; use 'spawn'")
        return xla_client.make_c_api_client(PLATFORM, client_options())

    def after_fork() -> None:
        inherited.extend(xla_bridge._backends.values())
        if own_client.cache_info().currsize:
            inherited.append(own_client())
            own_client.cache_clear()
        for owner in (*inherited, mlir.global_thread_pool):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))  # Destroying it would wait for those threads.
        mlir.global_thread_pool = mlir.ir.ThreadPool()
        if reused_context := getattr(mlir, "_thread_local_context", None):  # It holds the old pool.
            reused_context.set_local(None)

    @_wrap_compiles
    def compile_(
        original: Function, client: Any, program: Any, executable_devices: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if client in inherited:
            client = own_client()
            executable_devices = xla_client.DeviceList(tuple(client.devices()[old.id] for old in executable_devices))
        return original(client, program, executable_devices, *args, **kwargs)

    os.register_at_fork(after_in_child=after_fork)


def enable_asarray_without_copy() -> None:
    @_wrap(array_constructors, "_get_platform")
    def platform_of(original: Function, device: Any) -> Any:
        platform = original(device)
        return "cpu" if platform == PLATFORM else platform


def _is_ours(value: Any) -> bool:
    return [device.platform for device in value.devices()] == [PLATFORM]


def enable_dlpack() -> None:
    """jaxlib exchanges only its own CPU's arrays. A NumPy view carries the memory between them and Stretto's."""

    def moved(source: Any, device: Any, copy: bool | None) -> Any:
        return jax.device_put(np.array(source) if copy else np.asarray(source), device, may_alias=True)

    @_wrap(array.ArrayImpl, "__dlpack_device__")
    def device_of(original: Function, self: Any) -> Any:
        return (dlpack.DLDeviceType.kDLCPU, 0) if _is_ours(self) else original(self)

    @_wrap(array.ArrayImpl, "__dlpack__")
    def export(original: Function, self: Any, **options: Any) -> Any:
        if _is_ours(self):
            self = moved(self, jax.local_devices(backend="cpu")[0], options.pop("copy", None))
        return original(self, **options)

    @_wrap(dlpack, "_check_device")
    def check(original: Function, device: Any, source: Any, copy: bool | None) -> None:
        if not (device and device.platform == PLATFORM and device.device_kind == source.platform == "cpu"):
            original(device, source, copy)

    # Left on the CPU's device, an imported array would take every computation that reads it to XLA.
    @_wrap(dlpack, "_place_array")
    def place(original: Function, imported: Any, device: Any, source: Any, copy: bool | None, *rest: Any) -> Any:
        target = device or jax.extend.backend.get_default_device()
        if target.platform == PLATFORM and source.platform == "cpu":
            return original(moved(imported, target, copy), target, target, None, *rest)
        return original(imported, device, source, copy, *rest)


def enable_gpu_dlpack(device_of: Callable[[Any], tuple[int, int] | None], export: Function) -> None:
    """`device_of` gives DLPack's name for a GPU's array, which `export` makes a capsule of."""

    def gpu_of(value: Any) -> tuple[int, int] | None:
        return device_of(value) if _is_ours(value) else None

    @_wrap(array.ArrayImpl, "__dlpack_device__")
    def named(original: Function, self: Any) -> Any:
        return (dlpack.DLDeviceType(gpu[0]), gpu[1]) if (gpu := gpu_of(self)) else original(self)

    @_wrap(array.ArrayImpl, "__dlpack__")
    def exported(original: Function, self: Any, **options: Any) -> Any:
        if (gpu := gpu_of(self)) is None:
            return original(self, **options)
        wanted = tuple(options.get("dl_device") or gpu)
        if wanted == gpu:
            return export(jax.device_put(self, self.sharding, may_alias=False) if options.get("copy") else self, gpu)
        if wanted[0] != dlpack.DLDeviceType.kDLCPU or options.get("copy") is False:
            raise BufferError(f"the array is on DLPack's device {gpu}, and can otherwise only be copied to the CPU")
        return original(self, **options)

    def get_backend(platform: Any = None) -> Any:
        return xla_bridge.get_backend(
            PLATFORM if platform == "cuda" and jax.default_backend() == PLATFORM else platform
        )

    # Asked for a copy, jaxlib would read the GPU's address on the host.
    def to_buffer(capsule: Any, device: Any, stream: Any, copy: bool | None, *rest: Any) -> Any:
        is_ours = device.platform == PLATFORM
        imported = _jax.dlpack_managed_tensor_to_buffer(capsule, device, stream, False if is_ours else copy, *rest)
        return jax.device_put(imported, imported.sharding, may_alias=False) if is_ours and copy else imported

    vars(dlpack).update(
        xla_bridge=_Disguised(xla_bridge, get_backend=get_backend),
        _jax=_Disguised(_jax, dlpack_managed_tensor_to_buffer=to_buffer),
    )


def watch_foreign_registrations(
    on_target: Callable[[str, str, Any, int], None], on_type: Callable[[dict[str, Any]], None]
) -> None:
    """Reports what `jax.ffi` registers, now or later, for the CPU and Stretto. jaxlib still gets the CPU's."""

    def register_target(platform: str, name: str, handler: Any, xla_name: str, version: int, traits: Any) -> None:
        if platform == "cpu":
            _jax.register_custom_call_target(name, handler, xla_name, version, traits)
        on_target(platform, name, handler, version)

    def register_type(name: str, description: Any) -> None:
        _jax.register_custom_type(name, description)  # Assigns its id.
        on_type(description)

    for platform in ("cpu", PLATFORM):
        # Each replays what was registered earlier, and a target with state needs its type.
        xla_client.register_custom_type_handler(platform, register_type)
        xla_client.register_custom_call_handler(platform, functools.partial(register_target, platform))


def initialize_lapack() -> None:
    """JAX does this while lowering, which a program that is read from a file has not been through."""
    lapack.prepare_lapack_call("getrf_ffi", np.float32)


def cpu_target(name: str) -> Any:
    """A target that native code has registered with jaxlib directly, or None."""
    return _jax.custom_call_targets("cpu").get(name)
