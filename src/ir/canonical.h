// StableHLO and HLO text allow forms that the graph does not. These functions take such a form and append its
// equivalent in the canonical one of `graph.h` and `attributes.h`. A misuse throws INVALID_ARGUMENT.
//
// Bodies may be passed as they were read: each goes through `scalar_body`. Where a body computes in another type than
// the operands have, they are converted first, and the results have the body's types.
#pragma once

#include "ir/builder.h"

namespace stretto::canonical {

using Value = Builder::Value;
using Values = Builder::Values;

// `placement` may be in any order, and dimensions of size 1 may expand.
Value broadcast(Builder& builder, Value operand, const Dims& result_dims, const Dims& placement);
// An element-wise operation whose scalar operands, such as select's predicate or clamp's bounds, are broadcast.
Value elementwise(Builder& builder, Opcode opcode, Values operands, Attributes attributes = {});
// Between types of any two widths. The narrower side has one more dimension, whose first element is the lowest bits.
Value bitcast(Builder& builder, Value operand, const Shape& result);

// The operands may differ in type.
Value dot(Builder& builder, Value lhs, Value rhs, DotDims dims, ElementType result_type);
Value convolution(Builder& builder, Value lhs, Value rhs, Convolution convolution, const Shape& result);

// `indexing.indices_batching_dims` counts the dimensions of `indices` as given.
Value gather(Builder& builder, Value operand, Value indices, Indexing indexing, int64_t index_vector_dim);
Values scatter(Builder& builder, Values operands, Indexing indexing, int64_t index_vector_dim, const Computation& body);

// `dims` may be in any order.
Values reduce(Builder& builder, Values operands, Dims dims, const Computation& body);
// A window that spans one dimension, padded so as to end or begin at each element, becomes a cumulative operation.
Values reduce_window(Builder& builder, Values operands, Window window, const Computation& body);
Value select_and_scatter(Builder& builder, Values operands, Window window, const Computation& select,
                         const Computation& scatter);
// `dim` may count from the end.
Values sort(Builder& builder, Values operands, int64_t dim, const Computation& less);

// Between an array and the one whose row-major order is its order in memory. A layout lists the dimensions from minor
// to major, or is empty for row-major.
Shape in_memory_order(const Shape& shape, const Dims& layout);
Value to_memory_order(Builder& builder, Value array, const Dims& layout);
Value from_memory_order(Builder& builder, Value array, const Dims& layout);
// `call` has a layout for each operand and result, none of which is transposed yet.
Values custom_call(Builder& builder, Values operands, std::vector<Shape> results, const CustomCall& call);

// Applies a function of scalars to each element of arrays of equal dimensions.
Values map(Builder& builder, const Values& operands, const Computation& body);

// A function of scalars as only parameters, constants and element-wise operations. Small arrays become
// scalars, and conditionals become selects. Anything else, such as a loop, throws UNIMPLEMENTED.
std::unique_ptr<Computation> scalar_body(const Computation& body);

}  // namespace stretto::canonical
