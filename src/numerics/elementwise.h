// The definition of every element-wise operation on every element type.
#pragma once

#include "ir/graph.h"
#include "numerics/scalar_graph.h"

namespace stretto {

// One element, as it is in memory: f32 and f64 are floats, pred is a bool, and the others, narrow floats among them,
// are their bits in an integer. Only a complex number has an `imag`.
struct Element {
  Scalar value;
  Scalar imag;
};

// The type of an element's `value` and `imag`.
ScalarType scalar_type(ElementType type);

// `instruction` gives the operation, its attributes and the element types.
Element apply_elementwise(const Instruction& instruction, std::span<const Element> operands);
// An operation with no attributes whose operands and result are all of `type`.
Element apply_binary(Opcode opcode, ElementType type, Element lhs, Element rhs);
Element convert(Element element, ElementType from, ElementType to);
Element literal_element(ScalarGraph& graph, const Literal& literal, int64_t position);
// What leaves any element as it is under a `tree_combiner`. For a sum it is +0, where the lanes start.
Element identity_element(ScalarGraph& graph, Opcode combiner, ElementType type);
// The results of a body on scalars.
std::vector<Element> apply_body(ScalarGraph& graph, const Computation& body, std::span<const Element> arguments);

}  // namespace stretto
