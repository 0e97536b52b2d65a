#include "cpu/library/dot_blocks.h"

#include <bit>
#include <cstring>

#include "cpu/library/batch.h"
#include "cpu/library/dot_offsets.h"
#include "numerics/float_mode.h"

namespace stretto::cpu {
namespace {

constexpr int64_t kLineBytes = 64;
// A block's rows are taken a strip at a time, which bounds the tables of rows and the packed left.
constexpr int64_t kStripRows = 96;

// Offsets, and where in a worker's scratch their windows go.
struct Walk {
  Offsets offsets;
  int64_t buffer = 0;

  Offsets::Window window(int64_t first, int64_t count, std::byte* scratch) const {
    return offsets.window(first, count, scratch + buffer);
  }
};

struct ArrayWalks {
  int64_t start = 0;
  Offsets batches;
  Walk rows, vectors, terms;
  std::array<int64_t, kMostLanes> lanes = {};
};

// Vectors in scratch, by two indices.
struct Buffer {
  int64_t start = 0;
  int64_t outer_bytes = 0;
  Dims outer, vectors;
};

Dims multiples(int64_t count, int64_t step) {
  Dims values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = i * step;
  return values;
}

// Rounded to an odd number of cache lines, so that things this far apart spread over a cache's sets.
int64_t staggered(int64_t bytes) {
  return bytes < 4 * kLineBytes ? bytes : (ceil_div(bytes, kLineBytes) | 1) * kLineBytes;
}

template <int kBytes>
void scatter_lanes(const std::byte* source, std::byte* target, int64_t lanes, int64_t lane_bytes) {
  for (int64_t lane = 0; lane < lanes; ++lane) std::memcpy(target + lane * lane_bytes, source + lane * kBytes, kBytes);
}

class BlockedContraction final : public Routine {
 public:
  BlockedContraction(const Contraction& contraction, ElementType type, const DotChoice& choice, const Machine& machine)
      : kernels_(*choice.kernels),
        tiling_(choice.tiling),
        arrangement_(arrange(contraction, tiling_, kernels_).value()),
        bounds_(contraction.leaf_bounds),
        flushes_(type == ElementType::kBF16),
        stores_directly_(arrangement_.has_whole_vectors(&Axis::result)),
        workers_(tiling_.tasks > 1 ? machine.threads : 1),
        vector_bytes_(arrangement_.lanes * kernels_.result_bytes),
        rows_(elements_of(arrangement_.rows)),
        vectors_(arrangement_.vectors()),
        row_blocks_(ceil_div(rows_, tiling_.block_rows)),
        vector_blocks_(ceil_div(vectors_, tiling_.block_vectors)),
        blocks_(elements_of(arrangement_.batches) * row_blocks_ * vector_blocks_),
        steps_((static_cast<int64_t>(bounds_.size() - 1) >> tiling_.tile_depth) / tiling_.subtrees),
        strip_rows_(
            round_up(ceil_div(tiling_.block_rows, ceil_div(tiling_.block_rows, kStripRows)), tiling_.tile_rows)) {
    for (size_t leaf = 0, leaves = 1 << tiling_.tile_depth; leaf + 1 < bounds_.size(); leaf += leaves) {
      step_terms_ = std::max(step_terms_, bounds_[leaf + leaves] - bounds_[leaf]);
    }
    const bool swap = tiling_.swap_operands;
    left_ = walks_of(&Axis::left, swap ? contraction.right_start : contraction.left_start, kernels_.operand_bytes);
    right_ = walks_of(&Axis::right, swap ? contraction.left_start : contraction.right_start, kernels_.operand_bytes);
    result_ = walks_of(&Axis::result, contraction.result_start, kernels_.result_bytes);
    plan_covers();
    plan_packing();
    plan_sums();
  }

  int64_t scratch_bytes() const override {
    return workers_ * own_.bytes() + (tiling_.subtrees > 1 ? blocks_ * tiling_.subtrees * level_bytes_ : 0);
  }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    if (flushes_) {
      const FloatModeScope scope(Subnormals::kFlush);
      run_tasks(arrays, scratch, pool);
    } else {
      run_tasks(arrays, scratch, pool);
    }
  }

 private:
  struct Block {
    int64_t batch = 0, down = 0, across = 0;
  };

  // What one thread works with.
  struct Memory {
    const std::byte* left;
    const std::byte* right;
    std::byte* result;
    std::byte* own;
    std::byte* subtree_sums;  // by block, then subtree
  };

  ArrayWalks walks_of(int64_t Axis::* array, int64_t start, int64_t bytes) {
    const auto steps_of = [&](const std::vector<Axis>& axes) {
      std::vector<Offsets::Step> steps;
      steps.reserve(axes.size() + 1);
      for (const Axis& axis : axes) steps.push_back({axis.size, axis.*array * bytes});
      return steps;
    };
    const auto walk = [&](Offsets offsets) {
      const int64_t buffer = own_.add(offsets.buffer_bytes());
      return Walk{std::move(offsets), buffer};
    };
    const Axis& run = arrangement_.run;
    const int64_t lane_bytes = run.*array * bytes;
    std::vector<Offsets::Step> vectors = steps_of(arrangement_.columns);
    vectors.push_back({arrangement_.vectors_in_run(), arrangement_.lanes * lane_bytes});
    const int64_t last_vector = std::max<int64_t>(0, run.size - arrangement_.lanes) * lane_bytes;

    ArrayWalks walks = {start * bytes, Offsets(steps_of(arrangement_.batches), 256),
                        walk(Offsets(steps_of(arrangement_.rows), strip_rows_)),
                        walk(Offsets(std::move(vectors), tiling_.block_vectors, last_vector))};
    if (array != &Axis::result) walks.terms = walk(Offsets(steps_of(arrangement_.terms), step_terms_));
    for (int64_t lane = 0; lane < arrangement_.lanes; ++lane)
      walks.lanes[lane] = std::min(lane, run.size - 1) * lane_bytes;
    return walks;
  }

  int64_t rows_in(const Block& block) const {
    return std::min(tiling_.block_rows, rows_ - block.down * tiling_.block_rows);
  }
  int64_t vectors_in(const Block& block) const {
    return std::min(tiling_.block_vectors, vectors_ - block.across * tiling_.block_vectors);
  }

  void plan_covers() {
    for (int last_across = 0; last_across < 2; ++last_across) {
      for (int last_down = 0; last_down < 2; ++last_down) {
        const Block block = {0, last_down * (row_blocks_ - 1), last_across * (vector_blocks_ - 1)};
        const int64_t rows = rows_in(block);
        covers_[last_across][last_down][0] = Cover(tiling_, kernels_, std::min(rows, strip_rows_), vectors_in(block));
        covers_[last_across][last_down][1] = Cover(tiling_, kernels_, (rows - 1) % strip_rows_ + 1, vectors_in(block));
      }
    }
  }

  // The left is packed as rows of adjacent terms, and the right as panels one tile wide.
  void plan_packing() {
    if (tiling_.pack_left) {
      const int64_t vectors = ceil_div(step_terms_, arrangement_.lanes);
      const int64_t row_bytes = staggered(vectors * vector_bytes_);
      packed_left_ = {own_.add(strip_rows_ * row_bytes), row_bytes, multiples(strip_rows_, row_bytes),
                      multiples(vectors, vector_bytes_)};
      packed_left_terms_ = multiples(step_terms_, kernels_.result_bytes);
    }
    if (tiling_.pack_right) {
      const int64_t width = tiling_.tile_vectors;
      const int64_t panel_bytes = staggered(step_terms_ * width * vector_bytes_);
      packed_right_ = {own_.add(ceil_div(tiling_.block_vectors, width) * panel_bytes), width * vector_bytes_,
                       multiples(step_terms_, width * vector_bytes_), Dims(tiling_.block_vectors)};
      for (int64_t i = 0; i < tiling_.block_vectors; ++i) {
        packed_right_.vectors[i] = i / width * panel_bytes + i % width * vector_bytes_;
      }
      right_columns_ = own_.add(tiling_.block_vectors * arrangement_.lanes * sizeof(int64_t));
    }
  }

  // Finished subtrees wait on a stack, the largest at the bottom, until their neighbours are done.
  void plan_sums() {
    const int64_t levels = std::max(std::countr_zero<uint64_t>(steps_), stores_directly_ ? 0 : 1);
    if (levels == 0 && tiling_.subtrees == 1) return;
    const int64_t row_bytes = staggered(tiling_.block_vectors * vector_bytes_);
    level_bytes_ = staggered(round_up(tiling_.block_rows * row_bytes, kLineBytes));
    sums_ = {own_.add(levels * level_bytes_), row_bytes, multiples(strip_rows_, row_bytes),
             multiples(tiling_.block_vectors, vector_bytes_)};
  }

  Block block_at(int64_t index) const {
    if (index == 0) return {};
    return {index / row_blocks_ / vector_blocks_, index % row_blocks_, index / row_blocks_ % vector_blocks_};
  }

  void advance(Block& block) const {
    if (++block.down < row_blocks_) return;
    block.down = 0;
    if (++block.across < vector_blocks_) return;
    block.across = 0;
    ++block.batch;
  }

  void run_tasks(void* const* arrays, std::byte* scratch, ThreadPool& pool) const {
    const auto memory_of = [&](int worker) {
      return Memory{static_cast<const std::byte*>(arrays[tiling_.swap_operands ? 1 : 0]) + left_.start,
                    static_cast<const std::byte*>(arrays[tiling_.swap_operands ? 0 : 1]) + right_.start,
                    static_cast<std::byte*>(arrays[2]) + result_.start, scratch + worker * own_.bytes(),
                    scratch + workers_ * own_.bytes()};
    };
    const int64_t pieces = blocks_ * tiling_.subtrees;
    if (tiling_.tasks == 1) {
      sum_pieces(memory_of(0), 0, pieces);
    } else {
      pool.parallel_for(tiling_.tasks, [&](int64_t task, int worker) {
        sum_pieces(memory_of(worker), task * pieces / tiling_.tasks, (task + 1) * pieces / tiling_.tasks);
      });
    }
    if (tiling_.subtrees == 1) return;
    constexpr int64_t kBytesWorthThreads = 64 << 10;
    if (tiling_.tasks == 1 || pieces * level_bytes_ < kBytesWorthThreads) {
      for (int64_t block = 0; block < blocks_; ++block) add_subtrees(memory_of(0), block);
    } else {
      pool.parallel_for(blocks_, [&](int64_t block, int worker) { add_subtrees(memory_of(worker), block); });
    }
  }

  // A piece is one subtree of one block.
  void sum_pieces(const Memory& memory, int64_t first, int64_t end) const {
    if (tiling_.subtrees == 1) {
      for (Block block = block_at(first); first < end; ++first, advance(block)) sum_block(memory, block, 0, nullptr);
      return;
    }
    for (int64_t piece = first; piece < end; ++piece) {
      const int64_t subtree = piece / blocks_;
      const int64_t block = piece % blocks_;
      sum_block(memory, block_at(block), subtree,
                memory.subtree_sums + (block * tiling_.subtrees + subtree) * level_bytes_);
    }
  }

  // The sum goes to `held` if that is given, and otherwise to the result.
  void sum_block(const Memory& memory, const Block& block, int64_t subtree, std::byte* held) const {
    const int64_t first_vector = block.across * tiling_.block_vectors;
    const int64_t vectors = vectors_in(block);
    const int64_t rows = rows_in(block);
    const Offsets::Window left_vectors = left_.vectors.window(first_vector, vectors, memory.own);
    const Offsets::Window right_vectors = right_.vectors.window(first_vector, vectors, memory.own);
    const std::byte* left = memory.left + left_.batches.at(block.batch) + left_vectors.base;
    const std::byte* right = memory.right + right_.batches.at(block.batch) + right_vectors.base;
    const auto& covers = covers_[block.across + 1 == vector_blocks_][block.down + 1 == row_blocks_];
    std::byte* stack = memory.own + sums_.start;
    if (tiling_.pack_right) list_right_columns(memory, right_vectors.table, vectors);

    TileWork work;
    work.earlier_bytes = level_bytes_;
    work.earlier_row_bytes = sums_.outer_bytes;
    for (int64_t step = 0; step < steps_; ++step) {
      const int64_t* bounds = &bounds_[(subtree * steps_ + step) << tiling_.tile_depth];
      const int leaves = 1 << tiling_.tile_depth;
      for (int leaf = 0; leaf <= leaves; ++leaf) work.bounds[leaf] = bounds[leaf] - bounds[0];
      const int64_t terms = bounds[leaves] - bounds[0];
      const Offsets::Window left_terms = left_.terms.window(bounds[0], terms, memory.own);
      const Offsets::Window right_terms = right_.terms.window(bounds[0], terms, memory.own);
      TileOperand right_block = {right + right_terms.base, nullptr, right_vectors.table, right_terms.table,
                                 right_.lanes.data()};
      if (tiling_.pack_right) pack_right(memory, right_block, terms, vectors);

      const int64_t waiting = step == 0 ? 0 : std::popcount<uint64_t>(step);
      work.earlier_count = std::countr_one<uint64_t>(step);
      const bool is_last = step + 1 == steps_;
      const bool is_result = is_last && held == nullptr;
      std::byte* sums = is_last && held != nullptr ? held : stack + (waiting - work.earlier_count) * level_bytes_;
      const TileResult result = is_result ? result_of(memory, block) : TileResult{};

      for (int64_t row = 0; row < rows; row += strip_rows_) {
        const int64_t first_row = block.down * tiling_.block_rows + row;
        const int64_t strip = std::min(strip_rows_, rows - row);
        const Offsets::Window left_rows = left_.rows.window(first_row, strip, memory.own);
        const Offsets::Window right_rows = right_.rows.window(first_row, strip, memory.own);
        work.left = {left + left_terms.base + left_rows.base, left_rows.table, left_vectors.table, left_terms.table,
                     left_.lanes.data()};
        if (tiling_.pack_left) pack_left(memory, work.left, strip, terms);
        work.right = {right_block.data + right_rows.base, right_rows.table, right_block.vectors, right_block.terms,
                      right_block.lanes};
        work.earlier = stack + std::max<int64_t>(0, waiting - 1) * level_bytes_ + row * sums_.outer_bytes;
        work.result = is_result && stores_directly_
                          ? strip_of(memory, result, first_row, strip)
                          : TileResult{sums + row * sums_.outer_bytes, sums_.outer.data(), sums_.vectors.data()};
        for (const Patch& patch : covers[row + strip == rows]) patch.kernel(work, patch.range);
        if (is_result && !stores_directly_)
          scatter(work.result.data, strip_of(memory, result, first_row, strip), strip, vectors);
      }
    }
  }

  void add_subtrees(const Memory& memory, int64_t index) const {
    const Block block = block_at(index);
    const int64_t rows = rows_in(block);
    std::byte* sums = memory.subtree_sums + index * tiling_.subtrees * level_bytes_;
    for (int64_t step = 1; step < tiling_.subtrees; step *= 2) {
      for (int64_t subtree = 0; subtree < tiling_.subtrees; subtree += 2 * step) {
        kernels_.add(sums + subtree * level_bytes_, sums + (subtree + step) * level_bytes_, rows * sums_.outer_bytes);
      }
    }
    const TileResult result = result_of(memory, block);
    for (int64_t row = 0; row < rows; row += strip_rows_) {
      const int64_t strip = std::min(strip_rows_, rows - row);
      scatter(sums + row * sums_.outer_bytes, strip_of(memory, result, block.down * tiling_.block_rows + row, strip),
              strip, vectors_in(block));
    }
  }

  // A block's place in the result, still without its rows.
  TileResult result_of(const Memory& memory, const Block& block) const {
    const Offsets::Window vectors =
        result_.vectors.window(block.across * tiling_.block_vectors, vectors_in(block), memory.own);
    return {memory.result + result_.batches.at(block.batch) + vectors.base, nullptr, vectors.table};
  }

  TileResult strip_of(const Memory& memory, const TileResult& result, int64_t first_row, int64_t count) const {
    const Offsets::Window rows = result_.rows.window(first_row, count, memory.own);
    return {result.data + rows.base, rows.table, result.vectors};
  }

  void scatter(const std::byte* sums, const TileResult& result, int64_t rows, int64_t vectors) const {
    const int64_t lanes = std::min(arrangement_.lanes, arrangement_.run.size);
    const int64_t lane_bytes = arrangement_.run.result * kernels_.result_bytes;
    const bool is_single = kernels_.result_bytes == 4;
    for (int64_t vector = 0; vector < vectors; ++vector) {
      for (int64_t row = 0; row < rows; ++row) {
        const std::byte* source = sums + row * sums_.outer_bytes + vector * vector_bytes_;
        std::byte* target = result.data + result.rows[row] + result.vectors[vector];
        is_single ? scatter_lanes<4>(source, target, lanes, lane_bytes)
                  : scatter_lanes<8>(source, target, lanes, lane_bytes);
      }
    }
  }

  void list_right_columns(const Memory& memory, const int64_t* vectors, int64_t count) const {
    auto* columns = reinterpret_cast<int64_t*>(memory.own + right_columns_);
    const int64_t lanes = arrangement_.lanes;
    for (int64_t vector = 0; vector < count; ++vector) {
      for (int64_t lane = 0; lane < lanes; ++lane) *columns++ = vectors[vector] + right_.lanes[lane];
    }
  }

  // These point the operand at its packed copy.
  void pack_right(const Memory& memory, TileOperand& right, int64_t terms, int64_t vectors) const {
    std::byte* packed = memory.own + packed_right_.start;
    kernels_.pack({right.data, right.terms, reinterpret_cast<const int64_t*>(memory.own + right_columns_), terms,
                   vectors * arrangement_.lanes, packed, packed_right_.outer_bytes, packed_right_.vectors.data()});
    right = {packed, nullptr, packed_right_.vectors.data(), packed_right_.outer.data(), nullptr};
  }

  void pack_left(const Memory& memory, TileOperand& left, int64_t rows, int64_t terms) const {
    std::byte* packed = memory.own + packed_left_.start;
    kernels_.pack(
        {left.data, left.rows, left.terms, rows, terms, packed, packed_left_.outer_bytes, packed_left_.vectors.data()});
    left = {packed, packed_left_.outer.data(), nullptr, packed_left_terms_.data(), nullptr};
  }

  const Microkernels& kernels_;
  const DotTiling tiling_;
  const Arrangement arrangement_;
  const Dims bounds_;
  const bool flushes_, stores_directly_;
  const int64_t workers_, vector_bytes_, rows_, vectors_, row_blocks_, vector_blocks_, blocks_;
  const int64_t steps_;  // in a subtree; a step is the leaves that a tile sums at once
  const int64_t strip_rows_;
  int64_t step_terms_ = 1;
  ScratchLayout own_;  // of each worker
  int64_t level_bytes_ = 0;
  int64_t right_columns_ = 0;
  ArrayWalks left_, right_, result_;
  Buffer packed_left_, packed_right_, sums_;
  Dims packed_left_terms_;
  Cover covers_[2][2][2];  // by whether it is the last block across, the last block down, and the last strip
};

}  // namespace

std::unique_ptr<Routine> make_contraction(const Contraction& contraction, ElementType type, const DotChoice& choice,
                                          const Machine& machine) {
  return std::make_unique<BlockedContraction>(contraction, type, choice, machine);
}

}  // namespace stretto::cpu
