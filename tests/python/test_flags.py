"""How flags arrive, how they are listed, and what they dump."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

ROOT = Path(__file__).resolve().parents[2]


def list_flags(*arguments, **variables):
    command = [sys.executable, "-m", "stretto", "flags", *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=60)


@pytest.fixture(scope="module")
def table():
    return json.loads(list_flags("--json").stdout)


def dumped_flags(folder):
    (file,) = folder.glob("*jit_sin.debug_options")
    return [flag for flag in file.read_text().splitlines() if not flag.startswith("--xla_dump_to")]


def test_lists_values_and_sources():
    listed = list_flags(
        "--json",
        "--xla_tpu_rwb_fusion=false",
        "--xla_gpu_deterministic_ops",
        XLA_FLAGS="--xla_gpu_graph_level=1 --megascale_chunk_size=1 --stretto_threads=1 --xla_cpu_other",
        LIBTPU_INIT_ARGS="--megascale_chunk_size=2 --stretto_threads=2",
        STRETTO_FLAGS="--stretto_threads=3",
    )
    given = {row["name"]: (row["value"], row["source"]) for row in json.loads(listed.stdout)}
    assert {name: pair for name, pair in given.items() if pair[1] != "default"} == {
        "xla_gpu_graph_level": (1, "XLA_FLAGS"),
        "megascale_chunk_size": (2, "LIBTPU_INIT_ARGS"),
        "stretto_threads": (3, "STRETTO_FLAGS"),
        "xla_tpu_rwb_fusion": (False, "the command line"),
        "xla_gpu_exclude_nondeterministic_ops": (True, "the command line"),
        "xla_gpu_deterministic_ops": (True, "the command line"),
    }
    assert re.search(r"--stretto_threads +3 +\(STRETTO_FLAGS\)", list_flags(STRETTO_FLAGS="--stretto_threads=3").stdout)


def test_reference_is_the_table():
    assert list_flags("--markdown").stdout in (ROOT / "docs/flags.md").read_text()


def test_has_every_documented_flag(table):
    facts = ROOT.parent / "shared/facts/flags.md"
    if not facts.exists():
        pytest.skip(f"{facts} is absent")
    documented = set(re.findall(r"^\| `(\w+)` \| [LACR] \|", facts.read_text(), re.MULTILINE))
    assert len(documented) == 49
    assert documented <= {row["name"] for row in table}


def test_every_flag_is_safe_in_xla_flags(table, run_python):
    def example(row):
        if row["default"] is not None:
            return json.dumps(row["default"]).strip('"')
        return {"bool": "true", "int": "1", "list": "FUSION"}[row["type"]]

    flags = " ".join(f"--{row['name']}={example(row)}" for row in table if row["type"] != "key=value list")
    code = 'print(jnp.arange(3).sum(), jax.device_put(1, jax.devices("cpu")[0]) + 1, os.environ["XLA_FLAGS"])'
    assert run_python(code, XLA_FLAGS=flags) == f"3 2 {flags}"


def test_bad_value_in_xla_flags_is_an_exception(run_python):
    code = """
        try:
            jax.devices()
        except RuntimeError as error:
            print(error)
    """
    assert "--xla_gpu_autotune_level takes a whole number" in run_python(code, XLA_FLAGS="--xla_gpu_autotune_level=x")


def test_jaxlib_defaults_set_nothing(tmp_path):
    jax.jit(jnp.sin, compiler_options={"xla_dump_to": str(tmp_path)})(1.0)
    assert dumped_flags(tmp_path) == []


def test_compiler_options_rank_highest(tmp_path, run_python):
    file = tmp_path / "flags"
    file.write_bytes(b"\xef\xbb\xbf--xla_tpu_rwb_fusion=false\r\n--xla_memory_scheduler=kDfs\r\n")
    options = {"xla_dump_to": str(tmp_path), "xla_memory_scheduler": "kList", "xla_gpu_enable_triton_gemm": False}
    run_python(f"jax.jit(jnp.sin, compiler_options={options})(1.0)", XLA_FLAGS=f"{file}")
    assert dumped_flags(tmp_path) == [
        "--xla_tpu_rwb_fusion=false",
        "--xla_gpu_enable_triton_gemm=false",
        "--xla_memory_scheduler=kList",
    ]


def test_reads_the_directory_that_jax_passes(tmp_path, run_python):
    code = f"jax.jit(jnp.sin, compiler_options={{'xla_dump_to': '{tmp_path}'}})(1.0)"
    run_python(code, JAX_COMPILATION_CACHE_DIR=tmp_path / "cache")
    (flag,) = dumped_flags(tmp_path)
    assert flag.startswith(f"--xla_gpu_per_fusion_autotune_cache_dir={tmp_path}/cache/")


def test_suggests_the_nearest_name(capfd):
    with pytest.raises(jax.errors.JaxRuntimeError, match="No such compile option.*mean 'stretto_threads'"):
        jax.jit(jnp.sin, compiler_options={"streto_threads": 1})(1.0)
    jax.jit(jnp.sin, compiler_options={"xla_tpu_rwb_fusoin": False})(1.0)
    assert "did you mean --xla_tpu_rwb_fusion?" in capfd.readouterr().err
    assert "did you mean --xla_dump_to?" in list_flags("--xla_dunp_to=x").stderr


def test_dumps_around_matching_passes(tmp_path):
    jax.jit(jnp.sin, compiler_options={"xla_dump_to": str(tmp_path), "xla_dump_hlo_pass_re": "^fus"})(1.0)
    before, after = sorted(file.name for file in tmp_path.glob("*.after_*"))
    assert re.fullmatch(r"module_\d{4}\.jit_sin\.0000\.stretto\.after_[\w-]+\.before_fusion\.txt", before)
    assert re.fullmatch(r"module_\d{4}\.jit_sin\.0001\.stretto\.after_fusion\.before_[\w-]+\.txt", after)
    assert "fusion(" in (tmp_path / after).read_text()
    assert "fusion(" not in (tmp_path / before).read_text()
    with pytest.raises(jax.errors.JaxRuntimeError, match="xla_dump_hlo_pass_re takes a regular expression"):
        jax.jit(jnp.sin, compiler_options={"xla_dump_hlo_pass_re": "("})(1.0)


def test_dumps_to_standard_output(capfd):
    jax.jit(jnp.cos, compiler_options={"xla_dump_hlo_as_text": True})(1.0)
    assert "jit_cos.before_optimizations.txt\nHloModule" in capfd.readouterr().out
