#include "cpu/backend.h"

#include <cstring>
#include <mutex>

#include "base/error.h"
#include "cpu/generate.h"
#include "cpu/local_cluster.h"
#include "cpu/object_loader.h"
#include "cpu/planner.h"
#include "passes/prologue.h"
#include "runtime/command_buffer.h"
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

bool is_native(Isa isa) { return (isa == Isa::kNeon) == (detect_machine("", 1).isa == Isa::kNeon); }

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(FusedProgram program, const Machine& machine, const Flags& flags, Subnormals subnormals,
                std::string_view stored_code, Tuner* tuner)
      : module_(std::move(program.module)), prologue_(std::move(program.prologue)), subnormals_(subnormals) {
    Functions functions;
    ThreadPool& pool = ThreadPool::shared(machine.threads);
    Context context{machine,   functions, code_, pool, program.notes, is_native(machine.isa) ? tuner : nullptr,
                    subnormals};
    const std::unique_ptr<CostModel> model = cost_model_for(machine, module_, flags);
    plan_ = plan(*module_.entry, module_.donated_parameters, module_.name, context, *model, flags);
    plan_command_buffers(*plan_.sequence, flags.recorded_step_kinds(), flags.graph_min_size);
    context.tuner = nullptr;  // the prologue runs only once
    if (prologue_) plan_prologue(context, *model, flags);
    key_ = fmt::format("{}{} {} {} {:x}\n", tuner != nullptr ? tuner->stored_picks() : "", name_of(machine.isa),
                       machine.threads, machine.l2_bytes, functions.fingerprint());
    std::optional<std::vector<std::string>> stored = stored_objects(stored_code, key_);
    was_stored_ = stored.has_value();
    objects_ = stored ? std::move(*stored) : generate_objects(functions, machine.isa, subnormals, pool);
    if (!is_native(machine.isa)) return;
    loaded_.emplace(objects_);
    for (const Function& function : functions.all()) {
      code_.push_back(function.callers > 0 ? loaded_->address_of(function_name(code_.size())) : nullptr);
    }
  }

  const Module& module() const override { return module_; }

  ExecutableStats stats() const override {
    return {plan_.sequence->arena_bytes, loaded_ ? static_cast<int64_t>(loaded_->bytes()) : 0, plan_.sequence->seconds};
  }

  std::string describe_plan() const override {
    return (prologue_ ? "once:\n" + to_string(*prologue_sequence_) + "in each run:\n" : "") +
           to_string(*plan_.sequence) + (was_stored_ ? "its code was stored\n" : "its code was generated\n");
  }

  std::string describe_schedule() const override { return print_hlo(module_, {.flights = plan_.flights}); }
  std::string describe_memory() const override { return plan_.memory_report; }

  std::string stored_code() const override {
    std::string stored = key_;
    for (const std::string& object : objects_) {
      append_number(stored, static_cast<int64_t>(object.size()));
      stored += object;
    }
    return stored;
  }

  void run(std::span<void* const> arguments, std::span<void* const> results, const RunOptions& options) const override {
    if (!loaded_) fail(ErrorCode::kFailedPrecondition, "{} was compiled for another architecture", module_.name);
    if (!prologue_) return execute(*plan_.sequence, arguments, results, subnormals_, options);
    std::call_once(prologue_done_, [&] { execute(*prologue_sequence_, {}, prologue_results_, subnormals_, options); });
    execute(*plan_.sequence, joined<void*>({arguments.begin(), arguments.end()}, prologue_results_), results,
            subnormals_, options);
  }

 private:
  void plan_prologue(const Context& context, const CostModel& model, const Flags& flags) {
    prologue_sequence_ = plan(*prologue_, {}, module_.name, context, model, flags).sequence;
    std::vector<Literal> results;
    for (const Instruction* result : prologue_->results)
      prologue_results_.push_back(results.emplace_back(result->shape).data());
    bind_prologue(*module_.entry, results);
  }

  Module module_;
  std::unique_ptr<Computation> prologue_;
  std::unique_ptr<Sequence> prologue_sequence_;
  std::vector<void*> prologue_results_;  // the memory of constants of the module, filled by the first run
  mutable std::once_flag prologue_done_;
  const Subnormals subnormals_;
  CodeTable code_;
  Plan plan_;
  std::string key_;  // all that the code depends on, beyond the build, the program and the flags
  std::vector<std::string> objects_;
  bool was_stored_ = false;
  std::optional<LoadedCode> loaded_;  // unless the code is for another architecture
};

}  // namespace

std::unique_ptr<Executable> make_executable(FusedProgram program, const Machine& machine, const Flags& flags,
                                            Subnormals subnormals, std::string_view stored_code, Tuner* tuner) {
  return std::make_unique<CpuExecutable>(std::move(program), machine, flags, subnormals, stored_code, tuner);
}

}  // namespace stretto::cpu
