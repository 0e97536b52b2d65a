// Steps of a GPU's program that the host runs, on copies of their arrays. They come after the stream's earlier work,
// and their results are in place for its later work.
#pragma once

#include "cuda/driver/stream.h"
#include "numerics/float_mode.h"
#include "runtime/executable.h"

namespace stretto::cuda {

struct HostArrays {
  Stream& stream;
  std::span<void* const> operands, results;  // in the GPU's memory
};

void call_host(const Instruction& instruction, const HostArrays& arrays, HostCalls& host);

// For an operation that has no kernels.
void interpret_on_host(const Instruction& instruction, const HostArrays& arrays, Subnormals subnormals,
                       const std::atomic<bool>* cancelled);

}  // namespace stretto::cuda
