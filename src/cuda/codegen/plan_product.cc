#include <fmt/core.h>

#include "cuda/codegen/product_kernels.h"
#include "ir/hlo_printer.h"
#include "passes/fuse_routines.h"

namespace stretto::cuda {

std::optional<FusionPlan> plan_product(const Instruction& fusion, const Target& target, const Knobs& knobs) {
  // By one thread, which has them all in flight at once.
  constexpr int64_t kMostJoinedParts = 64;
  const std::optional<MatrixProduct> product = matrices_of(routine_operation(fusion.body()));
  if (!product) return std::nullopt;
  const Epilogue last = epilogue_of(fusion, *product);
  const Tiling tiling = choose_tiling(*product, iteration_cost(*last.nest), target, knobs);
  const std::string text =
      fmt::format("{}x{} by {}, {} stages, {} parts of {}", tiling.lines[0], tiling.lines[1], tiling.step,
                  tiling.stages, tiling.parts, print_hlo(fusion.body(), {.metadata = false, .names = false}));

  FusionPlan plan;
  int arrays = static_cast<int>(fusion.operands.size() + fusion.shape.result_count());
  for (int64_t parts = tiling.parts, joined = 1;; joined = std::min(parts, kMostJoinedParts), parts /= joined) {
    const int earlier_parts = arrays - 1;
    if (parts > 1) plan.temporary_bytes.push_back(parts * product->results() * byte_width(product->sum_type));
    const Epilogue epilogue = parts > 1 ? partial_sums(*product, parts, arrays++) : last;
    KernelLaunch launch = joined > 1           ? sum_of_parts(*product, earlier_parts, joined, parts, epilogue)
                          : tiling.is_direct() ? direct_product(*product, parts, epilogue)
                                               : tiled_product(*product, tiling, epilogue);
    if (launch.grid[0] > INT32_MAX) return std::nullopt;
    for (int array = 0; array < arrays; ++array) launch.arrays.push_back({array});
    launch.code.arrays = arrays;
    // The epilogue holds the values of small constants, which the text lacks.
    launch.code.signature = fmt::format("launch {}, {}", plan.launches.size(), text);
    append_signature(*epilogue.nest, launch.code.signature);
    plan.launches.push_back(std::move(launch));
    if (parts == 1) return plan;
  }
}

}  // namespace stretto::cuda
