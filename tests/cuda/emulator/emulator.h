// Runs PTX on the host, thread by thread as a GPU would, and throws where a GPU's result would be undefined:
//
//   - an access that is out of bounds or misaligned;
//   - two threads that touch a byte of shared memory, one to write, with no barrier between them. The same goes
//     for the regions of global memory that ask for it, where nothing orders the threads of different blocks;
//   - a barrier, shuffle or matrix instruction that not all of its threads reach;
//   - arithmetic that may differ between machines: approximate, contractible, or atomic on floats.
//
// Blocks and warps run in an order that follows from a seed. Registers and shared memory start as garbage.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace stretto::ptx {

// An allocation of device memory. Its addresses are the device's own, and below 2^56.
struct Region {
  uint64_t address = 0, bytes = 0;
  std::byte* data = nullptr;
  bool finds_races = false;  // among the threads of a launch, which costs time
};

struct Launch {
  std::array<uint32_t, 3> grid = {1, 1, 1}, block = {1, 1, 1};
  uint32_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;               // laid out as `Signature` says
  std::function<Region(uint64_t address)> memory;  // the one that holds the address, or an empty one
  std::function<void(uint64_t address, uint64_t bytes, bool writes)> on_access;  // to those regions; optional
  uint64_t seed = 0;
  uint64_t last_blocks = UINT64_MAX;  // only so many run, for tests of arrays that are too large to fill
};

struct Signature {
  struct Parameter {
    uint32_t offset = 0, bytes = 0;
  };
  std::vector<Parameter> parameters;
  uint32_t parameter_bytes = 0;
  uint32_t static_shared_bytes = 0;
  uint32_t most_threads = 1024;
};

// How much a launch did, for tests of coalescing and of the use of tensor cores.
struct Counts {
  int64_t instructions = 0;  // by warps, as are the others
  int64_t global_bytes = 0;
  int64_t global_sectors = 0;  // of 32 bytes, which is what memory moves
  int64_t bank_conflicts = 0;  // words of shared memory that had to wait for another in their bank
  int64_t matrix_instructions = 0;
};

struct Program;

class Module {
 public:
  // Throws, naming the line, on what it cannot read.
  explicit Module(std::string text);
  ~Module();

  // As in sm_80.
  int architecture() const;
  // Null if there is no such kernel.
  const Signature* signature(const std::string& kernel) const;
  // Many threads may call it at once.
  Counts run(const std::string& kernel, const Launch& launch) const;

 private:
  std::unique_ptr<Program> program_;
};

// The parameters of a kernel, given a pointer to each as cuLaunchKernel is.
std::vector<std::byte> pack_parameters(const Signature& signature, void* const* values);

}  // namespace stretto::ptx
