#include "cpu/library/dot_blocks.h"

#include <bit>
#include <cstring>

#include "cpu/library/dot_plan.h"
#include "numerics/float_mode.h"

namespace stretto::cpu {
namespace {

// The arrays' first elements, after any swap.
struct Starts {
  const std::byte* left;
  const std::byte* right;
  std::byte* result;

  Starts(const DotPlan& plan, void* const* arrays)
      : left(static_cast<const std::byte*>(arrays[plan.tiling.swap_operands ? 1 : 0]) + plan.left.start),
        right(static_cast<const std::byte*>(arrays[plan.tiling.swap_operands ? 0 : 1]) + plan.right.start),
        result(static_cast<std::byte*>(arrays[2]) + plan.result.start) {}
};

// Calls body(first, end, worker) on ranges that cover `count` pieces.
template <typename Body>
void share_out(int64_t count, int64_t tasks, ThreadPool& pool, const Body& body) {
  if (tasks == 1) return body(0, count, 0);
  pool.parallel_for(tasks,
                    [&](int64_t task, int worker) { body(task * count / tasks, (task + 1) * count / tasks, worker); });
}

void set_bounds(const DotPlan& plan, int64_t step, TileWork& work) {
  const int64_t* bounds = &plan.leaf_bounds[step << plan.tiling.tile_depth];
  for (int leaf = 0; leaf <= 1 << plan.tiling.tile_depth; ++leaf) work.bounds[leaf] = bounds[leaf] - bounds[0];
}

template <int kBytes>
void scatter_lanes(const std::byte* source, std::byte* target, int64_t lanes, int64_t lane_bytes) {
  if (lane_bytes == kBytes && lanes * kBytes % 16 == 0) {
    for (int64_t at = 0; at < lanes * kBytes; at += 16) std::memcpy(target + at, source + at, 16);
    return;
  }
  for (int64_t lane = 0; lane < lanes; ++lane) std::memcpy(target + lane * lane_bytes, source + lane * kBytes, kBytes);
}

// One thread's work on one block.
class BlockWorker {
 public:
  BlockWorker(const DotPlan& plan, const Starts& starts, const BlockIndex& block, std::byte* scratch)
      : plan_(plan), block_(block), scratch_(scratch), rows_(plan.rows_in(block)), vectors_(plan.vectors_in(block)) {
    const int64_t first = block.across * plan.tiling.block_vectors;
    const auto place = [&](const ArrayWalks& walks, auto* start, auto& array) {
      const Offsets::Window vectors = walks.vectors.window(first, vectors_, scratch);
      array.data = start + walks.batches.at(block.batch) + vectors.base;
      array.vectors = vectors.table;
    };
    place(plan.left, starts.left, left_);
    place(plan.right, starts.right, right_);
    place(plan.result, starts.result, result_);
  }

  // The sum goes to `held` if that is given, and otherwise to the result.
  void sum_subtree(int64_t subtree, std::byte* held) const {
    std::byte* stack = scratch_ + plan_.sums.start;
    if (plan_.tiling.pack_right) list_right_columns();
    TileWork work;
    work.earlier_bytes = plan_.level_bytes;
    work.earlier_row_bytes = plan_.sums.outer_bytes;
    work.prefetching = plan_.prefetching;
    int64_t waiting = 0;
    for (int64_t step = 0; step < plan_.steps; ++step) {
      const bool is_last = step + 1 == plan_.steps;
      work.earlier_count = std::countr_one<uint64_t>(step);
      const std::byte* top = stack + std::max<int64_t>(0, waiting - 1) * plan_.level_bytes;
      waiting -= work.earlier_count;
      std::byte* sums = is_last && held != nullptr ? held : stack + waiting++ * plan_.level_bytes;
      sum_step(subtree * plan_.steps + step, work, top, sums, is_last && held == nullptr);
    }
  }

  // Adds the block's subtrees, which lie one after another, and stores their sum.
  void add_subtrees(std::byte* sums) const {
    const int64_t subtrees = plan_.tiling.subtrees;
    for (int64_t step = 1; step < subtrees; step *= 2) {
      for (int64_t first = 0; first < subtrees; first += 2 * step) {
        plan_.kernels.add(sums + first * plan_.level_bytes, sums + (first + step) * plan_.level_bytes,
                          rows_ * plan_.sums.outer_bytes);
      }
    }
    for (int64_t row = 0; row < rows_; row += plan_.strip_rows) scatter_strip(sums, row);
  }

 private:
  int64_t strip_at(int64_t row) const { return std::min(plan_.strip_rows, rows_ - row); }

  // Narrows `array` to the strip that starts at `row`.
  template <typename Array>
  Array strip_of(Array array, const Walk& rows, int64_t row) const {
    const Offsets::Window window = rows.window(block_.down * plan_.tiling.block_rows + row, strip_at(row), scratch_);
    array.data += window.base;
    array.rows = window.table;
    return array;
  }

  TileOperand terms_of(const TileOperand& operand, const ArrayWalks& walks, int64_t first, int64_t count) const {
    const Offsets::Window window = walks.terms.window(first, count, scratch_);
    return {operand.data + window.base, nullptr, operand.vectors, window.table, walks.lanes.data()};
  }

  void sum_step(int64_t step, TileWork& work, const std::byte* earlier, std::byte* sums, bool is_result) const {
    set_bounds(plan_, step, work);
    const int64_t first_term = plan_.leaf_bounds[step << plan_.tiling.tile_depth];
    const int64_t terms = work.bounds[1 << plan_.tiling.tile_depth];
    const TileOperand left = terms_of(left_, plan_.left, first_term, terms);
    TileOperand right = terms_of(right_, plan_.right, first_term, terms);
    if (plan_.tiling.pack_right) right = pack_right(right, terms);
    work.prefetching.right_ahead = plan_.prefetching.right_ahead + first_term * plan_.right_ahead_per_term;

    for (int64_t row = 0; row < rows_; row += plan_.strip_rows) {
      work.left = strip_of(left, plan_.left.rows, row);
      if (plan_.tiling.pack_left) work.left = pack_left(work.left, strip_at(row), terms);
      work.right = strip_of(right, plan_.right.rows, row);
      work.earlier = earlier + row * plan_.sums.outer_bytes;
      if (is_result && plan_.stores_directly) {
        work.result = strip_of(result_, plan_.result.rows, row);
      } else {
        work.result = {sums + row * plan_.sums.outer_bytes, plan_.sums.outer.data(), plan_.sums.vectors.data()};
      }
      for (const Patch& patch : plan_.cover_of(block_, row + plan_.strip_rows >= rows_))
        patch.kernel(work, patch.range);
      if (is_result && !plan_.stores_directly) scatter_strip(sums, row);
    }
  }

  void scatter_strip(const std::byte* sums, int64_t first_row) const {
    const TileResult result = strip_of(result_, plan_.result.rows, first_row);
    const int64_t lanes = std::min(plan_.arrangement.lanes, plan_.arrangement.run.size);
    const int64_t lane_bytes = plan_.arrangement.run.result * plan_.kernels.result_bytes;
    const int64_t row_bytes = plan_.sums.outer_bytes;
    const int64_t rows = strip_at(first_row);
    const bool is_narrow = plan_.kernels.result_bytes == 4;
    for (int64_t vector = 0; vector < vectors_; ++vector) {
      const std::byte* source = sums + first_row * row_bytes + vector * plan_.vector_bytes;
      std::byte* column = result.data + result.vectors[vector];
      for (int64_t row = 0; row < rows; ++row, source += row_bytes) {
        std::byte* target = column + result.rows[row];
        is_narrow ? scatter_lanes<4>(source, target, lanes, lane_bytes)
                  : scatter_lanes<8>(source, target, lanes, lane_bytes);
      }
    }
  }

  int64_t* right_columns() const { return reinterpret_cast<int64_t*>(scratch_ + plan_.right_columns); }

  void list_right_columns() const {
    int64_t* column = right_columns();
    const std::span lanes(plan_.right.lanes.data(), plan_.arrangement.lanes);
    for (int64_t vector : std::span(right_.vectors, vectors_)) {
      for (int64_t lane : lanes) *column++ = vector + lane;
    }
  }

  TileOperand pack_right(const TileOperand& right, int64_t terms) const {
    const VectorBuffer& packed = plan_.packed_right;
    plan_.kernels.pack({right.data, right.terms, right_columns(), terms, vectors_ * plan_.arrangement.lanes,
                        scratch_ + packed.start, packed.outer.data(), packed.vectors.data()});
    return {scratch_ + packed.start, nullptr, packed.vectors.data(), packed.outer.data(), nullptr};
  }

  TileOperand pack_left(const TileOperand& left, int64_t rows, int64_t terms) const {
    const VectorBuffer& packed = plan_.packed_left;
    plan_.kernels.pack({left.data, left.rows, left.terms, rows, terms, scratch_ + packed.start, packed.outer.data(),
                        packed.vectors.data()});
    return {scratch_ + packed.start, packed.outer.data(), nullptr, plan_.packed_left_terms.data(), nullptr};
  }

  const DotPlan& plan_;
  const BlockIndex block_;
  std::byte* const scratch_;
  const int64_t rows_, vectors_;
  TileOperand left_ = {}, right_ = {};
  TileResult result_ = {};
};

class BlockedContraction final : public Routine {
 public:
  BlockedContraction(std::unique_ptr<const DotPlan> plan, int threads)
      : plan_(std::move(plan)), own_bytes_(plan_->own.bytes()), workers_(plan_->tiling.tasks > 1 ? threads : 1) {}

  int64_t scratch_bytes() const override { return workers_ * own_bytes_ + held_bytes(); }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    const DotPlan& plan = *plan_;
    const Starts starts(plan, arrays);
    if (plan.tiling.subtrees > 1) return run_subtrees(starts, scratch, pool);
    share_out(plan.blocks, plan.tiling.tasks, pool, [&](int64_t first, int64_t end, int worker) {
      for (BlockIndex block = block_at(first); first < end; ++first, advance(block)) {
        BlockWorker(plan, starts, block, scratch + worker * own_bytes_).sum_subtree(0, nullptr);
      }
    });
  }

 private:
  // For the sums of subtrees, by block.
  int64_t held_bytes() const {
    return plan_->tiling.subtrees > 1 ? plan_->blocks * plan_->tiling.subtrees * plan_->level_bytes : 0;
  }

  void run_subtrees(const Starts& starts, std::byte* scratch, ThreadPool& pool) const {
    const DotPlan& plan = *plan_;
    const auto held = [&](int64_t block, int64_t subtree) {
      return scratch + workers_ * own_bytes_ + (block * plan.tiling.subtrees + subtree) * plan.level_bytes;
    };
    const auto worker_on = [&](int64_t block, int worker) {
      return BlockWorker(plan, starts, block_at(block), scratch + worker * own_bytes_);
    };
    share_out(plan.blocks * plan.tiling.subtrees, plan.tiling.tasks, pool, [&](int64_t first, int64_t end, int worker) {
      for (int64_t piece = first; piece < end; ++piece) {
        const int64_t block = piece % plan.blocks;
        const int64_t subtree = piece / plan.blocks;
        worker_on(block, worker).sum_subtree(subtree, held(block, subtree));
      }
    });
    constexpr int64_t kBytesWorthATask = 32 << 10;
    const int64_t tasks = std::min({ceil_div(held_bytes(), kBytesWorthATask), plan.blocks, plan.tiling.tasks});
    share_out(plan.blocks, tasks, pool, [&](int64_t first, int64_t end, int worker) {
      for (int64_t block = first; block < end; ++block) worker_on(block, worker).add_subtrees(held(block, 0));
    });
  }

  BlockIndex block_at(int64_t index) const {
    if (index == 0) return {};
    const int64_t column = index / plan_->row_blocks;
    return {column / plan_->vector_blocks, index % plan_->row_blocks, column % plan_->vector_blocks};
  }

  void advance(BlockIndex& block) const {
    if (++block.down < plan_->row_blocks) return;
    block.down = 0;
    if (++block.across < plan_->vector_blocks) return;
    block.across = 0;
    ++block.batch;
  }

  const std::unique_ptr<const DotPlan> plan_;
  const int64_t own_bytes_, workers_;
};

// Where each matrix is one strip of one step, with nothing to pack, a call only fills in three addresses.
class DirectContraction final : public Routine {
 public:
  static bool suits(const DotPlan& plan) {
    return plan.own.bytes() == 0 && plan.steps * plan.tiling.subtrees == 1 && plan.rows <= plan.strip_rows &&
           plan.row_blocks * plan.vector_blocks == 1;
  }

  explicit DirectContraction(std::unique_ptr<const DotPlan> whole_plan) : plan_(std::move(whole_plan)) {
    const DotPlan& plan = *plan_;
    const auto operand = [](const ArrayWalks& walks) {
      return TileOperand{nullptr, walks.rows.offsets.table(), walks.vectors.offsets.table(),
                         walks.terms.offsets.table(), walks.lanes.data()};
    };
    work_.left = operand(plan.left);
    work_.right = operand(plan.right);
    work_.result = {nullptr, plan.result.rows.offsets.table(), plan.result.vectors.offsets.table()};
    work_.prefetching = plan.prefetching;
    set_bounds(plan, 0, work_);
  }

  void run(void* const* arrays, std::byte* /*scratch*/, ThreadPool& pool) const override {
    const DotPlan& plan = *plan_;
    const Starts starts(plan, arrays);
    share_out(plan.blocks, plan.tiling.tasks, pool, [&](int64_t first, int64_t end, int /*worker*/) {
      TileWork work = work_;
      const Cover& cover = plan.cover_of({}, true);
      for (int64_t batch = first; batch < end; ++batch) {
        work.left.data = starts.left + plan.left.batches.at(batch);
        work.right.data = starts.right + plan.right.batches.at(batch);
        work.result.data = starts.result + plan.result.batches.at(batch);
        for (const Patch& patch : cover) patch.kernel(work, patch.range);
      }
    });
  }

 private:
  const std::unique_ptr<const DotPlan> plan_;
  TileWork work_ = {};
};

// Sums of bf16 take subnormals as zero, whatever the program's mode.
class WithoutSubnormals final : public Routine {
 public:
  explicit WithoutSubnormals(std::unique_ptr<Routine> routine) : routine_(std::move(routine)) {}

  int64_t scratch_bytes() const override { return routine_->scratch_bytes(); }

  void run(void* const* arrays, std::byte* scratch, ThreadPool& pool) const override {
    const FloatModeScope scope(Subnormals::kFlush);
    routine_->run(arrays, scratch, pool);
  }

 private:
  const std::unique_ptr<Routine> routine_;
};

}  // namespace

std::unique_ptr<Routine> make_contraction(const Contraction& contraction, const DotChoice& choice,
                                          const Machine& machine) {
  auto plan = std::make_unique<const DotPlan>(contraction, choice, machine);
  std::unique_ptr<Routine> routine;
  if (DirectContraction::suits(*plan)) {
    routine = std::make_unique<DirectContraction>(std::move(plan));
  } else {
    routine = std::make_unique<BlockedContraction>(std::move(plan), machine.threads);
  }
  if (choice.kernels->is_bf16) return std::make_unique<WithoutSubnormals>(std::move(routine));
  return routine;
}

}  // namespace stretto::cpu
