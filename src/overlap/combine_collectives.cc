#include "overlap/combine_collectives.h"

#include <set>

#include "base/error.h"
#include "overlap/editing.h"

namespace stretto::overlap {
namespace {

using enum Opcode;

constexpr size_t kMostOperands = 2048;
// The model lets latencies overlap, but each small collective also costs the runtime a start and a wait.
constexpr int64_t kTriedThresholds[] = {64 << 10, 4 << 20, 64 << 20};

struct Combiner {
  Opcode opcode;
  std::optional<int64_t> threshold;
  bool by_dim = false;
  bool keeps_chunks = false;  // collective fusion has cut those apart

  bool takes(const Instruction& instruction) const {
    if (!instruction.is(opcode) || result_bytes(instruction) > *threshold) return false;
    const auto& attributes = instruction.get<Collective>();
    const Dims& dims = attributes.dims;
    if (by_dim && std::ranges::count(dims, dims[0]) != std::ssize(dims)) return false;
    return !keeps_chunks || attributes.timing != Collective::Timing::kAsynchronous;
  }

  bool are_compatible(const Instruction& first, const Instruction& second) const {
    const auto& a = first.get<Collective>();
    const auto& b = second.get<Collective>();
    return a.combiner == b.combiner && a.algorithm == b.algorithm && a.timing == b.timing &&
           (opcode == kAllGather || first.operands[0]->shape.type == second.operands[0]->shape.type) &&
           (!by_dim || a.dims[0] == b.dims[0]) && a.groups == b.groups;
  }
};

std::vector<Combiner> combiners_of(const Flags& flags) {
  return {{kAllGather, flags.all_gather_combine_bytes, flags.all_gather_combine_by_dim},
          {kReduceScatter, flags.reduce_scatter_combine_bytes, flags.reduce_scatter_combine_by_dim},
          {kAllReduce, flags.all_reduce_combine_bytes}};
}

// Hands out instructions once all that must come before them have been finished. Side effects keep their order.
class Frontier {
 public:
  explicit Frontier(const Computation& computation) : followers_(computation.users()), waiting_(computation.size()) {
    Value last_effect = nullptr;
    for (const auto& instruction : computation.instructions()) {
      if (!instruction->has_side_effect()) continue;
      if (last_effect != nullptr) followers_[last_effect->id].push_back(instruction.get());
      last_effect = instruction.get();
    }
    for (const Values& followers : followers_) {
      for (Value follower : followers) ++waiting_[follower->id];
    }
    for (const auto& instruction : computation.instructions()) {
      if (waiting_[instruction->id] == 0) ready.push_back(instruction.get());
    }
  }

  void finish(const Instruction& instruction) {
    for (Value follower : followers_[instruction.id]) {
      if (--waiting_[follower->id] == 0) ready.push_back(follower);
    }
  }
  const Values& followers_of(int id) const { return followers_[id]; }

  Values ready;  // for the caller to take

 private:
  std::vector<Values> followers_;
  std::vector<int> waiting_;
};

// Everything else runs as early as it can, so the candidates that are then ready are independent, and as many as
// possible. Of those, the one with the longest chain of candidates behind it goes first, with others of its class.
std::vector<Values> find_batches(const Computation& computation, const Combiner& combiner) {
  Values models;
  Dims class_of(computation.size(), -1);
  for (const auto& instruction : computation.instructions()) {
    if (!combiner.takes(*instruction)) continue;
    const auto found =
        std::ranges::find_if(models, [&](Value model) { return combiner.are_compatible(*model, *instruction); });
    class_of[instruction->id] = found - models.begin();
    if (found == models.end()) models.push_back(instruction.get());
  }
  if (std::ranges::count_if(class_of, [](int64_t number) { return number >= 0; }) == std::ssize(models)) return {};
  Frontier frontier(computation);
  Dims height(computation.size());
  for (int id = computation.size(); id-- > 0;) {
    for (Value follower : frontier.followers_of(id)) height[id] = std::max(height[id], height[follower->id]);
    if (class_of[id] >= 0) ++height[id];
  }
  using Queue = std::set<std::pair<int64_t, int>>;
  std::vector<Queue> queues(models.size());
  std::vector<Values> batches;
  while (true) {
    while (!frontier.ready.empty()) {
      const int id = frontier.ready.back()->id;
      frontier.ready.pop_back();
      if (class_of[id] < 0) frontier.finish(*computation.instructions()[id]);
      if (class_of[id] >= 0) queues[class_of[id]].emplace(-height[id], id);
    }
    Queue& queue = *std::ranges::min_element(
        queues, {}, [](const Queue& one) { return one.empty() ? Queue::value_type() : *one.begin(); });
    if (queue.empty()) return batches;
    Values batch;
    size_t operands = 0;
    for (int64_t room = *combiner.threshold; !queue.empty(); queue.erase(queue.begin())) {
      Value next = computation.instructions()[queue.begin()->second].get();
      operands += next->operands.size();
      room -= result_bytes(*next);
      if (!batch.empty() && (room < 0 || operands > kMostOperands)) break;
      batch.push_back(next);
      frontier.finish(*next);
    }
    std::ranges::sort(batch, {}, &Instruction::id);
    if (batch.size() > 1) batches.push_back(std::move(batch));
  }
}

// As near the order of `ranks` as the dependencies allow.
void sort_by_dependencies(Computation& computation, const Dims& ranks) {
  Frontier frontier(computation);
  std::set<std::pair<int64_t, int>> queue;
  Values order;
  while (!frontier.ready.empty() || !queue.empty()) {
    for (Value value : frontier.ready) queue.emplace(ranks[value->id], value->id);
    frontier.ready.clear();
    frontier.finish(*order.emplace_back(computation.instructions()[queue.begin()->second].get()));
    queue.erase(queue.begin());
  }
  computation.reorder(order);
}

void merge(Computation& computation, const std::vector<Values>& batches) {
  const std::vector<Values> users = computation.users();
  Dims ranks = count_to(computation.size());
  const auto read_from = [](Instruction& reader, Value merged, int64_t position) {
    reader.opcode = kGetTupleElement;
    reader.operands = {merged};
    reader.attributes = Position{position};
  };
  // Operands are gathered first: a member may read one of another batch, which is about to change.
  Values merged;
  for (const Values& batch : batches) {
    Collective attributes = batch[0]->get<Collective>();
    attributes.dims.clear();
    Values operands;
    for (Value member : batch) {
      operands = joined(std::move(operands), member->operands);
      attributes.dims = joined(std::move(attributes.dims), member->get<Collective>().dims);
    }
    merged.push_back(Builder(computation, batch[0]).make(batch[0]->opcode, operands, attributes));
    ranks.push_back(batch[0]->id);
  }
  for (size_t i = 0; i < batches.size(); ++i) {
    int64_t first = 0;
    for (Value member : batches[i]) {
      if (!member->shape.is_tuple()) read_from(*member, merged[i], first);
      for (Value reader : member->shape.is_tuple() ? users[member->id] : Values{})
        read_from(*reader, merged[i], first + reader->position());
      first += member->shape.result_count();
    }
  }
  sort_by_dependencies(computation, ranks);
  computation.remove_dead();
}

void combine(Computation& entry, const Combiner& combiner, Policy& policy) {
  if (combiner.threshold == 0) return;
  for_each_sequence(entry, [&](Computation& computation) {
    const std::vector<Values> batches = find_batches(computation, combiner);
    for (const Values& batch : batches)
      policy.changes.push_back(fmt::format("combining: {} takes in {} more", describe(*batch[0]), batch.size() - 1));
    if (!batches.empty()) merge(computation, batches);
  });
}

// Those that could merge more than the one before.
Dims thresholds_worth_trying(Computation& entry, Combiner combiner) {
  Dims thresholds;
  int64_t merged_before = 0;
  for (int64_t threshold : kTriedThresholds) {
    combiner.threshold = threshold;
    int64_t merged = 0;
    for_each_sequence(entry, [&](Computation& computation) {
      for (const Values& batch : find_batches(computation, combiner)) merged += std::ssize(batch) - 1;
    });
    if (merged > merged_before) thresholds.push_back(threshold);
    merged_before = merged;
  }
  return thresholds;
}

}  // namespace

void combine_as_flagged(Computation& entry, Policy& policy) {
  for (const Combiner& combiner : combiners_of(policy.flags)) {
    if (combiner.threshold) combine(entry, combiner, policy);
  }
}

void combine_as_chosen(Computation& entry, Policy& policy) {
  for (Combiner combiner : combiners_of(policy.flags)) {
    if (combiner.threshold) continue;
    combiner.keeps_chunks = true;
    const std::string key = fmt::format("bytes of a combined {}", name_of(combiner.opcode));
    combiner.threshold = policy.ask({key, thresholds_worth_trying(entry, combiner), false, kTriedThresholds[0]});
    combine(entry, combiner, policy);
  }
}

}  // namespace stretto::overlap
