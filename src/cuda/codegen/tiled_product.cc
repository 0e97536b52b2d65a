// A block takes one tile of the result through a subtree of the terms, a leaf at a time. Shared memory holds several
// steps of both operands, which are copied while earlier ones are multiplied. At the end it holds the tile's sums, so
// that the epilogue can take them in the order in which they are stored.
#include <bit>

#include "cuda/codegen/patch_multiplier.h"
#include "cuda/codegen/product_kernels.h"
#include "cuda/codegen/scalar_function.h"

namespace stretto::cuda {
namespace {

// Blocks go down bands of this many rows, so that those which run together share operands in the L2 cache.
constexpr int64_t kBandRows = 2048, kMostBandTiles = 16;
// A step's copies are spread over its first slices. The assembler adds three idle loads to each share.
constexpr int64_t kMostCopyShares = 3;
// Of an epilogue: several runs at once hide its loads' latency, as long as the code stays small.
constexpr int64_t kMostRunsInFlight = 4, kMostCostInFlight = 512;

struct BlockPlace {
  Int part, batch;
  std::array<Int, 2> corner;
};

BlockPlace place_of_block(GpuEmitter& e, const MatrixProduct& product, const Tiling& tiling) {
  const int64_t down = tiling.tiles(product, 0), across = tiling.tiles(product, 1);
  const int64_t band = std::min({kBandRows / tiling.lines[0], kMostBandTiles, down});
  const std::vector<Int> digits = Int{&e, e.block()}.resized(32).digits({tiling.parts, product.batches, down * across});
  const Int first = digits[2] / (band * across) * band, within = digits[2] % (band * across);
  const Int height = down % band == 0 ? first.constant(band) : at_most(first.constant(down) - first, band);
  const int bits = product.index_bits();
  return {
      digits[0].resized(bits),
      digits[1].resized(bits),
      {(first + within % height).resized(bits) * tiling.lines[0], (within / height).resized(bits) * tiling.lines[1]}};
}

class TileEmitter {
 public:
  TileEmitter(GpuEmitter& e, const MatrixProduct& product, const Tiling& tiling, const Epilogue& epilogue)
      : e_(e),
        product_(product),
        tiling_(tiling),
        epilogue_(epilogue),
        block_(place_of_block(e, product, tiling)),
        panels_{Panel(product, tiling, 0), Panel(product, tiling, 1)},
        multiplier_(
            (product.is_for_tensor_cores ? tensor_core_multiplier : chained_multiplier)(e, product, tiling, panels_)),
        copiers_{PanelCopier(product, tiling, 0, 0, block_.batch, block_.corner[0]),
                 PanelCopier(product, tiling, 1, panels_[0].bytes, block_.batch, block_.corner[1])} {}

  void run() {
    Values sums = sum_subtree(product_, block_.part, tiling_.parts,
                              [&](Int first, Int length, Value* zero) { return sum_leaf(first, length, zero); });
    share_sums(sums);
    e_.barrier();
    finish_sums();
  }

 private:
  Int word(int64_t value) const { return {&e_, e_.getInt32(value)}; }
  Int index(Value* wide) const { return Int{&e_, wide}.resized(product_.index_bits()); }
  int64_t stage_bytes() const { return panels_[0].bytes + panels_[1].bytes; }

  void finish_copies() {
    for (PanelCopier& copier : copiers_) copier.finish();
    e_.assembly(e_.getVoidTy(), "cp.async.commit_group;", "~{memory}");
  }

  void await_copies(int64_t later_steps) {
    e_.assembly(e_.getVoidTy(), "cp.async.wait_group " + std::to_string(later_steps) + ";", "~{memory}");
    e_.barrier();
  }

  Values sum_leaf(Int first, Int length, Value* zero) {
    const int64_t step = tiling_.step, slices = step / multiplier_->slice_terms();
    const bool refills = ceil_div(product_.tree.longest_leaf(), step) > tiling_.stages;
    const int64_t ahead = refills ? tiling_.stages - 1 : tiling_.stages;
    const Int steps = (length + (step - 1)) / step;
    // A chain is padded with zeros at its start, where they cannot turn a sum of -0 into +0.
    const Int start = product_.is_for_tensor_cores ? first : first + length - steps * step;

    e_.loop(e_.int64(0), e_.int64(ahead), 1, [&](Value* number) {
      const Int stage = Int{&e_, number}.resized(32) * stage_bytes();
      for (PanelCopier& copier : copiers_) copier.start({stage, start + index(number) * step, first, length}, 0, 1);
      finish_copies();
    });
    await_copies(refills ? ahead - 1 : 0);

    const Cells sums(e_, Values(multiplier_->places.size(), zero)), factors(e_, multiplier_->load(word(0), 0));
    const Cells stages(e_, {word(0).value, word(ahead * stage_bytes()).value});
    // The barrier comes before a step's last slice, whose factors are then in registers. So the next step's first can
    // be loaded behind its multiplies, and its copies can go to this step's stage.
    const auto take_step = [&](Int copied_term) {
      const Int stage{&e_, stages.load()[0]}, vacant{&e_, stages.load()[1]};
      const Int next = choose(stage < (tiling_.stages - 1) * stage_bytes(), stage + stage_bytes(), word(0));
      const PanelCopier::Step copied{vacant, copied_term, first, length};
      const int64_t shares = ahead > 1 ? std::min(slices - 1, kMostCopyShares) : 1;
      Values own = sums.load(), current = factors.load();
      for (int64_t slice = 0; slice < slices; ++slice) {
        const bool is_last = slice + 1 == slices;
        if (is_last && refills) {
          finish_copies();
          await_copies(ahead - 1);
        }
        Values loaded = multiplier_->load(is_last ? next : stage, (slice + 1) % slices * multiplier_->slice_terms());
        for (PanelCopier& copier : copiers_) {
          if (refills && slice < shares) copier.start(copied, slice, shares);
        }
        multiplier_->multiply(std::exchange(current, std::move(loaded)), own);
      }
      sums.store(own);
      factors.store(current);
      stages.store({next.value, stage.value});
    };
    e_.when(length.constant(0) < length,
            [&] { count_through(start + ahead * step, start + (steps + ahead) * step, step, take_step); });
    await_copies(0);
    return sums.load();
  }

  // The side whose lines are neighbours among the results.
  int near_side() const { return epilogue_.distance(1) < epilogue_.distance(2) ? 0 : 1; }

  // The padding spreads a warp's stores over the banks.
  Value* shared_sum(Int far, Int near, int64_t further = 0, int64_t nearer = 0) const {
    const int64_t padding = product_.is_for_tensor_cores && near_side() == 1 ? kMostSumPadding : kMostSumPadding / 2;
    const int64_t pitch = tiling_.lines[near_side()] + (tiling_.lines[near_side()] < 8 ? 0 : padding);
    llvm::Type* type = stored_type(e_, product_.sum_type);
    return e_.CreateGEP(type, e_.CreateGEP(type, e_.dynamic_shared(), (far * pitch + near).wide()),
                        e_.int64(further * pitch + nearer));
  }

  void share_sums(Values& sums) {
    // Steps of padding, of which some tiles have more than others, could change the sign of a zero.
    if (product_.is_for_tensor_cores && is_float(product_.sum_type)) {
      for (Value*& sum : sums) sum = e_.CreateFAdd(sum, llvm::ConstantFP::getZero(sum->getType()));
    }
    const int near = near_side(), far = 1 - near;
    const auto& places = multiplier_->places;
    const int64_t most = kArrayAlignment / byte_width(product_.sum_type);
    for (size_t i = 0, count = 0; i < sums.size(); i += count) {
      const auto follows = [&](size_t j) {
        return places[j][far] == places[i][far] && places[j][near] == places[i][near] + (j - i);
      };
      for (count = 1; count < most && i + count < sums.size() && follows(i + count);) ++count;
      store_adjacent(e_, std::span(sums).subspan(i, count),
                     shared_sum(multiplier_->corner[far], multiplier_->corner[near], places[i][far], places[i][near]));
    }
  }

  void finish_sums() {
    const int near = near_side(), far = 1 - near;
    const int64_t run = std::min(epilogue_.run_along(1 + near), tiling_.lines[near]),
                  threads = tiling_.threads(product_);
    const int64_t threads_near = std::min(tiling_.lines[near] / run, threads), threads_far = threads / threads_near;
    const auto affordable = std::bit_floor<uint64_t>(kMostCostInFlight / run / (iteration_cost(*epilogue_.nest) + 1));
    const int64_t in_flight = std::max<int64_t>(
        std::min<int64_t>({kMostRunsInFlight, static_cast<int64_t>(affordable), tiling_.lines[far] / threads_far}), 1);
    const std::vector<Int> own = Int{&e_, e_.thread()}.resized(32).digits({threads_far, threads_near});

    // A thread that has no sums of its own works on some that exist, and stores nothing.
    const auto run_at = [&](Int far_line, Int near_line) {
      Epilogue::Run result{{(block_.part * product_.batches + block_.batch).wide()}, {}, e_.getTrue()};
      if (threads_far > tiling_.lines[far]) {
        result.is_stored = far_line < tiling_.lines[far];
        far_line = at_most(far_line, tiling_.lines[far] - 1);
      }
      result.sums = load_adjacent(e_, stored_type(e_, product_.sum_type), shared_sum(far_line, near_line), run);
      for (int side : {0, 1}) {
        Int line = block_.corner[side] + (side == near ? near_line : far_line).resized(product_.index_bits());
        if (product_.lines[side] % tiling_.lines[side] != 0) {
          result.is_stored = e_.CreateAnd(line < product_.lines[side], result.is_stored);
          line = at_most(line, product_.lines[side] - (side == near ? run : 1));
        }
        result.place[1 + side] = line.wide();
      }
      return result;
    };
    const auto lines_of = [&](int side) { return e_.int64(std::min(tiling_.lines[side], product_.lines[side])); };
    e_.loop(e_.int64(0), lines_of(near), threads_near * run, [&](Value* first_near) {
      e_.loop(e_.int64(0), lines_of(far), threads_far * in_flight, [&](Value* first_far) {
        std::vector<Epilogue::Run> runs;
        for (int64_t i = 0; i < in_flight; ++i) {
          runs.push_back(run_at(Int{&e_, first_far}.resized(32) + own[0] + i * threads_far,
                                Int{&e_, first_near}.resized(32) + own[1] * run));
        }
        epilogue_.emit(e_, 1 + near, runs);
      });
    });
  }

  GpuEmitter& e_;
  const MatrixProduct& product_;
  const Tiling& tiling_;
  const Epilogue& epilogue_;
  const BlockPlace block_;
  const std::array<Panel, 2> panels_;
  const std::unique_ptr<PatchMultiplier> multiplier_;
  std::array<PanelCopier, 2> copiers_;
};

}  // namespace

KernelLaunch tiled_product(const MatrixProduct& product, const Tiling& tiling, const Epilogue& epilogue) {
  return {.code = {.threads = static_cast<int>(tiling.threads(product)),
                   .emit =
                       [=](GpuEmitter& e) {
                         e.take_registers_freely();
                         TileEmitter(e, product, tiling, epilogue).run();
                       }},
          .grid = {tiling.blocks(product), 1, 1},
          .dynamic_shared_bytes = shared_bytes_of(product, tiling)};
}

}  // namespace stretto::cuda
