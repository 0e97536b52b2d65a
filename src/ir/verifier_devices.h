#pragma once

#include "ir/graph.h"

namespace stretto {

// The part of `verify` that needs the number of devices: groups, shardings and the distribution.
void verify_devices(const Module& module);

}  // namespace stretto
