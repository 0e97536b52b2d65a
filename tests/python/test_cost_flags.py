"""Each flag of the cost model changes the dumped estimates, and no bit."""

import json

import jax
import jax.numpy as jnp
import pytest
from jax.errors import JaxRuntimeError

# Compiles under each set of options, and reads the dumps.
SCRIPT = """
import hashlib, json, pathlib, re
folder = pathlib.Path(os.environ["FOLDER"])
mesh = jax.sharding.Mesh(jax.devices("stretto"), ("x",))
step = jax.shard_map(lambda x: jax.lax.psum(x @ x, "x"), mesh=mesh, in_specs=jax.P("x"), out_specs=jax.P())
x = np.random.default_rng(0).normal(size=(512, 256)).astype("float32")
found = {}
for name, options in json.loads(os.environ["CASES"]).items():
    options |= {"xla_dump_to": str(folder / name), "xla_tpu_enable_async_collective_fusion": False}
    result = jax.jit(step, compiler_options=options)(x)
    (text,) = [path.read_text() for path in (folder / name).glob("*after_optimizations.txt")]
    (report,) = [path.read_text() for path in (folder / name).glob("*memory-usage-report.txt")]
    found[name] = {
        "bits": hashlib.sha256(np.asarray(result)).hexdigest(),
        "transfer": float(re.search(r'estimated_us="(.*?)"', text)[1]),
        "source": re.search(r'priced_by="(.*?)"', text)[1],
        "step": float(re.search(r"step ([\\d.]+)", report)[1]),
    }
print(json.dumps(found))
"""
ESTIMATOR = "xla_gpu_analytical_latency_estimator_options"
GEMMS = "xla_gpu_experimental_matmul_perf_table_path"


def test_flags_change_estimates_and_no_bits(run_python, tmp_path, capfd):
    def file(name, text):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    # The warning about a table for another device names this one.
    jax.jit(jnp.sin, compiler_options={GEMMS: file("other.txtpb", 'entries { key: "sm_90" }')})(1.0)
    device = capfd.readouterr().err.split("has no GEMMs for ")[1].split()[0]

    def table(name, row):
        return file(name, f'entries {{ key: "{device}" value {{ entries {{ {row} }} }} }}')

    gemm = 'b: 1 m: 256 n: 256 k: 256 flops { key: "f32xf32->f32" value: 1000000 }'
    all_reduce = """instruction { opcode: "all-reduce" shape { element_type: F32 dimensions: 65536 }
                                  iota_collective_device_list { num_replica_groups: 1 num_devices_per_group: 2 } }
                    network_throughput_bytes_per_sec: 262144"""
    profile = file("profile.pbtxt", 'costs { name: "dot" cost_us: 7e6 }')
    cases = {
        "plain": {},
        "network": {ESTIMATOR: "gpus_per_node=1,nic_speed_gbps=0.001"},
        "peaks": {"xla_gpu_enable_analytical_sol_latency_estimator": False},
        "gemms": {GEMMS: table("gemms.txtpb", gemm)},
        "collectives": {"xla_gpu_experimental_collective_perf_table_path": table("sums.txtpb", all_reduce)},
        "profile": {"xla_gpu_pgle_profile_file_or_directory_path": profile},
    }
    found = json.loads(run_python(SCRIPT, JAX_NUM_CPU_DEVICES=2, FOLDER=tmp_path, CASES=json.dumps(cases)))
    assert len({case["bits"] for case in found.values()}) == 1
    assert found["plain"]["step"] < 1e5
    assert found["network"]["source"] == "S-curve"
    assert found["network"]["transfer"] == pytest.approx(1.025 * 262144, rel=0.01)
    assert found["peaks"]["source"] == "peak rates" and found["peaks"]["transfer"] != found["plain"]["transfer"]
    assert found["gemms"]["step"] == pytest.approx(2 * 256**3, rel=0.1)
    assert (found["collectives"]["source"], found["collectives"]["transfer"]) == ("table", 1e6)
    assert found["profile"]["step"] == pytest.approx(7e6, rel=0.01)


def test_a_misspelt_key_is_named_on_one_device_too():
    with pytest.raises(JaxRuntimeError, match="no key 'nic_speed'; did you mean nic_speed_gbps"):
        jax.jit(jnp.cos, compiler_options={ESTIMATOR: "nic_speed=50"})(1.0)
