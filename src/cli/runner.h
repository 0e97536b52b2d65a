#pragma once

#include <unordered_map>

#include "base/flags.h"
#include "runtime/accelerator.h"
#include "runtime/executable.h"
#include "runtime/foreign_call.h"

namespace stretto::cli {

// Runs one program on the same arguments as often as asked, whatever it donates.
class Runner final : HostCalls {
 public:
  // On the first GPU, if the flags ask for CUDA.
  Runner(const Executable& executable, std::vector<Literal> arguments, const Flags& flags);

  // Returns the seconds that it took.
  double run(StepObserver* observer = nullptr);
  // Of the last run.
  const std::vector<Literal>& results();
  // What the interpreter makes of `module` on these arguments.
  std::vector<Literal> interpret(const Module& module);

 private:
  std::byte* place(const Literal& array);
  void call(const Instruction& instruction, std::span<void* const> operands, std::span<void* const> results) override;

  const Executable& executable_;
  const Flags& flags_;
  Accelerator* const accelerator_;  // null for the host
  std::vector<Literal> arguments_, results_;
  std::vector<DeviceBlock> blocks_;
  std::vector<void*> argument_addresses_, result_addresses_;  // where the program runs
  std::unordered_map<const Instruction*, std::unique_ptr<ForeignCall>> foreign_calls_;
};

}  // namespace stretto::cli
