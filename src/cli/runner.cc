#include "cli/runner.h"

#include <chrono>

#include "base/error.h"
#include "cuda/driver/gpu.h"
#include "numerics/float_mode.h"
#include "reference/interpreter.h"
#include "runtime/available_cores.h"

namespace stretto::cli {

Runner::Runner(const Executable& executable, std::vector<Literal> arguments, const Flags& flags)
    : executable_(executable),
      flags_(flags),
      accelerator_(flags.uses_gpus() ? cuda::local_gpus()[0] : nullptr),
      arguments_(std::move(arguments)) {
  const Module& module = executable.module();
  for (const Instruction* result : module.entry->results)
    result_addresses_.push_back(place(results_.emplace_back(result->shape)));
  argument_addresses_.resize(arguments_.size());
  for (size_t i = 0; i < module.donated_parameters.size(); ++i) {
    if (module.donated_parameters[i] >= 0) argument_addresses_[module.donated_parameters[i]] = result_addresses_[i];
  }
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (argument_addresses_[i] != nullptr) continue;
    std::byte* address = place(arguments_[i]);
    if (accelerator_ != nullptr) accelerator_->upload(address, arguments_[i].data(), arguments_[i].shape().bytes());
    argument_addresses_[i] = address;
  }
}

std::byte* Runner::place(const Literal& array) {
  return accelerator_ == nullptr ? array.data() : blocks_.emplace_back(*accelerator_, array.shape().bytes()).data();
}

double Runner::run(StepObserver* observer) {
  for (int64_t donor : executable_.module().donated_parameters) {
    if (donor < 0) continue;
    auto* to = static_cast<std::byte*>(argument_addresses_[donor]);
    const Literal& argument = arguments_[donor];
    if (accelerator_ != nullptr) {
      accelerator_->upload(to, argument.data(), argument.shape().bytes());
    } else {
      std::memcpy(to, argument.data(), argument.shape().bytes());
    }
  }
  const auto start = std::chrono::steady_clock::now();
  executable_.run(argument_addresses_, result_addresses_,
                  {.host = this, .observer = observer, .accelerator = accelerator_});
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

const std::vector<Literal>& Runner::results() {
  for (size_t i = 0; accelerator_ != nullptr && i < results_.size(); ++i)
    accelerator_->download(results_[i].data(), static_cast<std::byte*>(result_addresses_[i]),
                           results_[i].shape().bytes());
  return results_;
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
