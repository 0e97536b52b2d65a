// The graph as XLA's protocol buffer, which jaxlib turns into `compiled.as_text()`.
//
// It is for showing, not for running: large constants have no values, a cumulative operation is a custom call,
// and fusions take XLA's nearest kind.
#pragma once

#include "ir/graph.h"

namespace stretto {

// A serialised HloModuleProtoWithConfig, which is PJRT's program format `hlo_with_config`.
std::string hlo_proto_with_config(const Module& module);

}  // namespace stretto
