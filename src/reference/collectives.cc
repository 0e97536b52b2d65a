#include "ir/ragged.h"
#include "numerics/sum_order.h"
#include "reference/array_function.h"
#include "reference/operations.h"
#include "reference/views.h"

namespace stretto::reference {
namespace {

// Part `index` of `parts` equal ones along `dim`.
View part_of(const Shape& shape, int64_t dim, int64_t index, int64_t parts) {
  View view = View::dense(shape.dims);
  view.dims[dim] /= parts;
  view.offset = index * view.dims[dim] * view.strides[dim];
  return view;
}

Literal part_of(const Literal& array, int64_t dim, int64_t index, int64_t parts) {
  return materialized(array, part_of(array.shape(), dim, index, parts));
}

Literal joined_along(const Literals& parts, int64_t dim, const Shape& shape) {
  Literal whole(shape);
  for (int64_t i = 0; i < std::ssize(parts); ++i) {
    copy_view(parts[i], View::dense(parts[i].shape().dims), whole, part_of(shape, dim, i, std::ssize(parts)));
  }
  return whole;
}

Literal halving_tree(std::span<const Literal> terms, Opcode combiner, ElementType carried) {
  if (terms.size() == 1) return converted(terms[0], carried);
  const int64_t half = first_half(std::ssize(terms));
  return ArrayFunction::binary(combiner, carried)
      .map({halving_tree(terms.first(half), combiner, carried), halving_tree(terms.subspan(half), combiner, carried)});
}

Literal combined(const Literals& terms, Opcode combiner) {
  if (terms.size() == 1) return terms[0];
  const ElementType type = terms[0].shape().type;
  return converted(halving_tree(terms, combiner, accumulator_type(combiner, type)), type);
}

// By rank, from every member's operand number `index`.
Literals exchanged(const Instruction& collective, size_t index, const Literals& arrays) {
  const auto& attributes = collective.get<Collective>();
  const Shape& shape = collective.shape.result(static_cast<int64_t>(index));
  const int64_t members = std::ssize(arrays);
  const auto for_all = [&](const Literal& result) { return Literals(members, result); };
  if (shape.bytes() == 0) return for_all(Literal(shape));
  if (collective.is(Opcode::kCollectiveBroadcast)) return for_all(arrays[0]);
  if (collective.is(Opcode::kAllReduce)) return for_all(combined(arrays, attributes.combiner));
  const int64_t dim = attributes.dims[index];
  if (collective.is(Opcode::kAllGather)) return for_all(joined_along(arrays, dim, shape));
  Literals results;
  for (int64_t rank = 0; rank < members; ++rank) {
    Literals parts;
    for (const Literal& array : arrays) parts.push_back(part_of(array, dim, rank, members));
    results.push_back(collective.is(Opcode::kAllToAll) ? joined_along(parts, dim, shape)
                                                       : combined(parts, attributes.combiner));
  }
  return results;
}

// Slices land in the order of their senders' ranks. The sizes that receivers expect are not read.
std::vector<Literals> ragged_all_to_all(const Instruction& collective, const std::vector<Literals>& members) {
  std::vector<Literals> results;
  results.reserve(members.size());
  for (const Literals& operands : members) results.push_back({copy_of(operands[1])});
  const int64_t slices = members[0][2].shape().elements();
  const int64_t row_bytes = ragged_row_bytes(collective);
  for (const Literals& sender : members) {
    for (int64_t i = 0; i < slices; ++i) {
      const RaggedSlice slice{sender[2].integer_at(i), sender[3].integer_at(i), sender[4].integer_at(i)};
      check_ragged_slice(collective, slice);
      if (slice.rows * row_bytes == 0) continue;
      const Literal& result = results[i / (slices / std::ssize(members))][0];
      std::memcpy(result.data() + slice.to * row_bytes, sender[0].data() + slice.from * row_bytes,
                  slice.rows * row_bytes);
    }
  }
  return results;
}

}  // namespace

std::vector<Literals> collective_results(const Instruction& collective, const std::vector<Literals>& members) {
  if (collective.is(Opcode::kRaggedAllToAll)) return ragged_all_to_all(collective, members);
  std::vector<Literals> results(members.size());
  for (size_t index = 0; index < collective.operands.size(); ++index) {
    Literals arrays;
    for (const Literals& operands : members) arrays.push_back(operands[index]);
    const Literals received = exchanged(collective, index, arrays);
    for (size_t rank = 0; rank < members.size(); ++rank) results[rank].push_back(received[rank]);
  }
  return results;
}

}  // namespace stretto::reference
