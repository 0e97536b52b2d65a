#include "cli/runner.h"

#include <chrono>

#include "base/error.h"
#include "numerics/float_mode.h"
#include "reference/interpreter.h"
#include "runtime/available_cores.h"

namespace stretto::cli {
namespace {

std::vector<void*> addresses_of(const std::vector<Literal>& arrays) {
  std::vector<void*> addresses;
  addresses.reserve(arrays.size());
  for (const Literal& array : arrays) addresses.push_back(array.data());
  return addresses;
}

}  // namespace

Runner::Runner(const Executable& executable, std::vector<Literal> arguments, const Flags& flags)
    : executable_(executable), flags_(flags), arguments_(std::move(arguments)) {
  for (const Instruction* result : executable.module().entry->results) results_.emplace_back(result->shape);
}

double Runner::run(StepObserver* observer) {
  std::vector<void*> arguments = addresses_of(arguments_);
  const std::vector<void*> results = addresses_of(results_);
  const Dims& donors = executable_.module().donated_parameters;
  for (size_t i = 0; i < donors.size(); ++i) {
    if (donors[i] >= 0)
      arguments[donors[i]] = std::memcpy(results[i], arguments[donors[i]], results_[i].shape().bytes());
  }
  const auto start = std::chrono::steady_clock::now();
  executable_.run(arguments, results, {this, observer});
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::vector<Literal> Runner::interpret(const Module& module) {
  const FloatModeScope mode(flags_.flushes_subnormals() ? Subnormals::kFlush : Subnormals::kKeep);
  const auto host = [&](const Instruction& instruction, std::span<void* const> operands,
                        std::span<void* const> results) {
    const FloatModeScope callers(mode.outer());
    call(instruction, operands, results);
  };
  return stretto::interpret(*module.entry, arguments_, {host});
}

void Runner::call(const Instruction& instruction, std::span<void* const> operands, std::span<void* const> results) {
  if (!instruction.is(Opcode::kCustomCall)) {
    fail(ErrorCode::kUnimplemented, "{} is a callback, which runs only in the Python program that made it",
         describe(instruction));
  }
  std::unique_ptr<ForeignCall>& bound = foreign_calls_[&instruction];
  if (bound == nullptr)
    bound = std::make_unique<ForeignCall>(instruction, flags_.threads > 0 ? flags_.threads : available_cores());
  bound->run(operands, results);
}

}  // namespace stretto::cli
