#pragma once

#include <unordered_map>

#include "base/flags.h"
#include "runtime/executable.h"
#include "runtime/foreign_call.h"

namespace stretto::cli {

// Runs one program on the same arguments as often as asked, whatever it donates.
class Runner final : HostCalls {
 public:
  Runner(const Executable& executable, std::vector<Literal> arguments, const Flags& flags);

  // Returns the seconds that it took.
  double run(StepObserver* observer = nullptr);
  const std::vector<Literal>& results() const { return results_; }
  // What the interpreter makes of `module` on these arguments.
  std::vector<Literal> interpret(const Module& module);

 private:
  void call(const Instruction& instruction, std::span<void* const> operands, std::span<void* const> results) override;

  const Executable& executable_;
  const Flags& flags_;
  std::vector<Literal> arguments_, results_;
  std::unordered_map<const Instruction*, std::unique_ptr<ForeignCall>> foreign_calls_;
};

}  // namespace stretto::cli
