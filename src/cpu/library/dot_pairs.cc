#include "cpu/library/dot_pairs.h"

#include <bit>
#include <cmath>

#include "cpu/library/dot_plan.h"
#include "numerics/float_mode.h"
#include "numerics/sum_order.h"

namespace stretto::cpu {
namespace {

constexpr int64_t kPackedTermBytes = 2;
constexpr int64_t kResultBytes = 4;
constexpr int64_t kTasksPerThread = 8;
static_assert(2 * kBlockPairs == kBf16DotBlock);

double real(int64_t count) { return static_cast<double>(count); }

double block_cycles(int64_t rows, int64_t columns, int64_t terms, const PairTiles& tiles) {
  constexpr double kPackedPerCycle = 5;
  constexpr double kSumsMovedPerCycle = 6;
  constexpr double kCyclesToStart = 400;
  const int64_t leaves = ceil_div(terms, kLeafTerms);
  const double padded_terms = real(leaves * round_up(ceil_div(terms, leaves), kBf16DotBlock));
  return padded_terms * (real(rows * columns) / tiles.products_per_cycle + real(rows + columns) / kPackedPerCycle) +
         real(rows * columns * (leaves + 1)) / kSumsMovedPerCycle + kCyclesToStart;
}

// Sizes of whole tiles that cut `lines` about evenly, from at most `longest` down to one tile.
Dims block_sizes(int64_t lines, int64_t longest) {
  const int64_t tiles = ceil_div(lines, kPairTileLines);
  Dims sizes;
  for (int64_t size = std::min(tiles, longest / kPairTileLines); size > 0; --size) {
    size = ceil_div(tiles, ceil_div(tiles, size));
    sizes.push_back(size * kPairTileLines);
  }
  return sizes;
}

Offsets offsets_of(const std::vector<Axis>& axes, int64_t Axis::* array, int64_t element_bytes, int64_t longest) {
  std::vector<Offsets::Step> steps;
  steps.reserve(axes.size());
  for (const Axis& axis : axes) steps.push_back({axis.size, axis.*array * element_bytes});
  return {std::move(steps), longest};
}

class PairDot final : public Routine {
 public:
  PairDot(const PairBlocking& blocking, const PairTiles& tiles, const Machine& machine)
      : blocking_(blocking),
        tiles_(tiles),
        moves_(STRETTO_FOR_ISA(machine.isa, pair_moves)(tiles.operand_type)),
        rows_(elements_of(blocking.axes.rows)),
        columns_(elements_of(blocking.axes.columns)),
        terms_(elements_of(blocking.axes.terms)),
        workers_(blocking.tasks > 1 ? machine.threads : 1),
        level_sums_(blocking.block_rows * blocking.block_columns),
        panel_words_(ceil_div(std::min(terms_, kLeafTerms), kBf16DotBlock) * kPairBlockWords) {
    const Arrangement& axes = blocking.axes;
    const Lines rows = {axes.rows, blocking.block_rows};
    const Lines columns = {axes.columns, blocking.block_columns};
    const Lines terms = {axes.terms, kLeafTerms};
    left_ = matrices_of(&Axis::left, byte_width(tiles.operand_type), rows, terms);
    right_ = matrices_of(&Axis::right, byte_width(tiles.operand_type), columns, terms);
    result_ = matrices_of(&Axis::result, kResultBytes, rows, columns);
    packed_left_ = own_.add(panel_words_ * 4);
    packed_right_ = own_.add(blocking.block_columns / kPairTileLines * panel_words_ * 4);
    tile_ = own_.add(kPairTileSums * kResultBytes);
    const int64_t levels = std::bit_width<uint64_t>(ceil_div(terms_, kLeafTerms) - 1);
    waiting_ = own_.add(levels * level_sums_ * kResultBytes);
  }

  int64_t scratch_bytes() const override { return workers_ * own_.bytes(); }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    const FloatModeScope scope(Subnormals::kFlush);
    const auto run_task = [&](int64_t task, int worker) {
      tiles_.acquire();
      const int64_t end = (task + 1) * blocking_.blocks / blocking_.tasks;
      for (int64_t index = task * blocking_.blocks / blocking_.tasks; index < end; ++index) {
        sum_terms(block_at(index, arrays, scratch + worker * own_.bytes()), {0, terms_, 0, 0});
      }
      tiles_.release();
    };
    blocking_.tasks == 1 ? run_task(0, 0) : pool.parallel_for(blocking_.tasks, run_task);
  }

 private:
  struct Lines {
    const std::vector<Axis>& axes;
    int64_t longest;
  };

  // An operand's lines and terms, or the result's rows and columns.
  struct Matrices {
    Offsets batches;
    Walk outer, inner;
  };

  // The operands' terms are not yet filled in.
  struct Block {
    PairLines left, right;
    PairResults result;
    std::byte* scratch;
  };

  // `waiting` sums of earlier subtrees lie on a stack. This one completes the top `joins` of them.
  struct Subtree {
    int64_t first, terms;
    int64_t waiting, joins;
  };

  Matrices matrices_of(int64_t Axis::* array, int64_t element_bytes, const Lines& outer, const Lines& inner) {
    const auto walk = [&](const Lines& lines) {
      Offsets offsets = offsets_of(lines.axes, array, element_bytes, lines.longest);
      const int64_t buffer = own_.add(offsets.buffer_bytes());
      return Walk{std::move(offsets), buffer};
    };
    return {offsets_of(blocking_.axes.batches, array, element_bytes, 1), walk(outer), walk(inner)};
  }

  Block block_at(int64_t index, void* const* arrays, std::byte* scratch) const {
    const int64_t down = ceil_div(rows_, blocking_.block_rows);
    const int64_t across = ceil_div(columns_, blocking_.block_columns);
    const int64_t batch = index / down / across;
    const int64_t row = index % down * blocking_.block_rows;
    const int64_t column = index / down % across * blocking_.block_columns;
    const int64_t rows = std::min(blocking_.block_rows, rows_ - row);
    const int64_t columns = std::min(blocking_.block_columns, columns_ - column);
    const auto operand = [&](const Matrices& matrices, const void* array, int64_t first, int64_t count) {
      const Offsets::Window lines = matrices.outer.window(first, count, scratch);
      const std::byte* data = static_cast<const std::byte*>(array) + matrices.batches.at(batch) + lines.base;
      return PairLines{data, lines.table, nullptr, count, 0};
    };
    const Offsets::Window result_rows = result_.outer.window(row, rows, scratch);
    const Offsets::Window result_columns = result_.inner.window(column, columns, scratch);
    std::byte* result = static_cast<std::byte*>(arrays[2]) + result_.batches.at(batch);
    return {operand(left_, arrays[blocking_.swap_operands ? 1 : 0], row, rows),
            operand(right_, arrays[blocking_.swap_operands ? 0 : 1], column, columns),
            {result + result_rows.base + result_columns.base, result_rows.table, result_columns.table, rows, columns},
            scratch};
  }

  void sum_terms(const Block& block, const Subtree& tree) const {
    if (tree.terms <= kLeafTerms) return sum_leaf(block, tree);
    const int64_t half = first_half(tree.terms);
    sum_terms(block, {tree.first, half, tree.waiting, 0});
    sum_terms(block, {tree.first + half, tree.terms - half, tree.waiting + 1, tree.joins + 1});
  }

  // The packed right stays in the L2 cache, and one tile's rows of the left in the L1.
  void sum_leaf(const Block& block, const Subtree& leaf) const {
    const auto tile_of = [](const PairLines& all, const Offsets::Window& terms, int64_t count, int64_t line) {
      return PairLines{all.data + terms.base, all.lines + line, terms.table,
                       std::min(kPairTileLines, all.line_count - line), count};
    };
    auto* left = reinterpret_cast<uint32_t*>(block.scratch + packed_left_);
    const auto panel = [&](int64_t column) {
      return reinterpret_cast<uint32_t*>(block.scratch + packed_right_) + column / kPairTileLines * panel_words_;
    };
    const Offsets::Window left_terms = left_.inner.window(leaf.first, leaf.terms, block.scratch);
    const Offsets::Window right_terms = right_.inner.window(leaf.first, leaf.terms, block.scratch);
    for (int64_t column = 0; column < block.right.line_count; column += kPairTileLines) {
      moves_.pack_right(tile_of(block.right, right_terms, leaf.terms, column), tiles_.pairing, panel(column));
    }
    for (int64_t row = 0; row < block.left.line_count; row += kPairTileLines) {
      moves_.pack_left(tile_of(block.left, left_terms, leaf.terms, row), tiles_.pairing, left);
      for (int64_t column = 0; column < block.right.line_count; column += kPairTileLines) {
        sum_tile(block, leaf, left, panel(column), row, column);
      }
    }
  }

  void sum_tile(const Block& block, const Subtree& leaf, const uint32_t* left, const uint32_t* right, int64_t row,
                int64_t column) const {
    const auto waiting = [&](int64_t level) {
      return reinterpret_cast<float*>(block.scratch + waiting_) + level * level_sums_ + row * blocking_.block_columns +
             column * kPairTileLines;
    };
    const bool is_last = leaf.first + leaf.terms == terms_;
    auto* tile = reinterpret_cast<float*>(block.scratch + tile_);
    float* total = is_last ? tile : waiting(leaf.waiting - leaf.joins);
    tiles_.sum_leaf(left, right, ceil_div(leaf.terms, kBf16DotBlock), leaf.joins == 0 ? total : tile);
    for (int64_t join = 1; join <= leaf.joins; ++join) {
      moves_.add_tiles(waiting(leaf.waiting - join), tile, join == leaf.joins ? total : tile);
    }
    if (!is_last) return;
    const PairResults& all = block.result;
    moves_.store_tile(tile,
                      {all.data, all.rows + row, all.columns + column, std::min(kPairTileLines, all.row_count - row),
                       std::min(kPairTileLines, all.column_count - column)});
  }

  const PairBlocking blocking_;
  const PairTiles& tiles_;
  const PairMoves moves_;
  const int64_t rows_, columns_, terms_, workers_;
  const int64_t level_sums_, panel_words_;
  ScratchLayout own_;  // each worker's
  Matrices left_, right_, result_;
  int64_t packed_left_ = 0, packed_right_ = 0, tile_ = 0, waiting_ = 0;
};

}  // namespace

PairBlocking choose_pair_blocking(const Contraction& contraction, const PairTiles& tiles, const Machine& machine) {
  PairBlocking best;
  // Columns run along the result's densest axis.
  best.swap_operands = !contraction.outputs.empty() && contraction.outputs.back().right == 0;
  const Microkernels& kernels = *STRETTO_FOR_ISA(machine.isa, microkernels)(tiles.operand_type);
  best.axes = arrange(contraction, {.swap_operands = best.swap_operands}, kernels).value();
  best.cycles = INFINITY;
  const int64_t batches = elements_of(best.axes.batches);
  const int64_t rows = elements_of(best.axes.rows);
  const int64_t columns = elements_of(best.axes.columns);
  const int64_t terms = elements_of(best.axes.terms);

  // The packed right and a level of waiting sums may each fill a quarter of the cache.
  constexpr int64_t kMostLines = 1024;
  const int64_t room = machine.l2_bytes / 4;
  const auto lines_that_fit = [&](int64_t bytes) { return std::clamp(room / bytes, kPairTileLines, kMostLines); };
  for (int64_t block_columns : block_sizes(columns, lines_that_fit(kLeafTerms * kPackedTermBytes))) {
    const int64_t tallest = terms > kLeafTerms ? lines_that_fit(block_columns * kResultBytes) : kMostLines;
    for (int64_t block_rows : block_sizes(rows, tallest)) {
      const int64_t blocks = batches * ceil_div(rows, block_rows) * ceil_div(columns, block_columns);
      const double each = block_cycles(block_rows, block_columns, terms, tiles);
      const int64_t threads = useful_threads(each * real(blocks), machine);
      // Threads do not run at one speed, so part of the last block is spent waiting.
      const double cycles = each * (real(ceil_div(blocks, threads)) + (threads > 1 ? 0.1 : 0));
      if (cycles >= best.cycles) continue;
      best.cycles = cycles;
      best.block_rows = block_rows;
      best.block_columns = block_columns;
      best.blocks = blocks;
      best.tasks = std::min(blocks, threads > 1 && threads == machine.threads ? kTasksPerThread * threads : threads);
    }
  }
  return best;
}

bool is_quicker(const PairBlocking& blocking, const DotChoice& choice, const Machine& machine) {
  return blocking.cycles < choice.cycles / real(useful_threads(choice.cycles, machine));
}

std::unique_ptr<Routine> make_pair_dot(const PairBlocking& blocking, const PairTiles& tiles, const Machine& machine) {
  return std::make_unique<PairDot>(blocking, tiles, machine);
}

}  // namespace stretto::cpu
