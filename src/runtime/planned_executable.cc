#include "runtime/planned_executable.h"

#include <cstring>

#include "passes/prologue.h"
#include "runtime/plan_text.h"

namespace stretto {
namespace {

// Stored code is a key, then each object with its length before it.
std::optional<std::vector<std::string>> stored_objects(std::string_view stored, std::string_view key) {
  if (!stored.starts_with(key)) return std::nullopt;
  stored.remove_prefix(key.size());
  std::vector<std::string> objects;
  for (uint64_t size = 0; !stored.empty(); stored.remove_prefix(sizeof size + size)) {
    if (stored.size() < sizeof size) return std::nullopt;
    std::memcpy(&size, stored.data(), sizeof size);
    if (size > stored.size() - sizeof size) return std::nullopt;
    objects.emplace_back(stored.substr(sizeof size, size));
  }
  return objects;
}

}  // namespace

std::string PlannedExecutable::describe_plan() const {
  return (prologue_ ? "once:\n" + to_string(*prologue_steps_) + "in each run:\n" : "") + to_string(steps()) +
         (was_stored_ ? "its code was stored\n" : "its code was generated\n");
}

std::string PlannedExecutable::describe_schedule() const { return print_hlo(module_, {.flights = plan_.flights}); }

std::string PlannedExecutable::stored_code() const {
  std::string stored = key_;
  for (const std::string& object : objects_) {
    const uint64_t size = object.size();
    stored.append(reinterpret_cast<const char*>(&size), sizeof size).append(object);
  }
  return stored;
}

void PlannedExecutable::plan(PlanningTarget target, const Flags& flags) {
  plan_ = plan_steps(*module_.entry, module_.donated_parameters, module_.name, target, flags);
  if (!prologue_) return;
  target.has_tuner = false;  // the prologue runs only once
  prologue_steps_ = plan_steps(*prologue_, {}, module_.name, target, flags).sequence;
  for (const Instruction* result : prologue_->results) prologue_results_.emplace_back(result->shape);
  bind_prologue(*module_.entry, prologue_results_);
}

void PlannedExecutable::find_objects(std::string key, std::string_view stored_code,
                                     const std::function<std::vector<std::string>()>& generate) {
  key_ = std::move(key);
  std::optional<std::vector<std::string>> stored = stored_objects(stored_code, key_);
  was_stored_ = stored.has_value();
  objects_ = stored ? std::move(*stored) : generate();
}

}  // namespace stretto
