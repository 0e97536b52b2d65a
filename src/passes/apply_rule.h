// The engine behind the rewriting passes: one walk that applies a rule and merges common subexpressions.
#pragma once

#include <optional>

#include "ir/builder.h"

namespace stretto {

using Value = Builder::Value;
using Values = Builder::Values;

// One value for each result of an instruction, or nothing to keep it.
using Replacement = std::optional<Values>;

// A rule never sees a parameter or a get-tuple-element.
using Rule = std::function<Replacement(Builder&, const Instruction&)>;

// Empties `computation` and fills it again in order, offering each instruction to `rule`. What a rule builds is offered
// to it in turn, so it only ever meets operands that it has no more to say about, and one walk reaches a fixed point.
// Equal instructions become one, and dead ones go. Returns whether anything was replaced.
bool apply_rule(Computation& computation, const Rule& rule);

// Null stands for no replacement.
inline Replacement replace_with(Value value) { return value != nullptr ? Replacement(Values{value}) : std::nullopt; }

}  // namespace stretto
