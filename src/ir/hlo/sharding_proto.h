#pragma once

#include <string>

#include "ir/sharding.h"

namespace stretto::hlo {

// As a serialised OpSharding, which has no open dimensions.
std::string sharding_proto(const Sharding& sharding, int64_t device_count);

}  // namespace stretto::hlo
