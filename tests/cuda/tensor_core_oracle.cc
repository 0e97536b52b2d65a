#include "cuda/tensor_core_oracle.h"

#include <cmath>

#include "base/error.h"
#include "cuda/codegen/matrix_product.h"
#include "cuda/kernel_harness.h"
#include "ir/builder.h"
#include "ir/elements.h"
#include "passes/fuse_routines.h"
#include "reference/interpreter.h"

namespace stretto::cuda {
namespace {

bool rounds_on_tensor_cores(const Instruction& fusion) {
  if (fusion.get<Fusion>().kind != Fusion::Kind::kRoutine) return false;
  const Instruction& operation = routine_operation(fusion.body());
  const std::optional<MatrixProduct> product = is_contraction(operation) ? matrices_of(operation) : std::nullopt;
  return product && product->is_for_tensor_cores && is_float(product->sum_type);
}

Instruction without_epilogue(const Instruction& fusion) {
  Instruction bare = fusion.with_operands(fusion.operands);
  Computation& body = bare.body();
  body.results = {body.instructions()[routine_operation(body).id].get()};
  body.remove_dead();
  bare.shape = body.results[0]->shape;
  return bare;
}

// The interpreter takes subnormal bf16 as zero and tensor cores do not, so here they count as the least normal number.
Literal magnitudes_of(const Literal& operand) {
  const Literal result(operand.shape());
  for (int64_t i = 0; i < operand.shape().elements(); ++i) {
    const double value = std::abs(element_value(operand, i));
    set_element_value(result, i, value > 0 && value < 0x1p-126 ? 0x1p-109 : value);
  }
  return result;
}

// The error is measured against the sum of the terms' magnitudes.
void require_close(const Instruction& bare, std::vector<Literal> operands, const Literal& actual) {
  const Literal expected = interpret_instruction(bare, operands)[0];
  for (int side : {0, 1}) operands[side] = magnitudes_of(operands[side]);
  const Literal magnitudes = interpret_instruction(bare, operands)[0];
  for (size_t i = 0; i < expected.as<float>().size(); ++i) {
    const float wanted = expected.as<float>()[i], got = actual.as<float>()[i], magnitude = magnitudes.as<float>()[i];
    if (!std::isfinite(magnitude) || std::abs(wanted - got) <= 1e-5 * magnitude + 1e-30) continue;
    fail(ErrorCode::kInternal, "sum {} should be about {}, but is {}", i, wanted, got);
  }
}

}  // namespace

std::vector<Literal> expected_of_kernels(const Instruction& fusion, const std::vector<Literal>& operands,
                                         std::vector<Literal> interpreted, const Target& target) {
  if (!rounds_on_tensor_cores(fusion)) return interpreted;
  const Instruction bare = without_epilogue(fusion);
  const Literal sums = run_kernels(bare, plan_fusion(bare, {}, target).value(), operands, target).results[0];
  require_close(bare, operands, sums);
  const std::unique_ptr<Computation> epilogue = fusion.body().clone();
  epilogue->rewrite([&](Instruction& instruction) {
    return is_contraction(instruction) ? Builder(*epilogue).constant(sums) : nullptr;
  });
  epilogue->remove_dead();
  return interpret(*epilogue, operands);
}

}  // namespace stretto::cuda
