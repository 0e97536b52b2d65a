#pragma once

#include <memory>

#include "kernel/element_lowering.h"

namespace stretto {

// A nest that is being filled in.
struct NestDraft {
  NestBuilder& builder;
  ElementLowering& elements;
  Nest& nest;
  Index index;  // one coordinate for each dimension of the domain
};

// Runs `fill` on a fresh nest, and again whenever that shows that a variable should be split.
std::unique_ptr<Nest> build_nest(const Instruction& fusion, const Dims& planes, const std::vector<Variable>& domain,
                                 const std::function<void(NestDraft&)>& fill);

}  // namespace stretto
