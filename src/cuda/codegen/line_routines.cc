// Operations along one dimension: cumulative ones, sort and top-k.
#include "cuda/codegen/routines.h"
#include "cuda/codegen/scalar_function.h"
#include "numerics/comparator.h"
#include "numerics/sum_order.h"

namespace stretto::cuda {
namespace {

constexpr int kBlockThreads = 256;

// An array as lines along one of its dimensions.
struct Lines {
  int array = 0;
  ElementType type = ElementType::kF32;
  Dims extents, strides;  // of the other dimensions
  int64_t start = 0, step = 1;

  Lines(const RoutineArrays& arrays, int array, const Shape& shape, int64_t dim)
      : array(array),
        type(shape.type),
        extents(pick(shape.dims, other_dims(shape.rank(), {dim}))),
        strides(pick(arrays.strides[array].strides, other_dims(shape.rank(), {dim}))),
        start(arrays.strides[array].offset),
        step(arrays.strides[array].strides[dim]) {}
  // A temporary, with its lines one after another.
  Lines(int array, ElementType type, int64_t count, int64_t length)
      : array(array), type(type), extents{count}, strides{length} {}

  Value* offset(GpuEmitter& e, Value* line, Value* position) const {
    return e.CreateAdd(e.times_plus(position, step, e.offset_of(line, extents, strides)), e.int64(start));
  }
  Value* load(GpuEmitter& e, Value* line, Value* position) const {
    return e.load_element(stored_type(e, type), e.arrays()[array], offset(e, line, position));
  }
  void store(GpuEmitter& e, Value* line, Value* position, Value* value) const {
    e.store_element(value, e.arrays()[array], offset(e, line, position));
  }
};

// Every kernel takes all the fusion's arrays and the temporaries so far, so that their numbers are the plan's.
class LinePlanner {
 public:
  LinePlanner(const RoutineArrays& arrays, int64_t lines)
      : arrays_(static_cast<int>(arrays.strides.size())), lines_(lines) {}

  Lines add_temporary(ElementType type, int64_t length) {
    plan_.temporary_bytes.push_back(lines_ * length * byte_width(type));
    return {arrays_++, type, lines_, length};
  }

  // A thread for each of `length` positions in each line.
  void add_launch(int64_t length, const std::function<void(GpuEmitter&, Value* line, Value* position)>& body) {
    const auto emit = [body, extents = Dims{lines_, length}](GpuEmitter& e) {
      e.for_each_thread(product(extents), [&](Value* number) {
        const std::vector<Value*> place = e.unflatten(number, extents);
        body(e, place[0], place[1]);
      });
    };
    KernelLaunch launch{.code = {.threads = kBlockThreads, .emit = emit},
                        .grid = {ceil_div(lines_ * length, kBlockThreads), 1, 1}};
    for (int array = 0; array < arrays_; ++array) launch.arrays.push_back({array});
    plan_.launches.push_back(std::move(launch));
  }

  FusionPlan finish() { return std::move(plan_); }

 private:
  FusionPlan plan_;
  int arrays_;
  const int64_t lines_;
};

Value* lesser(GpuEmitter& e, Value* index, int64_t limit) {
  return e.CreateBinaryIntrinsic(llvm::Intrinsic::smin, index, e.int64(limit));
}

// A thread takes a block from left to right. The blocks' totals are then scanned in the same way, and added.
void add_scan(LinePlanner& planner, const Computation& body, const Lines& source, const Lines& target, int64_t length) {
  const int64_t blocks = ceil_div(length, kCumulativeBlock);
  const std::optional<Lines> totals =
      blocks > 1 ? std::optional(planner.add_temporary(source.type, blocks)) : std::nullopt;
  planner.add_launch(blocks, [=, &body](GpuEmitter& e, Value* line, Value* block) {
    Value* first = e.CreateMul(block, e.int64(kCumulativeBlock));
    llvm::Type* type = stored_type(e, source.type);
    Value* sum = e.stack_slot(type);
    e.CreateStore(llvm::Constant::getNullValue(type), sum);
    e.loop(first, lesser(e, e.CreateAdd(first, e.int64(kCumulativeBlock)), length), 1, [&](Value* position) {
      Value* next = source.load(e, line, position);
      next = e.CreateSelect(e.CreateICmpEQ(position, first), next, emit_body(e, body, {e.CreateLoad(type, sum), next}));
      e.CreateStore(next, sum);
      target.store(e, line, position, next);
    });
    if (totals) totals->store(e, line, block, e.CreateLoad(type, sum));
  });
  if (!totals) return;
  add_scan(planner, body, *totals, *totals, blocks - 1);
  planner.add_launch(length - kCumulativeBlock, [=, &body](GpuEmitter& e, Value* line, Value* index) {
    Value* position = e.CreateAdd(index, e.int64(kCumulativeBlock));
    Value* earlier = totals->load(e, line, e.CreateUDiv(index, e.int64(kCumulativeBlock)));
    target.store(e, line, position, emit_body(e, body, {earlier, target.load(e, line, position)}));
  });
}

std::shared_ptr<const Computation> top_k_comparator(const Instruction& top_k) {
  auto body = std::make_shared<Computation>();
  const Shape scalar{top_k.operands[0]->shape.type};
  const std::vector<Instruction*> sides = {body->add_parameter(scalar), body->add_parameter(scalar)};
  const Comparison order{top_k.get<TopK>().largest ? Direction::kGt : Direction::kLt, is_float(scalar.type)};
  body->results = {body->add({Opcode::kCompare, Shape{ElementType::kPred}, sides, order})};
  return body;
}

// Where each element of a line came from. With no array, it has not moved.
struct Order {
  std::optional<Lines> sources;

  Value* source(GpuEmitter& e, Value* line, Value* position) const {
    return sources ? e.CreateZExt(sources->load(e, line, position), e.getInt64Ty()) : position;
  }
};

// Merges neighbouring runs. Each element finds its place by a binary search of the other run, and ties go to the left.
struct MergePass {
  std::shared_ptr<const Computation> comparator;
  std::vector<Lines> operands;
  Order from;
  Lines to;
  int64_t run = 1, length = 1;

  void operator()(GpuEmitter& e, Value* line, Value* position) const {
    Value* own = from.source(e, line, position);
    Value* is_left = e.CreateIsNull(e.CreateAnd(position, run));
    Value* other_start = lesser(e, e.CreateXor(e.CreateAnd(position, -run), run), length);
    Value* other_end = lesser(e, e.CreateAdd(other_start, e.int64(run)), length);
    Value* passed = e.stack_slot(e.getInt64Ty());
    e.CreateStore(other_start, passed);
    e.loop(e.int64(0), e.int64(std::bit_width<uint64_t>(run)), 1, [&](Value* round) {
      Value* next = e.CreateAdd(e.CreateLoad(e.getInt64Ty(), passed), e.CreateLShr(e.int64(run), round));
      e.when(e.CreateICmpSLE(next, other_end), [&] {
        Value* other = from.source(e, line, e.CreateSub(next, e.int64(1)));
        std::vector<Value*> arguments;
        for (const Lines& operand : operands) {
          arguments.push_back(operand.load(e, line, e.CreateSelect(is_left, other, own)));
          arguments.push_back(operand.load(e, line, e.CreateSelect(is_left, own, other)));
        }
        Value* right_is_less = emit_body(e, *comparator, arguments);
        e.when(e.CreateICmpEQ(right_is_less, is_left), [&] { e.CreateStore(next, passed); });
      });
    });
    Value* before = e.CreateSub(e.CreateLoad(e.getInt64Ty(), passed), other_start);
    to.store(e, line, e.CreateAdd(e.CreateAnd(position, ~run), before), e.CreateTrunc(own, e.getInt32Ty()));
  }
};

// Under any other comparator, two elements could claim one place.
bool is_an_order(const Computation& comparator) {
  const auto keys = sort_keys(comparator);
  return keys && std::ranges::count(*keys, SortKey::Order::kPartial, &SortKey::order) == 0;
}

}  // namespace

std::optional<FusionPlan> plan_cumulative(const RoutineArrays& arrays) {
  const Instruction& operation = arrays.operation;
  const Shape& shape = operation.shape;
  if (!tree_combiner(operation.body()) || is_complex(shape.type) || bit_width(shape.type) < 32) return std::nullopt;
  const auto [dim, reverse] = operation.get<Cumulative>();
  const int64_t length = shape.dims[dim];
  Lines source(arrays, 0, shape, dim), target(arrays, 1, shape, dim);
  for (Lines* lines : {&source, &target}) {
    if (reverse) lines->start += (length - 1) * std::exchange(lines->step, -lines->step);
  }
  LinePlanner planner(arrays, shape.elements() / length);
  add_scan(planner, operation.body(), source, target, length);
  return planner.finish();
}

std::optional<FusionPlan> plan_sort(const RoutineArrays& arrays) {
  const Instruction& operation = arrays.operation;
  const bool is_top_k = operation.is(Opcode::kTopK);
  const Shape& shape = operation.operands[0]->shape;
  const int64_t dim = is_top_k ? shape.rank() - 1 : operation.position();
  const int64_t length = shape.dims[dim];
  std::vector<Lines> operands, results;
  for (const Instruction* operand : operation.operands) {
    if (is_complex(operand->shape.type)) return std::nullopt;
    operands.emplace_back(arrays, operands.size(), operand->shape, dim);
  }
  for (int i = 0; i < operation.shape.result_count(); ++i)
    results.emplace_back(arrays, operands.size() + i, operation.shape.result(i), dim);
  if (length > INT32_MAX || (!is_top_k && !is_an_order(operation.body()))) return std::nullopt;

  const std::shared_ptr<const Computation> comparator =
      is_top_k ? top_k_comparator(operation) : operation.body().clone();
  LinePlanner planner(arrays, shape.elements() / length);
  Lines next = planner.add_temporary(ElementType::kS32, length),
        spare = planner.add_temporary(ElementType::kS32, length);
  Order order;
  for (int64_t run = 1; run < length; run *= 2) {
    planner.add_launch(length, MergePass{comparator, operands, order, next, run, length});
    order = {next};
    std::swap(next, spare);
  }
  planner.add_launch(operation.shape.result(0).dims[dim], [=](GpuEmitter& e, Value* line, Value* position) {
    Value* source = order.source(e, line, position);
    for (size_t i = 0; i < operands.size(); ++i) results[i].store(e, line, position, operands[i].load(e, line, source));
    if (is_top_k) results[1].store(e, line, position, e.CreateTrunc(source, e.getInt32Ty()));
  });
  return planner.finish();
}

}  // namespace stretto::cuda
