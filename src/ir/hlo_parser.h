// HLO text, Stretto's or XLA's, to a verified graph.
//
// Tuples, calls, maps and XLA's fusions are flattened away, and other forms made canonical. What is canonical already
// stays as written, dead code included. For brevity the HloModule line, ENTRY, ROOT and shapes that can be inferred
// may be left out, and while, conditional and opt-barrier may list their operands as the graph does.
//
// The start and done of an asynchronous operation become one instruction. A collective without replica_groups is over
// all devices, and one without to_apply adds. Without num_partitions there are as many devices as the text names.
// Without is_partitioned, a module is partitioned if XLA has marked it so or it has a collective outside a manual.
#pragma once

#include <string_view>

#include "ir/graph.h"

namespace stretto {

// A fault throws an error with file:line:column, the line itself, and what was expected.
// What can be read only inexactly is a fault too, unless `warnings` is given: a constant that a dump writes as {...}
// is full of ones, and fma is a multiply and an add.
Module parse_hlo(std::string_view text, std::string_view file_name = "", std::vector<std::string>* warnings = nullptr);

}  // namespace stretto
