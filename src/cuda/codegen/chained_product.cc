// Each thread has a patch of results, and chains their terms one at a time. Its lines come in runs of 16 bytes, with
// the other threads' runs in between, so that a warp's loads from shared memory meet in no bank.
#include "cuda/codegen/patch_multiplier.h"
#include "cuda/codegen/scalar_function.h"

namespace stretto::cuda {
namespace {

class ChainedMultiplier final : public PatchMultiplier {
 public:
  ChainedMultiplier(GpuEmitter& e, const MatrixProduct& product, const Tiling& tiling,
                    const std::array<Panel, 2>& panels)
      : e_(e), product_(product), tiling_(tiling) {
    // A warp is as near to 4 threads by 8 as it can be, which has it load the least.
    const int64_t lanes_across = std::min(threads(1), kWarpThreads / std::min<int64_t>(threads(0), 4));
    const int64_t lanes_down = kWarpThreads / lanes_across;
    const std::vector<Int> own = Int{&e, e.thread()}.resized(32).digits(
        {threads(0) / lanes_down, threads(1) / lanes_across, lanes_down, lanes_across});
    corner = {(own[0] * lanes_down + own[2]) * run(0), (own[1] * lanes_across + own[3]) * run(1)};
    for (int side : {0, 1})
      sources_.emplace_back(panels[side], side * panels[0].bytes, corner[side], corner[side].constant(0));
    for (int64_t row = 0; row < tiling.patch[0]; ++row) {
      for (int64_t column = 0; column < tiling.patch[1]; ++column) places.push_back({line(0, row), line(1, column)});
    }
  }

  int64_t slice_terms() const override { return 1; }

  Values load(Int stage, int64_t term) const override {
    Values factors;
    for (int side : {0, 1}) {
      for (int64_t i = 0; i < tiling_.patch[side]; i += run(side)) {
        factors = joined(factors, load_adjacent(e_, stored_type(e_, product_.sum_type),
                                                sources_[side].at(stage, line(side, i), term), run(side)));
      }
    }
    return factors;
  }

  void multiply(Values factors, Values& sums) const override {
    const auto [rows, columns] = tiling_.patch;
    for (int64_t i = 0; i < sums.size(); ++i)
      sums[i] = add_product(e_, product_.tree, sums[i], factors[i / columns], factors[rows + i % columns]);
  }

 private:
  int64_t threads(int side) const { return tiling_.lines[side] / tiling_.patch[side]; }
  int64_t run(int side) const { return std::min(tiling_.patch[side], kArrayAlignment / byte_width(product_.sum_type)); }
  int64_t line(int side, int64_t own) const { return own / run(side) * run(side) * threads(side) + own % run(side); }

  GpuEmitter& e_;
  const MatrixProduct& product_;
  const Tiling& tiling_;
  std::vector<PanelPlace> sources_;
};

}  // namespace

std::unique_ptr<PatchMultiplier> chained_multiplier(GpuEmitter& e, const MatrixProduct& product, const Tiling& tiling,
                                                    const std::array<Panel, 2>& panels) {
  return std::make_unique<ChainedMultiplier>(e, product, tiling, panels);
}

}  // namespace stretto::cuda
