// A stable sort by unsigned keys. An element's keys and position are packed into words, which makes all elements
// distinct. Blocks sort tiles, in registers and then by merges in shared memory, and further launches merge the tiles.
// Where few results are kept, the best of each tile are sorted again instead.
#pragma once

#include "cuda/codegen/launch_list.h"

namespace stretto::cuda {

// All values are i64.
struct WordSort {
  struct Element {
    std::vector<llvm::Value*> keys;
    llvm::Value* source = nullptr;  // its position before the sort
  };

  int64_t lines = 1, length = 1, kept = 1;
  std::vector<int> key_bits;  // most significant first
  std::function<std::vector<llvm::Value*>(GpuEmitter&, llvm::Value* line, llvm::Value* position)> keys;
  // Called for each place below `kept`.
  std::function<void(GpuEmitter&, llvm::Value* line, llvm::Value* place, const Element&)> deliver;
};

constexpr size_t kMostSortKeys = 15;

void add_word_sort(LaunchList& launches, WordSort sort, const Knobs& knobs);

}  // namespace stretto::cuda
