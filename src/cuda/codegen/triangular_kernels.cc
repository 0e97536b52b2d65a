#include "cuda/codegen/triangular_kernels.h"

#include <cmath>

#include "cuda/codegen/numbers.h"

namespace stretto::cuda {
namespace {

constexpr int kMostThreads = 128;
constexpr int kSliceAxis = 2;

// The matrices of a launch's array, as one thread sees them.
class MatrixAccess {
 public:
  MatrixAccess(GpuEmitter& e, const MatrixBatch& matrices, int argument, Value* batch)
      : e_(e),
        matrices_(matrices),
        array_(e.arrays()[argument]),
        first_(e.offset_of(batch, matrices.batch_extents, matrices.batch_strides)) {}

  Number load(Value* row, Value* column) const { return load_number(e_, matrices_.type, array_, at(row, column)); }
  void store(Value* row, Value* column, const Number& value) const { store_number(value, array_, at(row, column)); }

 private:
  Value* at(Value* row, Value* column) const {
    return e_.times_plus(row, matrices_.steps.row, e_.times_plus(column, matrices_.steps.column, first_));
  }

  GpuEmitter& e_;
  const MatrixBatch& matrices_;
  Value *array_, *first_;
};

std::vector<ArrayReference> origins(std::initializer_list<MatrixBatch> all) {
  std::vector<ArrayReference> references;
  for (const MatrixBatch& one : all) references.push_back({one.array, one.steps.origin * byte_width(one.type)});
  return references;
}

KernelLaunch launch_for_threads(int64_t count, std::function<void(GpuEmitter&)> emit,
                                std::initializer_list<MatrixBatch> arrays) {
  const int64_t threads = std::min<int64_t>(kMostThreads, round_up(count, kWarpThreads));
  return {.code = {.threads = static_cast<int>(threads), .emit = std::move(emit)},
          .grid = {ceil_div(count, threads), 1, 1},
          .arrays = origins(arrays)};
}

bool has_adjacent_rows(const MatrixBatch& matrices) {
  return std::abs(matrices.steps.row) < std::abs(matrices.steps.column);
}

Value* at_most(GpuEmitter& e, Value* index, int64_t limit) {
  return e.CreateBinaryIntrinsic(llvm::Intrinsic::umin, index, e.int64(limit));
}

// A thread keeps one system's unknowns in registers.
void emit_solving(GpuEmitter& e, const SubstitutionStep& step, Value* number) {
  using Diagonal = SubstitutionStep::Diagonal;
  const std::vector<Value*> place = e.unflatten(number, {product(step.x.batch_extents), step.systems});
  const MatrixAccess l(e, step.l, 0, place[0]), b(e, step.b, 1, place[0]), x(e, step.x, 2, place[0]);
  Value* system = e.times_plus(e.block(kSliceAxis), kTriangularBlock, place[1]);
  const auto coefficient = [&](int64_t i, int64_t k) {
    const Number given = l.load(e.int64(i), e.int64(k));
    return step.conjugates ? conjugate(given) : given;
  };
  std::vector<Number> values(step.unknowns);
  for (int64_t i = 0; i < step.unknowns; ++i) values[i] = b.load(e.int64(i), system);
  for (int64_t k = 0; k < step.unknowns; ++k) {
    if (step.diagonal != Diagonal::kUnit) {
      const Number pivot = coefficient(k, k);
      values[k] = quotient(values[k], step.diagonal == Diagonal::kOfFactor ? Number{pivot.re} : pivot);
    }
    for (int64_t i = k + 1; i < step.unknowns; ++i) values[i] = minus_product(values[i], values[k], coefficient(i, k));
  }
  for (int64_t i = 0; i < step.unknowns; ++i) x.store(e.int64(i), system, values[i]);
}

// A block takes kTriangularBlock rows of `width` systems, and a thread every `down`th row of every `across`th system.
struct UpdateTile {
  explicit UpdateTile(const SubstitutionStep& step)
      : step(step),
        width(std::min<int64_t>(kTriangularBlock, std::bit_ceil<uint64_t>(step.systems))),
        across(std::min<int64_t>(width, 8)),
        down(std::max<int64_t>(kWarpThreads / across, 8)) {}

  Dims blocks() const { return {product(step.x.batch_extents), ceil_div(step.systems, width)}; }

  // Copies `lines` by unknowns to shared memory, with the lines adjacent there.
  Value* staged(GpuEmitter& e, int64_t lines, bool has_adjacent_lines,
                const std::function<Number(Value* line, Value* k)>& load) const {
    Value* shared = e.shared_array(number_type(e, step.x.type), step.unknowns * (lines | 1));
    const Dims extents = has_adjacent_lines ? Dims{step.unknowns, lines} : Dims{lines, step.unknowns};
    // All loads are under way before the first store waits for one.
    std::vector<std::tuple<Value*, Value*, Number>> copies;
    for (int64_t first = 0; first < product(extents); first += across * down) {
      Value* item = e.CreateAdd(e.thread(), e.int64(first));
      const std::vector<Value*> digits = e.unflatten(at_most(e, item, product(extents) - 1), extents);
      Value *line = digits[has_adjacent_lines ? 1 : 0], *k = digits[has_adjacent_lines ? 0 : 1];
      copies.emplace_back(e.is_below(item, product(extents)), e.times_plus(k, lines | 1, line), load(line, k));
    }
    for (const auto& [exists, index, value] : copies) e.when(exists, [&] { store_number(value, shared, index); });
    return shared;
  }

  void emit(GpuEmitter& e) const {
    const std::vector<Value*> block = e.unflatten(e.block(), blocks());
    const MatrixAccess l(e, step.l, 0, block[0]), b(e, step.b, 1, block[0]), x(e, step.x, 2, block[0]);
    Value* first_row = e.times_plus(e.block(1), kTriangularBlock, e.int64(step.unknowns));
    // Those beyond the last system repeat its loads, and store nothing.
    const auto within_slice = [&](Value* column) { return e.times_plus(block[1], width, column); };
    const auto system_of = [&](Value* column) {
      return e.times_plus(e.block(kSliceAxis), kTriangularBlock, at_most(e, within_slice(column), step.systems - 1));
    };
    const bool by_rows = has_adjacent_rows(step.x);
    Value* coefficients = staged(e, kTriangularBlock, has_adjacent_rows(step.l), [&](Value* row, Value* k) {
      const Number given = l.load(e.CreateAdd(first_row, row), k);
      return step.conjugates ? conjugate(given) : given;
    });
    Value* unknowns = staged(e, width, !by_rows, [&](Value* column, Value* k) { return x.load(k, system_of(column)); });

    const std::vector<Value*> own = e.unflatten(e.thread(), by_rows ? Dims{across, down} : Dims{down, across});
    std::vector<std::tuple<Value*, Value*, Value*>> elements;  // row, column and value's slot
    for (int64_t i = 0; i < kTriangularBlock; i += down) {
      for (int64_t j = 0; j < width; j += across) {
        Value *row = e.CreateAdd(own[by_rows ? 1 : 0], e.int64(i)),
              *column = e.CreateAdd(own[by_rows ? 0 : 1], e.int64(j));
        Value* slot = e.stack_slot(number_type(e, step.x.type));
        e.CreateStore(packed(b.load(e.CreateAdd(first_row, row), system_of(column))), slot);
        elements.emplace_back(row, column, slot);
      }
    }
    e.barrier();
    const auto held = [&](Value* slot) { return unpacked(e, e.CreateLoad(number_type(e, step.x.type), slot)); };
    e.loop(e.int64(0), e.int64(step.unknowns), 1, [&](Value* k) {
      for (const auto& [row, column, slot] : elements) {
        const Number unknown = load_number(e, step.x.type, unknowns, e.times_plus(k, width | 1, column));
        const Number coefficient =
            load_number(e, step.x.type, coefficients, e.times_plus(k, kTriangularBlock | 1, row));
        e.CreateStore(packed(minus_product(held(slot), unknown, coefficient)), slot);
      }
    });
    for (const auto& [row, column, slot] : elements) {
      e.when(e.is_below(within_slice(column), step.systems),
             [&] { x.store(e.CreateAdd(first_row, row), system_of(column), held(slot)); });
    }
  }

  SubstitutionStep step;
  int64_t width, across, down;
};

// Each of `lanes` neighbouring lanes keeps a row of a matrix in registers. Spare ones repeat the last, and store
// nothing.
void emit_factoring(GpuEmitter& e, const MatrixBatch& source, const MatrixBatch& factor, int64_t order, int64_t lanes,
                    Value* number) {
  const int64_t batches = product(factor.batch_extents);
  Value *batch = e.CreateUDiv(number, e.int64(lanes)), *lane = e.CreateAnd(number, lanes - 1);
  Value* row = at_most(e, lane, order - 1);
  const auto of_row = [&](Real part, int64_t other) {
    if (part.value == nullptr) return part;
    return part.with(e.shuffle_from(part.value, e.CreateOr(e.CreateAnd(number, kWarpThreads - lanes), other)));
  };
  const MatrixAccess from(e, source, 0, at_most(e, batch, batches - 1));
  std::vector<Number> values(order);
  for (int64_t j = 0; j < order; ++j) values[j] = from.load(row, e.int64(j));
  const Number zero = filled(values[0], 0), failure = filled(values[0], NAN);
  Value* is_positive = e.getTrue();
  for (int64_t k = 0; k < order; ++k) {
    const Real pivot = of_row(values[k].re, k), root = square_root(pivot);
    is_positive = e.CreateAnd(is_positive, e.CreateFCmpOGT(pivot.value, zero.re.value));
    const Number below = quotient(values[k], Number{root});
    values[k] = choose(e.is_below(row, k), zero, choose(e.is_below(row, k + 1), Number{root, zero.im}, below));
    for (int64_t j = k + 1; j < order; ++j)
      values[j] = minus_product(values[j], below, conjugate(Number{of_row(below.re, j), of_row(below.im, j)}));
  }
  e.when(e.CreateAnd(e.is_below(batch, batches), e.is_below(lane, order)), [&] {
    const MatrixAccess to(e, factor, 1, batch);
    for (int64_t j = 0; j < order; ++j) to.store(row, e.int64(j), choose(is_positive, values[j], failure));
  });
}

}  // namespace

KernelLaunch solving_kernel(const SubstitutionStep& step) {
  const int64_t count = product(step.x.batch_extents) * step.systems;
  const auto emit = [=](GpuEmitter& e) { e.for_each_thread(count, [&](Value* n) { emit_solving(e, step, n); }); };
  KernelLaunch launch = launch_for_threads(count, emit, {step.l, step.b, step.x});
  launch.grid[kSliceAxis] = step.slices;
  return launch;
}

KernelLaunch updating_kernel(const SubstitutionStep& step, int64_t blocks) {
  const UpdateTile tile(step);
  const auto emit = [tile](GpuEmitter& e) {
    const bool is_triangle = tile.step.diagonal == SubstitutionStep::Diagonal::kOfFactor;
    e.when(is_triangle ? e.CreateICmpULE(e.block(1), e.block(kSliceAxis)) : e.getTrue(), [&] { tile.emit(e); });
  };
  return {.code = {.threads = static_cast<int>(tile.across * tile.down), .emit = emit},
          .grid = {product(tile.blocks()), blocks, step.slices},
          .arrays = origins({step.l, step.b, step.x})};
}

KernelLaunch factoring_kernel(const MatrixBatch& source, const MatrixBatch& factor, int64_t order) {
  const auto lanes = static_cast<int64_t>(std::bit_ceil<uint64_t>(order));
  const int64_t count = round_up(product(factor.batch_extents) * lanes, kWarpThreads);
  const auto emit = [=](GpuEmitter& e) {
    e.for_each_thread(count, [&](Value* number) { emit_factoring(e, source, factor, order, lanes, number); });
  };
  return launch_for_threads(count, emit, {source, factor});
}

KernelLaunch finishing_kernel(const MatrixBatch& factor, int64_t order) {
  const Dims extents = {product(factor.batch_extents), order, order};
  const auto emit = [=](GpuEmitter& e) {
    e.for_each_thread(product(extents), [&](Value* number) {
      const std::vector<Value*> place = e.unflatten(number, extents);
      const bool by_rows = has_adjacent_rows(factor);
      Value *row = place[by_rows ? 2 : 1], *column = place[by_rows ? 1 : 2];
      const MatrixAccess matrix(e, factor, 0, place[0]);
      const Number last = matrix.load(e.int64(order - 1), e.int64(order - 1));
      Value* has_failed = e.CreateFCmpUNO(last.re.value, last.re.value);
      Value* is_not_last = e.is_below(e.CreateAdd(row, column), 2 * order - 2);
      e.when(e.CreateSelect(has_failed, is_not_last, e.CreateICmpULT(row, column)),
             [&] { matrix.store(row, column, choose(has_failed, last, filled(last, 0))); });
    });
  };
  return launch_for_threads(product(extents), emit, {factor});
}

}  // namespace stretto::cuda
