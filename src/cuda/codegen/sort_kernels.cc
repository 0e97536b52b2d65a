// Sort and top-k. Keys that order as integers do go to word_sort.h. Under any other comparator, positions are merged.
#include "cuda/codegen/merge_path.h"
#include "cuda/codegen/routines.h"
#include "cuda/codegen/scalar_function.h"
#include "cuda/codegen/word_sort.h"
#include "ir/float_format.h"
#include "kernel/emit/reduction_state.h"
#include "numerics/comparator.h"

namespace stretto::cuda {
namespace {

struct SortedArrays {
  std::vector<Lines> operands, results;  // top-k has one more result, for the positions
  int64_t lines = 1, length = 1, kept = 1;

  void move(GpuEmitter& e, Value* line, Value* place, Value* source) const {
    std::vector<std::pair<Value*, Value*>> writes;
    for (size_t i = 0; i < operands.size(); ++i) {
      for (int part = 0; part < operands[i].parts(); ++part) {
        Value* value = operands[i].load(e, line, source, part);
        writes.emplace_back(value, results[i].address(e, line, place, part));
      }
    }
    for (const auto& [value, address] : writes) e.CreateStore(value, address);
    if (results.size() > operands.size()) results.back().store_index(e, line, place, source);
  }

  // A comparator's arguments.
  std::vector<Value*> sides(GpuEmitter& e, Value* line, Value* first, Value* second) const {
    std::vector<Value*> arguments;
    for (const Lines& operand : operands) {
      for (Value* position : {first, second}) {
        for (int part = 0; part < operand.parts(); ++part) arguments.push_back(operand.load(e, line, position, part));
      }
    }
    return arguments;
  }
};

struct Key {
  std::shared_ptr<const Computation> body;  // the comparator, with the left side's key as its result; null for top-k
  ElementType type = ElementType::kF32;
  bool descending = false;

  int bits() const { return type == ElementType::kPred ? 1 : bit_width(type); }

  // An unsigned number in the key's order.
  Value* rank(GpuEmitter& e, Value* value) const {
    Value* word = e.CreateBitCast(value, e.getIntNTy(value->getType()->getScalarSizeInBits()));
    const uint64_t all = ~uint64_t{0} >> (64 - bits());
    word = e.CreateAnd(e.CreateZExt(word, e.getInt64Ty()), all);
    const uint64_t sign = is_float(type) ? float_format(type).sign_bit() : is_signed(type) ? all / 2 + 1 : 0;
    Value* flipped = e.getInt64(sign);
    if (is_float(type)) flipped = e.CreateSelect(e.CreateIsNull(e.CreateAnd(word, sign)), flipped, e.getInt64(all));
    return e.CreateXor(e.CreateXor(word, flipped), descending ? all : 0);
  }
};

// Nothing unless they are known to be an order.
std::optional<std::vector<Key>> keys_of(const Instruction& operation) {
  if (operation.is(Opcode::kTopK))
    return std::vector<Key>{{nullptr, operation.operands[0]->shape.type, operation.get<TopK>().largest}};
  const auto expressions = key_expressions(operation.body());
  if (!expressions || expressions->size() > kMostSortKeys) return std::nullopt;
  std::vector<Key> keys;
  for (const KeyExpression& key : *expressions) {
    if (is_float(key.value->shape.type) && !key.total_order) return std::nullopt;
    std::shared_ptr<Computation> body = operation.body().clone();
    body->results = {&*body->instructions()[key.value->id]};
    keys.push_back({std::move(body), key.value->shape.type, key.descending});
  }
  return keys;
}

void sort_by_keys(LaunchList& launches, const SortedArrays& arrays, const std::vector<Key>& keys, const Knobs& knobs) {
  WordSort sort{arrays.lines, arrays.length, arrays.kept};
  for (const Key& key : keys) sort.key_bits.push_back(key.bits());
  sort.keys = [arrays, keys](GpuEmitter& e, Value* line, Value* position) {
    const std::vector<Value*> arguments = arrays.sides(e, line, position, position);
    std::vector<Value*> ranks;
    for (const Key& key : keys)
      ranks.push_back(key.rank(e, key.body ? emit_body(e, *key.body, arguments) : arguments[0]));
    return ranks;
  };
  sort.deliver = [arrays](GpuEmitter& e, Value* line, Value* place, const WordSort::Element& element) {
    arrays.move(e, line, place, element.source);
  };
  add_word_sort(launches, std::move(sort), knobs);
}

// One level of a bottom-up merge sort. Threads each make a piece of a merge, starting where a binary search says. If
// each piece ends where the next starts, together they are the serial merge, whatever the comparator. Where they do
// not, it is no order, and one thread merges those runs again.
struct MergeLevel {
  static constexpr int64_t kPiece = 8;

  SortedArrays arrays;
  std::shared_ptr<const Computation> comparator;
  Lines from, to, doubts;  // positions before the sort, and a flag for each pair of runs
  int64_t run = 1;

  bool has_pieces() const { return 2 * run > kPiece; }

  Value* right_is_less(GpuEmitter& e, Value* line, const RunPair& pair, Value* left, Value* right) const {
    Value* left_source = from.load_index(e, line, e.CreateAdd(pair.start, left));
    Value* right_source = from.load_index(e, line, e.CreateAdd(e.CreateAdd(pair.start, pair.left_count), right));
    return emit_body(e, *comparator, arrays.sides(e, line, right_source, left_source));
  }

  // Makes the outputs from `first` to `end`, given how many before them came from the left. Returns that for `end`.
  Value* merge(GpuEmitter& e, Value* line, const RunPair& pair, Value* first, Value* end, Value* lefts) const {
    const Cells taken(e, {lefts});
    e.loop(first, end, 1, [&](Value* output) {
      Value* left = taken.load()[0];
      Value *right = e.CreateSub(output, left), *has_left = e.CreateICmpULT(left, pair.left_count);
      const Cells takes_right(e, {e.CreateNot(has_left)});
      e.when(e.CreateAnd(has_left, e.CreateICmpULT(right, pair.right_count)),
             [&] { takes_right.store({right_is_less(e, line, pair, left, right)}); });
      Value* is_right = takes_right.load()[0];
      Value* place = e.CreateSelect(is_right, e.CreateAdd(pair.left_count, right), left);
      Value* source = from.load(e, line, e.CreateAdd(pair.start, place));
      to.store(e, line, e.CreateAdd(pair.start, output), source);
      taken.store({e.CreateSelect(is_right, left, e.CreateAdd(left, e.int64(1)))});
    });
    return taken.load()[0];
  }

  void merge_piece(GpuEmitter& e, Value* line, Value* piece) const {
    Value* position = e.CreateMul(piece, e.int64(kPiece));
    const RunPair pair(e, position, run, arrays.length);
    const auto share_of = [&](Value* outputs) {
      return left_share(e, outputs, pair.left_count, pair.right_count,
                        [&](Value* left, Value* right) { return right_is_less(e, line, pair, left, right); });
    };
    Value *first = e.CreateSub(position, pair.start), *all = e.CreateAdd(pair.left_count, pair.right_count);
    Value* end = e.CreateBinaryIntrinsic(llvm::Intrinsic::umin, e.CreateAdd(first, e.int64(kPiece)), all);
    Value* lefts = merge(e, line, pair, first, end, share_of(first));
    e.when(e.CreateICmpNE(lefts, share_of(end)), [&] {
      e.CreateAtomicRMW(llvm::AtomicRMWInst::Or, doubts.address(e, line, e.CreateUDiv(position, e.int64(2 * run))),
                        e.getInt32(1), {}, llvm::AtomicOrdering::Monotonic);
    });
  }

  void merge_whole(GpuEmitter& e, Value* line, Value* number) const {
    e.when(has_pieces() ? e.CreateIsNotNull(doubts.load(e, line, number)) : e.getTrue(), [&] {
      const RunPair pair(e, e.CreateMul(number, e.int64(2 * run)), run, arrays.length);
      merge(e, line, pair, e.int64(0), e.CreateAdd(pair.left_count, pair.right_count), e.int64(0));
      if (has_pieces()) doubts.store(e, line, number, e.getInt32(0));
    });
  }
};

void sort_by_comparator(LaunchList& launches, const SortedArrays& arrays, const Computation& comparator) {
  const int64_t lines = arrays.lines, length = arrays.length, pieces = ceil_div(length, MergeLevel::kPiece);
  MergeLevel level{arrays, comparator.clone(), launches.add_temporary(index_type(length), lines, length),
                   launches.add_temporary(index_type(length), lines, length),
                   launches.add_temporary(ElementType::kU32, lines, pieces)};
  launches.add_for_each(lines, length, [level, pieces](GpuEmitter& e, Value* line, Value* position) {
    level.from.store_index(e, line, position, position);
    e.when(e.is_below(position, pieces), [&] { level.doubts.store(e, line, position, e.getInt32(0)); });
  });
  for (; level.run < length; level.run *= 2) {
    if (level.has_pieces()) launches.add_for_each(lines, pieces, std::bind_front(&MergeLevel::merge_piece, level));
    launches.add_for_each(lines, ceil_div(length, 2 * level.run), std::bind_front(&MergeLevel::merge_whole, level));
    std::swap(level.from, level.to);
  }
  launches.add_for_each(lines, length, [arrays, order = level.from](GpuEmitter& e, Value* line, Value* place) {
    arrays.move(e, line, place, order.load_index(e, line, place));
  });
}

}  // namespace

FusionPlan plan_sort(const RoutineArrays& routine, const Knobs& knobs) {
  const Instruction& operation = routine.operation;
  FusionPlan plan;
  if (operation.shape.result(0).elements() == 0) return plan;
  const Shape& shape = operation.operands[0]->shape;
  const int64_t dim = operation.is(Opcode::kTopK) ? shape.rank() - 1 : operation.position();
  SortedArrays arrays{.lines = shape.elements() / shape.dims[dim],
                      .length = shape.dims[dim],
                      .kept = operation.shape.result(0).dims[dim]};
  int array = 0;
  const auto next_lines = [&](const Shape& each) {
    const int number = array++;
    return Lines::along(dim, number, each, routine.strides[number]);
  };
  for (const Instruction* operand : operation.operands) arrays.operands.push_back(next_lines(operand->shape));
  for (int i = 0; i < operation.shape.result_count(); ++i)
    arrays.results.push_back(next_lines(operation.shape.result(i)));

  LaunchList launches(plan, array);
  if (const std::optional<std::vector<Key>> keys = keys_of(operation)) {
    sort_by_keys(launches, arrays, *keys, knobs);
  } else {
    sort_by_comparator(launches, arrays, operation.body());
  }
  return plan;
}

}  // namespace stretto::cuda
