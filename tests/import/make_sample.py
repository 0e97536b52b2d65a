"""Writes sample.mlirbc, the program that import_test.cc reads and damages, as jaxlib would send it."""

from pathlib import Path

from jax._src.interpreters import mlir
from jax._src.lib import _jax
from jax.extend.mlir import ir

SAMPLE = """
module @sample attributes {mhlo.num_partitions = 1 : i32} {
  sdy.mesh @mesh = <["x"=1]>
  func.func private @wave(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
    %0 = stablehlo.sine %x : tensor<2x3xf32> loc("sin")
    return %0 : tensor<2x3xf32>
  }
  func.func public @main(
      %x: tensor<2x3xf32> {jax.buffer_donor = true, mhlo.memory_kind = "pinned_host"} loc("params['x']"),
      %i: tensor<2xi32> {tf.aliasing_output = 0 : i32},
      %unmatched: tensor<5xi8> {jax.buffer_donor = true}
  ) -> (tensor<2xi32>, tensor<2x3xf32> {mhlo.layout_mode = "{0,1}"}, tensor<2xf32>) {
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %twos = stablehlo.constant dense<2.0> : tensor<2x3xf32>
    %mask = stablehlo.constant dense<[[true, false, true], [false, false, true]]> : tensor<2x3xi1>
    %0 = call @wave(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32> loc("jit(f)/jit(wave)"("model.py":12:3 to :9))
    %1 = sdy.sharding_constraint %0 <@mesh, [{"x"}, {}]> : tensor<2x3xf32>
    %2:2 = stablehlo.while(%n = %zero, %y = %1) : tensor<f32>, tensor<2x3xf32> cond {
      %go = stablehlo.compare LT, %n, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %go : tensor<i1>
    } do {
      %next = stablehlo.select %mask, %x, %twos : tensor<2x3xi1>, tensor<2x3xf32>
      stablehlo.return %n, %next : tensor<f32>, tensor<2x3xf32>
    }
    %3 = "stablehlo.gather"(%2#1, %i) {slice_sizes = array<i64: 1, 3>, dimension_numbers = #stablehlo.gather<
      offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>
    } : (tensor<2x3xf32>, tensor<2xi32>) -> tensor<2x3xf32>
    %4 = stablehlo.custom_call @scale(%3) {
      api_version = 4 : i32, backend_config = {factor = 1.5 : f32, label = "a"},
      operand_layouts = [dense<[0, 1]> : tensor<2xindex>], result_layouts = [dense<[0, 1]> : tensor<2xindex>],
      output_operand_aliases = [#stablehlo.output_operand_alias<
        output_tuple_indices = [], operand_index = 0, operand_tuple_indices = []>]
    } : (tensor<2x3xf32>) -> tensor<2x3xf32>
    %5 = stablehlo.reduce(%4 init: %zero) applies stablehlo.add across dimensions = [1]
      : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
    %6 = stablehlo.dot_general %4, %x, batching_dims = [0] x [0], contracting_dims = [1] x [1]
      : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2xf32>
    %7 = stablehlo.add %5, %6 : tensor<2xf32>
    return %i, %4, %7 : tensor<2xi32>, tensor<2x3xf32>, tensor<2xf32>
  }
}
"""

if __name__ == "__main__":
    with mlir.make_ir_context():
        module = mlir.module_to_bytecode(ir.Module.parse(SAMPLE))
    portable = _jax.mlir.serialize_portable_artifact(module, "1.15.0", True)
    Path(__file__).with_name("sample.mlirbc").write_bytes(portable)
