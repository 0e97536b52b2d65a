#include "cpu/library/dot.h"

#include "base/error.h"
#include "cpu/library/bf16_probe.h"
#include "cpu/library/dot_blocks.h"
#include "cpu/library/dot_knobs.h"
#include "cpu/library/dot_pairs.h"
#include "cpu/library/dot_vectors.h"
#include "numerics/sum_order.h"

namespace stretto::cpu {
namespace {

// Null if the machine has none for the type.
const PairTiles* pair_tiles_for(ElementType type, const Machine& machine) {
#if defined(__x86_64__)
  if (type == ElementType::kS8 && machine.isa != Isa::kNeon) {
    return &STRETTO_FOR_ISA(machine.isa, int8_tiles)(__builtin_cpu_supports("avx512vnni") != 0);
  }
#endif
  return type == ElementType::kBF16 ? trusted_tiles(machine.bf16_unit) : nullptr;
}

}  // namespace

bool multiplies_types(ElementType operand, ElementType result) {
  if (operand == ElementType::kBF16) return result == ElementType::kF32;
  if (operand == ElementType::kS8) return result == ElementType::kS32;
  return result == operand && !is_complex(operand) && bit_width(operand) >= 32;
}

Contraction dot_contraction(const DotDims& dims, const std::vector<View>& arrays) {
  const View& left = arrays[0];
  const View& right = arrays[1];
  Contraction contraction;
  const auto add_output = [&](int64_t left_stride, int64_t right_stride) {
    const size_t dim = contraction.outputs.size();
    contraction.outputs.push_back({arrays[2].dims[dim], left_stride, right_stride, arrays[2].strides[dim]});
  };
  for (size_t i = 0; i < dims.lhs_batch.size(); ++i) {
    add_output(left.strides[dims.lhs_batch[i]], right.strides[dims.rhs_batch[i]]);
  }
  for (int64_t dim : other_dims(std::ssize(left.dims), joined(dims.lhs_batch, dims.lhs_contracting))) {
    add_output(left.strides[dim], 0);
  }
  for (int64_t dim : other_dims(std::ssize(right.dims), joined(dims.rhs_batch, dims.rhs_contracting))) {
    add_output(0, right.strides[dim]);
  }
  for (size_t i = 0; i < dims.lhs_contracting.size(); ++i) {
    const int64_t dim = dims.lhs_contracting[i];
    contraction.terms.push_back({left.dims[dim], left.strides[dim], right.strides[dims.rhs_contracting[i]]});
  }
  contraction.leaf_bounds = leaf_bounds(elements_of(contraction.terms));
  return simplified(std::move(contraction));
}

std::unique_ptr<Routine> make_dot(const Instruction& dot, const std::vector<View>& arrays, const Machine& machine,
                                  const Knobs& knobs) {
  const Contraction contraction = dot_contraction(dot.get<DotDims>(), arrays);
  if (auto routine = make_vector_dot(contraction, arrays[0].type, machine)) return routine;
  const DotChoice choice = choose_dot(contraction, arrays[0].type, machine);
  if (const PairTiles* tiles = pair_tiles_for(arrays[0].type, machine)) {
    const PairBlocking blocking = choose_pair_blocking(contraction, *tiles, machine);
    const bool uses_unit = knobs.choose(
        "unit", is_quicker(blocking, choice, machine), [] { return std::vector<Option<bool>>{{true}, {false}}; },
        [&](bool is_pairs) { return std::string(is_pairs ? name_of(arrays[0].type) : "fma"); });
    if (uses_unit) return make_pair_dot(adjust_pair_blocking(blocking, machine, knobs), *tiles, machine);
  }
  return make_contraction(contraction, adjust_dot(contraction, arrays[0].type, choice, machine, knobs), machine);
}

// A few rows read several panels at once, so they need no width of their own.
int64_t dot_panel_width(ElementType type, int64_t /*rows*/, const Machine& machine) {
  const Microkernels* kernels = STRETTO_FOR_ISA(machine.isa, microkernels)(type);
  STRETTO_CHECK(kernels != nullptr);
  return kernels->panel_vectors * kernels->vector_bytes / kernels->result_bytes;
}

}  // namespace stretto::cpu
