#include "overlap/chunks.h"

#include "spmd/factors.h"

namespace stretto::overlap {
namespace {

using enum Opcode;

std::optional<Cut> through_reshape(const Dims& from, const Dims& to, const Cut& cut) {
  int64_t outer = product(std::span(from).first(cut.dim)) * cut.outer;
  const int64_t inner = product(std::span(from).subspan(cut.dim + 1)) * cut.inner;
  for (int64_t dim = 0; dim < std::ssize(to); ++dim) {
    if (outer % to[dim] == 0) {
      outer /= to[dim];
      continue;
    }
    const int64_t after = product(std::span(to).subspan(dim + 1));
    return inner % after == 0 ? std::optional(Cut{dim, outer, inner / after}) : std::nullopt;
  }
  return std::nullopt;
}

// Along its own dimension, a chunk of the joined array has a piece from each member.
std::optional<Cuts> through_collective(const Instruction& collective, size_t array, const Cut& cut) {
  const auto& attributes = collective.get<Collective>();
  if (attributes.dims.empty() || attributes.dims[0] != cut.dim) return Cuts{cut, cut};
  const int64_t members = attributes.group_size();
  const size_t joined_array = collective.is(kReduceScatter) ? 0 : 1;
  Cuts cuts = {cut, cut};
  if (array != joined_array && !collective.is(kAllToAll)) {
    cuts[joined_array].outer *= members;
    return cuts;
  }
  if (cut.outer % members != 0) return std::nullopt;
  if (!collective.is(kAllToAll)) cuts[1 - joined_array].outer /= members;
  return cuts;
}

// Whether its attributes hold for arrays of any extents.
bool is_free_of_extents(const Instruction& instruction) {
  if (instruction.is(kConvolution)) {
    const auto& convolution = instruction.get<Convolution>();
    return convolution.feature_groups == 1 && convolution.batch_groups == 1;
  }
  constexpr Opcode kFree[] = {kBroadcast, kDot, kReduce, kTranspose};
  return is_elementwise(instruction.opcode) || contains(std::span(kFree), instruction.opcode);
}

Dims with_parts(Dims dims, const Cut& cut) {
  dims[cut.dim] /= cut.outer;
  if (cut.outer > 1) dims.insert(dims.begin() + cut.dim, cut.outer);
  return dims;
}

}  // namespace

std::optional<Cuts> spread_cut(const Instruction& instruction, size_t array, const Cut& cut) {
  const size_t arrays = instruction.operands.size() + 1;
  if (instruction.shape.is_tuple() || instruction.shape.elements() == 0) return std::nullopt;
  if (is_elementwise(instruction.opcode)) return Cuts(arrays, cut);
  if (is_collective(instruction.opcode))
    return arrays == 2 ? through_collective(instruction, array, cut) : std::nullopt;
  if (instruction.is(kReshape)) {
    const Dims* dims[] = {&instruction.operands[0]->shape.dims, &instruction.shape.dims};
    const std::optional<Cut> other = through_reshape(*dims[array], *dims[1 - array], cut);
    return !other ? std::nullopt : std::optional(array == 0 ? Cuts{cut, *other} : Cuts{*other, cut});
  }
  if (!is_free_of_extents(instruction)) return std::nullopt;
  const spmd::Factors factors = spmd::factors_of(instruction, false);
  const Dims& found = factors.arrays[array][cut.dim];
  if (found.size() != 1) return std::nullopt;
  const spmd::Factor& factor = factors.list[found[0]];
  if (factor.kind != spmd::Factor::Kind::kParallel || factor.shifts) return std::nullopt;
  Cuts cuts(arrays);
  for (const spmd::Factor::Place& place : factor.places) cuts[place.array] = {place.dim, cut.outer, cut.inner};
  if (instruction.is(kConvolution) && contains(instruction.get<Convolution>().output_spatial, cuts.back().dim))
    return std::nullopt;
  return cuts.back().dim >= 0 ? std::optional(cuts) : std::nullopt;
}

Dims chunk_dims(Dims dims, const Cut& cut, int64_t length) {
  dims[cut.dim] = cut.outer * length * cut.inner;
  return dims;
}

Values split_into_chunks(Builder& builder, Value whole, const Cut& cut, const Dims& bounds) {
  if (cut.dim < 0) return Values(bounds.size() - 1, whole);
  const bool is_broadcast = whole->is(kBroadcast);
  Values chunks = is_broadcast
                      ? split_into_chunks(builder, whole->operands[0],
                                          {position_of(whole->dimensions(), cut.dim), cut.outer, cut.inner}, bounds)
                      : Values(bounds.size() - 1, builder.reshape(whole, with_parts(whole->shape.dims, cut)));
  for (size_t i = 0; i < chunks.size(); ++i) {
    const Dims dims = chunk_dims(whole->shape.dims, cut, bounds[i + 1] - bounds[i]);
    chunks[i] = is_broadcast ? builder.broadcast(chunks[i], dims, whole->dimensions())
                             : builder.reshape(builder.slice_along(chunks[i], cut.dim + (cut.outer > 1 ? 1 : 0),
                                                                   bounds[i] * cut.inner, bounds[i + 1] * cut.inner),
                                               dims);
  }
  return chunks;
}

Value join_chunks(Builder& builder, Values chunks, const Cut& cut) {
  Dims dims = chunks[0]->shape.dims;
  dims[cut.dim] = 0;
  for (Value& chunk : chunks) {
    dims[cut.dim] += chunk->shape.dims[cut.dim];
    chunk = builder.reshape(chunk, with_parts(chunk->shape.dims, cut));
  }
  return builder.reshape(builder.concatenate(std::move(chunks), cut.dim + (cut.outer > 1 ? 1 : 0)), dims);
}

}  // namespace stretto::overlap
