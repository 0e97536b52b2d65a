// accuracy_sweep SAMPLES STRIDE [FUNCTION...]
// Prints each math function's size and worst error, over that many random arguments in each subnormal mode and
// every STRIDEth f32.
#include <cstdlib>

#include <fmt/core.h>

#include "numerics/accuracy.h"

namespace stretto {
namespace {

void report(const MathFunction& function, ElementType type, int64_t samples, uint32_t stride) {
  std::vector<WorstCase> cases = {sample_error(function, type, Subnormals::kKeep, samples),
                                  sample_error(function, type, Subnormals::kFlush, samples)};
  if (type == ElementType::kF32 && arity_of(function.opcode) == 1) cases.push_back(sweep_f32_error(function, stride));
  const WorstCase worst = std::ranges::max(cases, {}, &WorstCase::ulps);
  ScalarGraph graph;
  fmt::print("{:22} {} {:3} operations {:.3f} ulp at {}, {}\n", name_of(function.opcode), name_of(type),
             operation_count(Operation{function.opcode, type}.build(graph).value), worst.ulps, worst.x, worst.y);
}

}  // namespace
}  // namespace stretto

int main(int argc, char** argv) {
  using namespace stretto;
  const int64_t stride = argc < 3 ? 0 : std::atoll(argv[2]);
  if (stride < 1) {
    fmt::print(stderr, "usage: accuracy_sweep SAMPLES STRIDE [FUNCTION...]\n");
    return 2;
  }
  const std::vector<std::string_view> names(argv + 3, argv + argc);
  for (const MathFunction& function : math_functions()) {
    if (!names.empty() && !contains(names, name_of(function.opcode))) continue;
    for (const ElementType type : {ElementType::kF32, ElementType::kF64}) {
      report(function, type, std::atoll(argv[1]), stride);
    }
  }
}
