#include "cpu/backend.h"

#include <cstring>

#include "base/error.h"
#include "cpu/generate.h"
#include "cpu/object_loader.h"
#include "cpu/planner.h"
#include "runtime/plan_text.h"

namespace stretto::cpu {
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

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(Module module, const TripCounts& trip_counts, const Machine& machine, Subnormals subnormals,
                std::string_view stored_code)
      : module_(std::move(module)), subnormals_(subnormals) {
    Functions functions;
    ThreadPool& pool = ThreadPool::shared(machine.threads);
    sequence_ = plan_module(module_, {machine, functions, code_, pool, trip_counts});
    key_ = fmt::format("{} {} {} {:x}\n", name_of(machine.isa), machine.threads, machine.l2_bytes,
                       functions.fingerprint());
    std::optional<std::vector<std::string>> stored = stored_objects(stored_code, key_);
    objects_ = stored ? std::move(*stored) : generate_objects(functions, machine.isa, subnormals, pool);
    loaded_.emplace(objects_);
    for (const Function& function : functions.all()) {
      code_.push_back(function.callers > 0 ? loaded_->address_of(function_name(code_.size())) : nullptr);
    }
  }

  const Module& module() const override { return module_; }

  ExecutableStats stats() const override {
    return {sequence_->arena_bytes, static_cast<int64_t>(loaded_->bytes()), sequence_->seconds};
  }

  std::string describe_plan() const override { return to_string(*sequence_); }

  std::string stored_code() const override {
    std::string stored = key_;
    for (const std::string& object : objects_) {
      append_number(stored, static_cast<int64_t>(object.size()));
      stored += object;
    }
    return stored;
  }

  void run(std::span<void* const> arguments, std::span<void* const> results, const RunOptions& options) const override {
    execute(*sequence_, arguments, results, subnormals_, options);
  }

 private:
  Module module_;
  const Subnormals subnormals_;
  CodeTable code_;
  std::unique_ptr<Sequence> sequence_;
  std::string key_;  // all that the code depends on, beyond the build, the program and the flags
  std::vector<std::string> objects_;
  std::optional<LoadedCode> loaded_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(Module module, const TripCounts& trip_counts, const Machine& machine,
                                            Subnormals subnormals, std::string_view stored_code) {
  return std::make_unique<CpuExecutable>(std::move(module), trip_counts, machine, subnormals, stored_code);
}

}  // namespace stretto::cpu
