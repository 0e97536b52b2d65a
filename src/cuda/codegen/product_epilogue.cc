#include "cuda/codegen/product_epilogue.h"

#include <numeric>

#include "cuda/codegen/run_emitter.h"
#include "kernel/build_nest.h"
#include "passes/fuse_routines.h"

namespace stretto::cuda {
namespace {

// A longer run of a costly epilogue would only add code.
constexpr int64_t kMostRun = 8, kMostRunCost = 512;

// By id, for each instruction that depends on the sums: where this iteration's sum ends up in it.
std::vector<std::optional<Place>> places_of_sum(const Computation& body, const Instruction& operation, Index index,
                                                NestBuilder& builder) {
  std::vector<std::optional<Place>> places(body.size());
  places[operation.id] = Place{operation.shape.dims, std::move(index)};
  for (const auto& instruction : body.instructions()) {
    std::optional<Place>& place = places[instruction->id];
    for (const Instruction* operand : instruction->operands) {
      if (!place) place = places[operand->id];
    }
    if (!place || !instruction->is(Opcode::kTranspose)) continue;
    const Index source = builder.reshape(place->index, place->dims, instruction->operands[0]->shape.dims);
    place = Place{instruction->shape.dims, pick(source, instruction->dimensions())};
  }
  return places;
}

}  // namespace

int64_t Epilogue::distance(int axis) const {
  if (axes[axis].digits.empty()) return INT64_MAX;
  const int64_t scale = nest->stores[0].index.scale_of(axes[axis].digits.back().back());
  return scale == 0 ? INT32_MAX : std::abs(scale);
}

int64_t Epilogue::run_along(int axis) const {
  if (distance(axis) > 2) return 1;
  int64_t run = 1;
  for (const Store& store : nest->stores)
    run = std::max(run, kArrayAlignment / byte_width(nest->node(store.value).type));
  while (run > kMostRun || (run > 1 && run * iteration_cost(*nest) > kMostRunCost)) run /= 2;
  return std::gcd(run, axes[axis].extents.back());
}

void Epilogue::emit(GpuEmitter& e, int axis, const std::vector<Run>& runs) const {
  ValueEmitter values(e, *nest, e.arrays());
  RunEmitter emitter(e, *nest, values);
  for (const Run& run : runs) {
    const ValueEmitter::Scope scope(values);
    for (int other = 0; other < axes.size(); ++other) {
      if (other != axis) axes[other].bind_all(run.place[other], e, values);
    }
    emitter.run(axes[axis], run.place[axis], std::ssize(run.sums), run.is_stored,
                [&](int64_t i) { values.assign(sum, run.sums[i]); });
  }
  emitter.emit_stores();
}

Epilogue epilogue_of(const Instruction& fusion, const MatrixProduct& product) {
  const Computation& body = fusion.body();
  const Instruction& operation = routine_operation(body);
  std::vector<Variable> domain;
  for (const auto& digits : product.result) {
    for (const MatrixProduct::ResultDigit& digit : digits) domain.push_back({digit.extent});
  }
  Epilogue epilogue;
  std::array<std::vector<int>, 3> variables;
  epilogue.nest = build_nest(fusion, {}, domain, [&](NestDraft& draft) {
    Index index(operation.shape.rank());
    auto coordinate = draft.index.begin();
    for (size_t axis = 0; axis < variables.size(); ++axis) {
      variables[axis].clear();
      for (const auto& [dim, extent] : product.result[axis]) {
        for (const Affine::Term& term : coordinate->terms) variables[axis].push_back(term.atom.variable_number());
        index[dim] = index[dim] * extent + *coordinate++;
      }
      std::ranges::sort(variables[axis]);
    }
    const Element sum = draft.builder.carried(product.sum_type);
    epilogue.sum = sum.value.id;
    draft.elements.give(operation, sum);
    const auto places = places_of_sum(body, operation, std::move(index), draft.builder);
    for (size_t i = 0; i < body.results.size(); ++i) {
      // A result that does not depend on the sums has as many elements.
      const Place& place = places[body.results[i]->id] ? *places[body.results[i]->id] : *places[operation.id];
      add_store(draft.nest.stores, static_cast<int>(fusion.operands.size() + i), flatten(place.index, place.dims),
                draft.elements.element(*body.results[i], place));
    }
  });
  for (size_t axis = 0; axis < variables.size(); ++axis)
    epilogue.axes[axis] = ordered_space(*epilogue.nest, variables[axis]);
  return epilogue;
}

Epilogue partial_sums(const MatrixProduct& product, int64_t parts, int array) {
  const Dims extents = {parts * product.batches, product.lines[0], product.lines[1]};
  const auto nest = std::make_shared<Nest>();
  Epilogue epilogue{nest};
  Index index(extents.size());
  for (int axis = 0; axis < extents.size(); ++axis) {
    nest->variables.push_back({extents[axis]});
    if (extents[axis] == 1) continue;
    index[axis] = Affine(Atom::variable(axis));
    epilogue.axes[axis] = {{{axis}}, {extents[axis]}};
  }
  const Element sum = NestBuilder(*nest).carried(product.sum_type);
  epilogue.sum = sum.value.id;
  add_store(nest->stores, array, flatten(index, extents), sum);
  return epilogue;
}

}  // namespace stretto::cuda
