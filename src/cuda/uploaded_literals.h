#pragma once

#include <span>
#include <unordered_map>

#include "ir/literal.h"
#include "runtime/accelerator.h"

namespace stretto::cuda {

// Copies of literals in one allocation of a device. Those that share their memory share a copy.
class UploadedLiterals {
 public:
  UploadedLiterals(Accelerator& device, std::span<const Literal> literals);

  // Of one of the literals. That of an empty one is valid, and holds nothing.
  std::byte* address_of(const Literal& literal) const;

 private:
  DeviceBlock block_;
  std::unordered_map<const std::byte*, int64_t> offsets_;
};

}  // namespace stretto::cuda
