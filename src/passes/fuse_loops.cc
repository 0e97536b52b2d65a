// Instructions are visited from the results back, so each finds its consumers already in clusters. A cluster's level is
// higher than that of every cluster that reads it. Only clusters of one level merge, so no cycle can form and none has
// to be searched for: the pass is linear.
#include "passes/fuse_loops.h"

#include "numerics/sum_order.h"
#include "passes/fusibility.h"
#include "passes/in_place.h"
#include "passes/outline.h"

namespace stretto {
namespace {

constexpr int64_t kLoopCostLimit = 1200;
constexpr int64_t kUnrolledCostLimit = 3000;
constexpr int kDepthLimit = 400;
constexpr int64_t kCopyLimit = 64;
constexpr size_t kRecomputeLimit = 6;
// An inner loop this long pays for a scalar computation ahead of it.
constexpr int64_t kHoistingExtent = 32;
constexpr uint64_t kScalarPath = 1;

enum class Reuse : uint8_t {
  kNone,
  kHoisted,   // each element is read many times, but in an inner loop that it can be computed ahead of
  kRepeated,  // each element would be computed many times
};

// One way in which a cluster reads an instruction.
struct Use {
  int cluster = -1;
  // Identifies the map from the nest's position to the element's; 0 if both are the same in row-major order.
  uint64_t path = 0;
  int64_t copies = 1;  // of the code, by unrolled reductions
  Reuse reuse = Reuse::kNone;
  int depth = 0;  // operations between it and an output
};

struct Cluster {
  enum class Kind : uint8_t { kMap, kReduce, kUnrolled, kAlone };
  Kind kind = Kind::kMap;
  int parent = -1;
  int level = 0;
  int64_t cost = 0;
  const Instruction* reduce = nullptr;
  bool sealed = false;  // takes in producers, but gains no outputs
};

bool only_splits_or_merges(const Instruction& reshape) {
  bool regular = true;
  for_each_reshape_group(reshape.operands[0]->shape.dims, reshape.shape.dims,
                         [&](size_t first_from, size_t last_from, size_t first_to, size_t last_to) {
                           regular &= last_from - first_from == 1 || last_to - first_to == 1;
                         });
  return regular;
}

// For a value that is the same along all of `dims` but those in `varying`.
Reuse reuse_along(const Dims& dims, const Dims& varying) {
  const int64_t repeats = product(dims) / product(pick(dims, varying));
  if (repeats == 1) return Reuse::kNone;
  const int64_t inner = product(std::span(dims).subspan(varying.empty() ? 0 : varying.back() + 1));
  return inner == repeats && inner >= kHoistingExtent ? Reuse::kHoisted : Reuse::kRepeated;
}

Reuse operand_reuse(const Instruction& user, size_t index) {
  const Shape& operand = user.operands[index]->shape;
  const auto repeated_if = [](bool condition) { return condition ? Reuse::kRepeated : Reuse::kNone; };
  switch (user.opcode) {
    case Opcode::kBroadcast:
      return reuse_along(user.shape.dims, user.dimensions());
    case Opcode::kReshape:
      return repeated_if(!only_splits_or_merges(user));
    case Opcode::kPad:
      return repeated_if(user.shape.elements() > 2 * operand.elements());
    case Opcode::kGather:
      if (index == 0) return repeated_if(user.shape.elements() > operand.elements());
      return reuse_along(user.shape.dims, other_dims(user.shape.rank(), user.get<Indexing>().window_dims));
    case Opcode::kScatter: {
      const Shape& updates = user.operands.back()->shape;
      if (index != user.operands.size() / 2) return Reuse::kNone;
      return reuse_along(updates.dims, other_dims(updates.rank(), user.get<Indexing>().window_dims));
    }
    case Opcode::kDot:
    case Opcode::kReduceWindow:
      return repeated_if(user.shape.result(0).elements() * term_count(user) > operand.elements());
    default:
      return repeated_if(operand.rank() == 0 && user.shape.result(0).rank() > 0);
  }
}

// How a cluster reads an operand, given how it reads the user.
Use operand_use(const Instruction& user, size_t index, Use use) {
  ++use.depth;
  if (is_elementwise(user.opcode) || (user.is(Opcode::kDynamicUpdateSlice) && index == 0)) return use;
  const Reuse reuse = operand_reuse(user, index);
  use.reuse = std::max(use.reuse, reuse);
  if (user.is(Opcode::kReshape) && reuse == Reuse::kNone) return use;
  if (user.is(Opcode::kBroadcast)) {
    use.path = hash_dims(hash_dims(use.path + 1, user.shape.dims), user.dimensions());
  } else if (index > 0 && user.operands[index]->shape.rank() == 0) {
    // However the user is reached, this is one value. Telling the ways apart would double them at each link of a chain.
    use.path = kScalarPath;
  } else {
    use.path = hash_combine(hash_combine(use.path + 1, user.id), index);
  }
  if (term_count(user) <= kUnrolledTerms) use.copies *= term_count(user);
  return use;
}

const Instruction& underlying(const Instruction* instruction) {
  while (instruction->is(Opcode::kReshape)) instruction = instruction->operands[0];
  return *instruction;
}

class LoopFuser {
 public:
  LoopFuser(Computation& computation, const FusionLimits& limits)
      : computation_(computation),
        limits_(limits),
        unrolled_(find_unrolled(computation)),
        recomputable_(find_recomputable(computation)),
        uses_(computation.size()),
        stored_level_(computation.size(), -1),
        output_of_(computation.size(), -1),
        inlined_(computation.size()),
        updated_in_place_(computation.size()) {}

  void run() {
    for (const auto& instruction : computation_.instructions()) {
      const size_t count = unrolled_[instruction->id] ? 0 : updated_operand_count(*instruction);
      for (size_t i = 0; i < count; ++i) updated_in_place_[underlying(instruction->operands[i]).id] = true;
    }
    for (const Instruction* result : computation_.results) require_stored(*result, 0);
    for (int id = computation_.size(); id-- > 0;) {
      visit(*computation_.instructions()[id]);
      uses_[id] = {};
    }
    outline(computation_, groups(), inlined_);
  }

 private:
  using Kind = Cluster::Kind;

  void visit(const Instruction& instruction) {
    merge_equal_uses(uses_[instruction.id]);
    if (instruction.is(Opcode::kConstant)) {
      inlined_[instruction.id] = instruction.shape.rank() == 0;
    } else if (!is_generated(instruction)) {
      visit_unfused(instruction);
    } else if (limits_.isolates(instruction)) {
      visit_isolated(instruction);
    } else if (reads_part_of_updated_array(instruction)) {
      // Left to its consumers, the read could come after the update, which would then need a copy of the array.
      clusters_[start_cluster(instruction, level_above_uses(instruction))].sealed = true;
    } else if (is_index_arithmetic(instruction) && !lengthens_long_chain(instruction)) {
      visit_index_arithmetic(instruction);
    } else if (!instruction.is(Opcode::kCopy) && !lengthens_long_chain(instruction) &&
               (is_pointwise(instruction) || unrolled_[instruction.id])) {
      visit_pointwise(instruction);
    } else {
      start_cluster(instruction, level_above_uses(instruction));
    }
  }

  void visit_unfused(const Instruction& instruction) {
    int level = level_above_uses(instruction);
    if (instruction.has_side_effect()) level = effect_level_ = std::max(level, effect_level_ + 1);
    const bool runs = !instruction.is(Opcode::kGetTupleElement);
    for (const Instruction* operand : instruction.operands) require_stored(*operand, level + (runs ? 1 : 0));
  }

  void visit_isolated(const Instruction& instruction) {
    const int level = level_above_uses(instruction);
    clusters_[start_cluster(instruction, level)].sealed = true;
    if (!instruction.is(Opcode::kDot)) return;
    for (const Instruction* operand : instruction.operands) {
      uses_[operand->id].pop_back();
      require_stored(*operand, level + 1);
    }
  }

  void visit_index_arithmetic(const Instruction& instruction) {
    inline_into_uses(instruction);
    if (!is_stored(instruction)) return;
    if (instruction.is(Opcode::kReshape)) {
      require_stored(*instruction.operands[0], stored_level_[instruction.id]);
    } else {
      start_cluster(instruction, stored_level_[instruction.id]);
    }
  }

  void visit_pointwise(const Instruction& instruction) {
    const std::vector<Use>& uses = uses_[instruction.id];
    const bool stored = is_stored(instruction);
    if (uses.empty() && !stored) return;
    if (!stored && uses.size() == 1 && can_compute_in(instruction, uses[0])) return inline_into_uses(instruction);

    int level = std::max(stored_level_[instruction.id], 0);
    for (const Use& use : uses) level = std::max(level, cluster_of(use).level + (can_join(instruction, use) ? 0 : 1));
    std::vector<int> nearest;
    bool read_later = stored;
    for (const Use& use : uses) {
      const int cluster = find(use.cluster);
      if (clusters_[cluster].level < level) {
        read_later = true;
      } else if (!contains(nearest, cluster)) {
        nearest.push_back(cluster);
      }
    }
    const bool mergeable = !nearest.empty() && can_merge(nearest, instruction);
    if (!stored && (read_later || !mergeable) && should_recompute(instruction)) return inline_into_uses(instruction);
    if (!mergeable) {
      start_cluster(instruction, level + (nearest.empty() ? 0 : 1));
      return;
    }
    const int cluster = merge(nearest);
    if (read_later) {
      output_of_[instruction.id] = cluster;
    } else {
      inlined_[instruction.id] = true;
    }
    pass_to_operands(instruction, Use{.cluster = cluster, .depth = std::ranges::max(uses, {}, &Use::depth).depth});
  }

  bool reads_part_of_updated_array(const Instruction& instruction) const {
    if (!instruction.is(Opcode::kDynamicSlice) && !instruction.is(Opcode::kSlice) && !instruction.is(Opcode::kGather)) {
      return false;
    }
    const Instruction& array = underlying(instruction.operands[0]);
    return updated_in_place_[array.id] && instruction.shape.elements() * 2 <= array.shape.elements();
  }

  // Index arithmetic is free, but lowering recurses through it.
  bool lengthens_long_chain(const Instruction& instruction) {
    return std::ranges::any_of(uses_[instruction.id], [](const Use& use) { return use.depth > kDepthLimit; });
  }

  bool can_compute_in(const Instruction& instruction, const Use& use) {
    const Cluster& cluster = cluster_of(use);
    if (cluster.kind == Kind::kUnrolled) {
      const bool few_elements = unrolled_[instruction.id] || recomputable_[instruction.id];
      return few_elements && cluster.cost < kUnrolledCostLimit;
    }
    if (!is_pointwise(instruction) || use.copies * term_count(instruction) > kCopyLimit) return false;
    if (cluster.cost + element_cost(instruction) * use.copies > kLoopCostLimit) return false;
    return recomputable_[instruction.id] || (use.reuse != Reuse::kRepeated && !unrolled_[instruction.id]) ||
           (use.path == 0 && is_elementwise(instruction.opcode));
  }

  bool should_recompute(const Instruction& instruction) {
    const std::vector<Use>& uses = uses_[instruction.id];
    return recomputable_[instruction.id] && uses.size() <= kRecomputeLimit &&
           std::ranges::all_of(uses, [&](const Use& use) { return can_compute_in(instruction, use); });
  }

  // Whether the instruction could be one more output of the cluster.
  bool can_join(const Instruction& instruction, const Use& use) {
    const Cluster& cluster = cluster_of(use);
    if (cluster.sealed || cluster.kind == Kind::kAlone) return false;
    if (cluster.kind == Kind::kUnrolled) return unrolled_[instruction.id];
    return use.path == 0 && is_pointwise(instruction) && !unrolled_[instruction.id];
  }

  bool can_merge(const std::vector<int>& clusters, const Instruction& shared) const {
    int64_t cost = element_cost(shared);
    const Instruction* reduce = nullptr;
    for (int id : clusters) {
      cost += clusters_[id].cost;
      const Instruction* other = clusters_[id].reduce;
      if (other == nullptr) continue;
      if (reduce != nullptr && (reduce->dimensions() != other->dimensions() ||
                                reduce->operands[0]->shape.dims != other->operands[0]->shape.dims)) {
        return false;
      }
      reduce = other;
    }
    return cost <= (unrolled_[shared.id] ? kUnrolledCostLimit : kLoopCostLimit);
  }

  int merge(const std::vector<int>& clusters) {
    Cluster& kept = clusters_[clusters[0]];
    for (int id : std::span(clusters).subspan(1)) {
      Cluster& other = clusters_[id];
      other.parent = clusters[0];
      kept.cost += other.cost;
      if (other.kind == Kind::kReduce) {
        kept.kind = Kind::kReduce;
        kept.reduce = other.reduce;
      }
    }
    return clusters[0];
  }

  int start_cluster(const Instruction& root, int level) {
    const int id = static_cast<int>(clusters_.size());
    Cluster cluster{.kind = Kind::kAlone, .parent = id, .level = level};
    if (unrolled_[root.id]) {
      cluster.kind = Kind::kUnrolled;
    } else if (is_pointwise(root)) {
      cluster.kind = Kind::kMap;
    } else if (root.is(Opcode::kReduce) && tree_combiner(root.body())) {
      cluster.kind = Kind::kReduce;
      cluster.reduce = &root;
    }
    clusters_.push_back(cluster);
    output_of_[root.id] = id;
    if (cluster.kind == Kind::kMap || cluster.kind == Kind::kUnrolled) {
      pass_to_operands(root, Use{id});
      return id;
    }
    for (size_t i = 0; i < root.operands.size(); ++i) {
      const Instruction& operand = *root.operands[i];
      if (i < updated_operand_count(root)) {
        require_stored(operand, level + 1);
        continue;
      }
      // The nest of a reduce runs over its operands' elements.
      const bool is_term = root.is(Opcode::kReduce) && i < root.operands.size() / 2;
      uses_[operand.id].push_back(is_term ? Use{id} : operand_use(root, i, Use{id}));
    }
    return id;
  }

  void inline_into_uses(const Instruction& instruction) {
    inlined_[instruction.id] = true;
    for (const Use& use : uses_[instruction.id]) pass_to_operands(instruction, use);
  }

  void pass_to_operands(const Instruction& instruction, const Use& use) {
    Cluster& cluster = cluster_of(use);
    const int64_t copies =
        cluster.kind == Kind::kUnrolled ? std::min(instruction.shape.elements(), kUnrolledTerms) : use.copies;
    cluster.cost += std::max<int64_t>(element_cost(instruction) * copies, 1);
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      uses_[instruction.operands[i]->id].push_back(operand_use(instruction, i, use));
    }
  }

  void merge_equal_uses(std::vector<Use>& uses) {
    for (Use& use : uses) {
      use.cluster = find(use.cluster);
      if (clusters_[use.cluster].kind == Kind::kUnrolled) use = Use{.cluster = use.cluster, .depth = use.depth};
    }
    const auto key = [](const Use& use) { return std::pair(use.cluster, use.path); };
    // Of equal uses the most demanding is kept.
    std::ranges::sort(uses, {}, [&](const Use& use) {
      return std::tuple(key(use), -static_cast<int>(use.reuse), -use.depth, -use.copies);
    });
    uses.erase(std::ranges::unique(uses, {}, key).begin(), uses.end());
  }

  void require_stored(const Instruction& instruction, int level) {
    stored_level_[instruction.id] = std::max(stored_level_[instruction.id], level);
  }
  bool is_stored(const Instruction& instruction) const { return stored_level_[instruction.id] >= 0; }

  int level_above_uses(const Instruction& instruction) {
    int level = std::max(stored_level_[instruction.id], 0);
    for (const Use& use : uses_[instruction.id]) level = std::max(level, cluster_of(use).level + 1);
    return level;
  }

  int find(int id) {
    while (clusters_[id].parent != id) id = clusters_[id].parent = clusters_[clusters_[id].parent].parent;
    return id;
  }
  Cluster& cluster_of(const Use& use) { return clusters_[find(use.cluster)]; }

  std::vector<FusionGroup> groups() {
    std::vector<FusionGroup> groups(clusters_.size());
    for (const auto& instruction : computation_.instructions()) {
      if (output_of_[instruction->id] < 0) continue;
      const int cluster = find(output_of_[instruction->id]);
      groups[cluster].outputs.push_back(instruction.get());
      if (clusters_[cluster].kind == Kind::kUnrolled) groups[cluster].kind = Fusion::Kind::kUnrolled;
      if (instruction->is(Opcode::kDot) && limits_.isolates(*instruction))
        groups[cluster].stored_operands = instruction->operands.size();
      else if (clusters_[cluster].kind == Kind::kAlone)
        groups[cluster].stored_operands = updated_operand_count(*instruction);
    }
    std::erase_if(groups, [](const FusionGroup& group) { return group.outputs.empty(); });
    return groups;
  }

  Computation& computation_;
  const FusionLimits& limits_;
  const std::vector<bool> unrolled_;
  const std::vector<bool> recomputable_;
  std::vector<std::vector<Use>> uses_;
  std::vector<int> stored_level_;  // the least level to produce it at, if something needs it in memory; else -1
  std::vector<int> output_of_;
  std::vector<bool> inlined_;
  std::vector<bool> updated_in_place_;
  std::vector<Cluster> clusters_;
  int effect_level_ = 0;
};

}  // namespace

void fuse_loops(Computation& computation, const FusionLimits& limits) { LoopFuser(computation, limits).run(); }

}  // namespace stretto
