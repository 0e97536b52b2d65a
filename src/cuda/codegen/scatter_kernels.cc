// Scatters whose updates may collide. Updates are sorted, stably, by where they go. The thread that has the first of
// those for a place then applies them all, in their order. Integer sums and the like are exact in any order, and use
// atomics instead.
#include <bit>
#include <numeric>

#include "cuda/codegen/gpu_emitter.h"
#include "cuda/codegen/nest_kernels.h"
#include "cuda/codegen/size_knob.h"
#include "cuda/codegen/word_sort.h"
#include "kernel/emit/reduction_state.h"

namespace stretto::cuda {
namespace {

using Atomic = llvm::AtomicRMWInst;

// Up to so many updates of a place, a loop is quicker than a sort's launch.
constexpr int64_t kMostLoopedUpdates = 8, kMostTunedLoop = 1024;
constexpr int64_t kMostUpdatesInFlight = 8, kMostCostInFlight = 512;

struct Scatter {
  SharedNest nest;
  // A row is what one update covers with no index of its own. Rows that start apart do not overlap.
  ThreadSpace updates, row;
  std::vector<int32_t> olds;    // for each store, the node that reloads its element, or -1
  std::vector<bool> needs_old;  // by node
  int32_t inside = -1;          // if known: a node that is false for updates that change nothing
  Affine place;                 // numbers the rows from 0
  int64_t places = 1;
};

int32_t condition_of(const Nest& nest, const std::vector<int32_t>& olds) {
  const int32_t condition = nest.node(nest.stores[0].value).operands[0];
  for (size_t i = 0; i < olds.size(); ++i) {
    const ScalarNode& node = nest.node(nest.stores[i].value);
    if (node.op != ScalarOp::kSelect || node.operands[0] != condition || node.operands[2] != olds[i]) return -1;
  }
  return condition;
}

void number_places(Scatter& scatter, uint64_t row_variables) {
  Affine& place = scatter.place;
  int64_t unit = 0;
  for (const Affine::Term& term : scatter.nest->stores[0].index.terms) {
    if (term.atom.is_variable() && (row_variables >> term.atom.variable_number() & 1) != 0) continue;
    place.terms.push_back(term);
    unit = std::gcd(unit, term.scale);
  }
  for (Affine::Term& term : place.terms) term.scale /= unit;
  const Interval range = scatter.nest->range_of(place);
  place.constant = -range.low;
  scatter.places = range.high - range.low + 1;
}

Scatter analyse(const SharedNest& shared, const std::vector<int>& separate) {
  const Nest& nest = *shared;
  Scatter scatter{.nest = shared, .olds = std::vector(nest.stores.size(), -1)};
  scatter.needs_old.resize(nest.graph.nodes().size());
  for (int32_t id : nest.live_nodes()) {
    nest.for_each_input(
        id, [&](int32_t input) { scatter.needs_old[id] = scatter.needs_old[id] || scatter.needs_old[input]; });
    const Leaf* leaf = nest.leaf_of(id);
    if (leaf == nullptr || leaf->kind != Leaf::Kind::kReload) continue;
    scatter.needs_old[id] = true;
    for (size_t i = 0; i < nest.stores.size(); ++i) {
      if (nest.stores[i].array == leaf->array && nest.stores[i].index == leaf->index) scatter.olds[i] = id;
    }
  }

  const std::vector<uint64_t> dependences = variable_dependences(nest);
  uint64_t row_variables = 0;
  for (int variable : separate) row_variables |= uint64_t{1} << variable;
  for (const Affine::Term& term : nest.stores[0].index.terms)
    row_variables &= term.atom.is_variable() ? ~uint64_t{0} : ~dependences[term.atom.code];
  std::vector<int> row, updates;
  for (int variable = 0; variable < nest.variables.size(); ++variable) {
    if (nest.variables[variable].extent > 1) ((row_variables >> variable & 1) != 0 ? row : updates).push_back(variable);
  }
  scatter.updates = ordered_space(nest, updates);
  scatter.row = coalesced_space(nest, row);
  const int32_t inside = condition_of(nest, scatter.olds);
  if (inside >= 0 && !scatter.needs_old[inside] && (dependences[inside] & row_variables) == 0) scatter.inside = inside;
  number_places(scatter, row_variables);
  return scatter;
}

struct AtomicUpdate {
  Atomic::BinOp operation;
  int32_t operand;
};

std::optional<AtomicUpdate> as_atomic(const Scatter& scatter) {
  static const std::map<ScalarOp, Atomic::BinOp> kOperations = {{ScalarOp::kAdd, Atomic::Add},
                                                                {ScalarOp::kAnd, Atomic::And},
                                                                {ScalarOp::kOr, Atomic::Or},
                                                                {ScalarOp::kXor, Atomic::Xor},
                                                                {ScalarOp::kSignedMin, Atomic::Min},
                                                                {ScalarOp::kSignedMax, Atomic::Max},
                                                                {ScalarOp::kUnsignedMin, Atomic::UMin},
                                                                {ScalarOp::kUnsignedMax, Atomic::UMax}};
  const Nest& nest = *scatter.nest;
  if (nest.stores.size() != 1) return std::nullopt;
  const int32_t stored = nest.stores[0].value;
  const ScalarNode& node = nest.node(scatter.inside < 0 ? stored : nest.node(stored).operands[1]);
  const auto operation = kOperations.find(node.op);
  if (operation == kOperations.end() || is_float(node.type) || byte_width(node.type) < 4) return std::nullopt;
  for (int side : {0, 1}) {
    if (node.operands[side] == scatter.olds[0] && !scatter.needs_old[node.operands[1 - side]])
      return AtomicUpdate{operation->second, node.operands[1 - side]};
  }
  return std::nullopt;
}

Value* is_inside(GpuEmitter& e, const Scatter& scatter, ValueEmitter& values) {
  return scatter.inside < 0 ? e.getTrue() : values.value(scatter.inside);
}

void add_atomics(LaunchList& launches, const Scatter& scatter, AtomicUpdate update) {
  launches.note("atomics", {});
  launches.add_for_each(scatter.updates.size(), scatter.row.size(), [=](GpuEmitter& e, Value* number, Value* column) {
    ValueEmitter values(e, *scatter.nest, e.arrays());
    scatter.updates.bind_all(number, e, values);
    scatter.row.bind_all(column, e, values);
    const Store& store = scatter.nest->stores[0];
    const ValueEmitter::Write write = values.prepare({store.array, store.index, update.operand});
    e.when(is_inside(e, scatter, values), [&] {
      e.CreateAtomicRMW(update.operation, write.address.first, write.value, {}, llvm::AtomicOrdering::Monotonic);
    });
  });
}

// The updates in the order of their places. Those that change nothing come last, with a place past the end.
struct SortedUpdates {
  Scatter scatter;
  Lines places, numbers;
  int64_t in_flight = 1;

  void operator()(GpuEmitter& e, Value* rank, Value* column) const {
    Value* const zero = e.int64(0);
    Value* place = places.load_index(e, zero, rank);
    Value* is_first = e.CreateIsNull(rank);
    Value* before = places.load_index(e, zero, e.CreateSelect(is_first, zero, e.CreateSub(rank, e.int64(1))));
    Value* leads = e.CreateOr(is_first, e.CreateICmpNE(before, place));
    e.when(e.CreateAnd(leads, e.is_below(place, scatter.places)), [&] { apply_all(e, rank, place, column); });
  }

  void apply_all(GpuEmitter& e, Value* rank, Value* place, Value* column) const {
    const Nest& nest = *scatter.nest;
    Value* const zero = e.int64(0);
    ValueEmitter values(e, nest, e.arrays());
    scatter.row.bind_all(column, e, values);
    values.emit_determined();

    std::vector<ValueEmitter::Address> addresses;
    const auto after_update = [&](Value* at, const State& olds) {
      const ValueEmitter::Scope scope(values);
      scatter.updates.bind_all(numbers.load_index(e, zero, at), e, values);
      for (size_t i = 0; i < olds.size(); ++i) {
        if (scatter.olds[i] >= 0) values.assign(scatter.olds[i], olds[i]);
      }
      State news;
      for (const Store& store : nest.stores) {
        news.push_back(values.value(store.value));
        if (olds.empty()) addresses.push_back(values.prepare(store).address);
      }
      return news;
    };
    const auto clamped = [&](Value* at) {
      return e.CreateBinaryIntrinsic(llvm::Intrinsic::umin, at, e.int64(scatter.updates.size() - 1));
    };
    const auto follows = [&](Value* at) {
      Value* is_same = e.CreateICmpEQ(places.load_index(e, zero, clamped(at)), place);
      return e.CreateAnd(is_same, e.is_below(at, scatter.updates.size()));
    };

    const Cells state(e, after_update(rank, {}));
    const Cells cursor(e, {e.CreateAdd(rank, e.int64(1))});
    e.when(follows(cursor.load()[0]), [&] {
      repeat(e, [&] {
        Value* at = cursor.load()[0];
        State present = state.load();
        for (int64_t i = 0; i < in_flight; ++i, at = e.CreateAdd(at, e.int64(1))) {
          Value* applies = i == 0 ? e.getTrue() : follows(at);
          present = select_state(e, applies, after_update(clamped(at), present), present);
        }
        state.store(present);
        cursor.store({at});
        return follows(at);
      });
    });
    const State last = state.load();
    for (size_t i = 0; i < last.size(); ++i)
      e.CreateStore(e.CreateZExt(last[i], addresses[i].type), addresses[i].first);
  }
};

void add_sorted(LaunchList& launches, const Scatter& scatter, const Knobs& knobs) {
  const int64_t count = scatter.updates.size();
  const Lines places = launches.add_temporary(index_type(scatter.places + 1), 1, count);
  const Lines numbers = launches.add_temporary(index_type(count), 1, count);
  WordSort sort{1, count, count, {static_cast<int>(std::bit_width<uint64_t>(scatter.places))}};
  sort.keys = [scatter](GpuEmitter& e, Value* /*line*/, Value* number) {
    ValueEmitter values(e, *scatter.nest, e.arrays());
    scatter.updates.bind_all(number, e, values);
    Value* place = values.address_of(0, scatter.place, ScalarType::kI8).offset.scalar;
    return std::vector{e.CreateSelect(is_inside(e, scatter, values), place, e.int64(scatter.places))};
  };
  sort.deliver = [=](GpuEmitter& e, Value* line, Value* rank, const WordSort::Element& update) {
    places.store_index(e, line, rank, update.keys[0]);
    numbers.store_index(e, line, rank, update.source);
  };
  launches.note("sorted", {});
  add_word_sort(launches, std::move(sort), knobs);

  const int64_t most = std::clamp<int64_t>(kMostCostInFlight / iteration_cost(*scatter.nest), 1, kMostUpdatesInFlight);
  const auto usual = std::bit_floor<uint64_t>(std::clamp<int64_t>(count / scatter.places / 2, 1, most));
  const int64_t in_flight = choose_size(knobs, "updates_in_flight", static_cast<int64_t>(usual), 1, most);
  launches.note("apply", {in_flight});
  launches.add_for_each(count, scatter.row.size(), SortedUpdates{scatter, places, numbers, in_flight});
}

}  // namespace

void add_scatter(const NestPlanning& planning, const std::vector<int>& separate) {
  planning.launches.note("scatter", {separate.begin(), separate.end()});
  const Scatter scatter = analyse(planning.nest, separate);
  const ThreadSpace threads = coalesced_space(*planning.nest, separate);
  const int64_t looped = planning.nest->iterations() / threads.size();
  const std::optional<AtomicUpdate> atomic = as_atomic(scatter);
  const auto options = [&] {
    std::vector<Option<std::string>> ways = {{"sorted", 1.2}};
    if (looped <= kMostTunedLoop) ways.push_back({"loop", 1.2});
    return ways;
  };
  const std::string usual = atomic ? "atomics" : looped <= kMostLoopedUpdates ? "loop" : "sorted";
  const std::string way = planning.knobs.choose("scatter", usual, options, [](const std::string& it) { return it; });
  if (way == "atomics") return add_atomics(planning.launches, scatter, atomic.value());
  if (way == "sorted") return add_sorted(planning.launches, scatter, planning.knobs);
  add_map(planning, threads);
}

}  // namespace stretto::cuda
