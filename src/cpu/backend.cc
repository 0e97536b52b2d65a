#include "cpu/backend.h"

#include <mutex>

#include "base/error.h"
#include "cpu/generate.h"
#include "cpu/local_cluster.h"
#include "cpu/object_loader.h"
#include "cpu/planner.h"
#include "runtime/command_buffer.h"
#include "runtime/planned_executable.h"

namespace stretto::cpu {
namespace {

bool is_native(Isa isa) { return (isa == Isa::kNeon) == (detect_machine("", 1).isa == Isa::kNeon); }

class CpuExecutable final : public PlannedExecutable {
 public:
  CpuExecutable(FusedProgram program, const Machine& machine, const Flags& flags, Subnormals subnormals,
                std::string_view stored_code, Tuner* tuner)
      : PlannedExecutable(program), subnormals_(subnormals) {
    Functions functions;
    ThreadPool& pool = ThreadPool::shared(machine.threads);
    const Context context{machine,   functions, code_, pool, program.notes, is_native(machine.isa) ? tuner : nullptr,
                          subnormals};
    const std::unique_ptr<CostModel> costs = cost_model_for(machine, module(), flags);
    plan(planning_target(context, *costs), flags);
    plan_command_buffers(steps(), flags);
    for (const Literal& result : prologue_results()) prologue_addresses_.push_back(result.data());
    find_objects(fmt::format("{}{} {} {} {:x}\n", tuner != nullptr ? tuner->stored_picks() : "", name_of(machine.isa),
                             machine.threads, machine.l2_bytes, functions.fingerprint()),
                 stored_code, [&] { return generate_objects(functions, machine.isa, subnormals, pool); });
    if (!is_native(machine.isa)) return;
    loaded_.emplace(objects());
    for (const Function& function : functions.all()) {
      code_.push_back(function.callers > 0 ? loaded_->address_of(function_name(code_.size())) : nullptr);
    }
  }

  ExecutableStats stats() const override {
    return {steps().arena_bytes, loaded_ ? static_cast<int64_t>(loaded_->bytes()) : 0, steps().seconds};
  }

  void run(std::span<void* const> arguments, std::span<void* const> results, const RunOptions& options) const override {
    if (!loaded_) fail(ErrorCode::kFailedPrecondition, "{} was compiled for another architecture", module().name);
    if (prologue_steps() == nullptr) return execute(steps(), arguments, results, subnormals_, options);
    std::call_once(prologue_done_, [&] { execute(*prologue_steps(), {}, prologue_addresses_, subnormals_, options); });
    execute(steps(), joined<void*>({arguments.begin(), arguments.end()}, prologue_addresses_), results, subnormals_,
            options);
  }

 private:
  std::vector<void*> prologue_addresses_;  // of its results, which the first run fills
  mutable std::once_flag prologue_done_;
  const Subnormals subnormals_;
  CodeTable code_;
  std::optional<LoadedCode> loaded_;  // unless the code is for another architecture
};

}  // namespace

std::unique_ptr<Executable> make_executable(FusedProgram program, const Machine& machine, const Flags& flags,
                                            Subnormals subnormals, std::string_view stored_code, Tuner* tuner) {
  return std::make_unique<CpuExecutable>(std::move(program), machine, flags, subnormals, stored_code, tuner);
}

}  // namespace stretto::cpu
