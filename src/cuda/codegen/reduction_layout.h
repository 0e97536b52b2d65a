// How threads share a reduction without changing its order.
//
// A result's tree is cut at some level into subtrees, one for each of its workers. Along rows, a worker is several
// threads, each with neighbouring lanes of a leaf. Down columns it is one thread, whose neighbours have the
// neighbouring results. There the tree goes on below the leaves, into even and odd lanes, until each thread holds few
// enough.
#pragma once

#include "cuda/codegen/kernel.h"
#include "cuda/codegen/thread_space.h"

namespace stretto::cuda {

struct ReductionLayout {
  ThreadSpace results, terms;
  int depth = 0;  // the halvings that lead to leaves

  int64_t leaf_lanes = 1;    // 1 for a fold from left to right
  int64_t lane_threads = 1;  // that share a leaf along a row
  int64_t lane_groups = 1;   // of interleaved lanes, into which the tree splits a leaf down a column
  int64_t width = 1;         // the neighbouring terms that a thread reads at once
  int64_t rounds = 1;        // of the lanes, in flight together
  int64_t workers = 1;
  int64_t block_results = 1;

  bool is_along_rows() const { return lane_threads > 1 || width > 1; }
  int64_t thread_lanes() const { return leaf_lanes / lane_threads / lane_groups; }
  int64_t round_terms() const { return std::max(leaf_lanes, width); }
  int64_t result_threads() const { return lane_threads * workers; }
  int64_t threads() const { return result_threads() * block_results; }
};

ReductionLayout lay_out_reduction(const Nest& nest, const Target& target, const Knobs& knobs);

void emit_reduction(GpuEmitter& emitter, const Nest& nest, const ReductionLayout& layout);

// Into how many subtrees to cut a nest that is not yet cut, so that several blocks share a result.
int64_t choose_subtrees(const Nest& nest, const Target& target, const Knobs& knobs);

}  // namespace stretto::cuda
