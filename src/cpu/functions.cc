#include "cpu/functions.h"

namespace stretto::cpu {
namespace {

// LLVM's time on one function grows faster than its size.
constexpr int64_t kLargestLoop = 40'000;
// A nest of so many operations takes far longer than the call to it.
constexpr int64_t kLongNestOperations = 20'000;

// Goes through a sequence and its branches, in the order in which they are emitted. Copies are passed over.
void for_each_step(const Sequence* sequence, const std::function<void(const Sequence&)>& enter,
                   const std::function<void(const Step&)>& visit) {
  if (sequence == nullptr) return;
  enter(*sequence);
  for (const Step& step : sequence->steps) {
    if (const auto* branch = std::get_if<BranchStep>(&step)) {
      for (const auto& inner : branch->branches) for_each_step(inner.get(), enter, visit);
    } else if (!std::holds_alternative<Copy>(step)) {
      visit(step);
    }
  }
}

// The generated function that is all of the step, or -1.
int function_of(const Step& step) {
  const auto* launch = std::get_if<std::unique_ptr<Launch>>(&step);
  if (launch == nullptr) return -1;
  if (const auto* loop = dynamic_cast<const CompiledLoop*>(launch->get())) return loop->function;
  const auto& tiled = static_cast<const TiledLaunch&>(**launch);
  return tiled.tiles.extents.empty() ? tiled.stages[0].function : -1;
}

}  // namespace

int Functions::add_nest(std::unique_ptr<Nest> nest, LoopPlan plan) {
  std::string signature;
  append_signature(*nest, signature);
  append_signature(plan, signature);
  const auto [entry, is_new] = by_signature_.try_emplace(std::move(signature), functions_.size());
  if (is_new) {
    fingerprint_ = hash_combine(fingerprint_, std::hash<std::string>()(entry->first));
    constexpr int64_t kFixedSize = 30;
    const int64_t copies = 1 + (plan.tail == LoopPlan::Tail::kNarrow ? 1 : 0) + (plan.interior.empty() ? 0 : 1);
    const int64_t cost = iteration_cost(*nest);
    const int64_t size = kFixedSize * (nest->reduction ? 3 : 1) + copies * cost;
    const int64_t operations = nest->iterations() * cost;
    functions_.push_back({.nest = std::move(nest), .plan = std::move(plan), .size = size, .operations = operations});
  }
  ++functions_[entry->second].callers;
  return entry->second;
}

bool Functions::should_compile_whole(const LoopStep& loop) const {
  bool is_all_code = loop.body->rotation.empty();
  int64_t size = 0;
  int64_t spare_operations = 0;
  const auto add = [&](const Step& step) {
    const int number = function_of(step);
    is_all_code &= number >= 0;
    if (number < 0) return;
    size += functions_[number].size;
    spare_operations += kLongNestOperations - functions_[number].operations;
  };
  for (const Sequence* sequence : {loop.condition.get(), loop.body.get()})
    for_each_step(sequence, [](const Sequence&) {}, add);
  return is_all_code && size <= kLargestLoop && spare_operations >= 0;
}

int Functions::add_loop(CompiledLoop& loop) {
  Function whole{.loop = &loop, .callers = 1};
  const auto gather_constants = [&](const Sequence& sequence) {
    for (const Literal& constant : sequence.constants) loop.constants.push_back(constant.data());
  };
  const auto absorb = [&](const Step& step) {
    Function& part = functions_[function_of(step)];
    if (part.loop != nullptr) loop.constants = joined(std::move(loop.constants), part.loop->constants);
    --part.callers;
    whole.size += part.size;
    whole.operations += part.operations;
  };
  for (const Sequence* sequence : {loop.loop.condition.get(), loop.loop.body.get()})
    for_each_step(sequence, gather_constants, absorb);
  functions_.push_back(std::move(whole));
  return static_cast<int>(functions_.size()) - 1;
}

}  // namespace stretto::cpu
