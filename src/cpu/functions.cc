#include "cpu/functions.h"

namespace stretto::cpu {
namespace {

bool is_all_code(const Sequence* sequence) {
  if (sequence == nullptr) return true;
  return sequence->rotation.empty() && std::ranges::all_of(sequence->steps, [](const Step& step) {
           if (const auto* launch = std::get_if<std::unique_ptr<Launch>>(&step)) {
             const auto* tiled = dynamic_cast<const TiledLaunch*>(launch->get());
             return tiled == nullptr || (tiled->tiles.extents.empty() && tiled->stages[0].function >= 0);
           }
           if (const auto* branch = std::get_if<BranchStep>(&step)) {
             return std::ranges::all_of(branch->branches, [](const auto& inner) { return is_all_code(inner.get()); });
           }
           return std::holds_alternative<Copy>(step);
         });
}

}  // namespace

bool can_compile_whole(const LoopStep& loop) {
  return is_all_code(loop.condition.get()) && is_all_code(loop.body.get());
}

int Functions::add_nest(std::unique_ptr<Nest> nest, LoopPlan plan) {
  std::string signature;
  append_signature(*nest, signature);
  append_signature(plan, signature);
  const auto [entry, is_new] = by_signature_.try_emplace(std::move(signature), functions_.size());
  if (is_new) {
    fingerprint_ = hash_combine(fingerprint_, std::hash<std::string>()(entry->first));
    constexpr int64_t kFixedSize = 30;
    const int64_t copies = 1 + (plan.tail == LoopPlan::Tail::kNarrow ? 1 : 0) + (plan.interior.empty() ? 0 : 1);
    const int64_t size = kFixedSize * (nest->reduction ? 3 : 1) + copies * iteration_cost(*nest);
    functions_.push_back({.nest = std::move(nest), .plan = std::move(plan), .size = size});
  }
  ++functions_[entry->second].callers;
  return entry->second;
}

int Functions::add_loop(CompiledLoop& loop) {
  const int64_t size = absorb(loop.loop, loop);
  functions_.push_back({.loop = &loop, .callers = 1, .size = size});
  return static_cast<int>(functions_.size()) - 1;
}

int64_t Functions::absorb(const LoopStep& step, CompiledLoop& loop) {
  return (step.condition ? absorb(*step.condition, loop) : 0) + absorb(*step.body, loop);
}

int64_t Functions::absorb(const Sequence& sequence, CompiledLoop& loop) {
  for (const Literal& constant : sequence.constants) loop.constants.push_back(constant.data());
  int64_t size = 0;
  for (const Step& step : sequence.steps) {
    if (const auto* branch = std::get_if<BranchStep>(&step)) {
      for (const auto& inner : branch->branches) size += absorb(*inner, loop);
    }
    const auto* launch = std::get_if<std::unique_ptr<Launch>>(&step);
    if (launch == nullptr) continue;
    const auto* inner = dynamic_cast<const CompiledLoop*>(launch->get());
    if (inner != nullptr) loop.constants = joined(loop.constants, inner->constants);
    Function& function =
        functions_[inner != nullptr ? inner->function : static_cast<const TiledLaunch&>(**launch).stages[0].function];
    --function.callers;
    size += function.size;
  }
  return size;
}

}  // namespace stretto::cpu
