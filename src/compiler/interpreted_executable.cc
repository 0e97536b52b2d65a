#include "compiler/interpreted_executable.h"

#include <cmath>

#include "reference/interpreter.h"
#include "runtime/communicator.h"

namespace stretto {
namespace {

// Only tells a brief program from a long one.
double estimate_seconds(const Computation& computation) {
  constexpr double kSecondsPerElement = 1e-7;
  double seconds = 0;
  for (const auto& instruction : computation.instructions()) {
    if (instruction->is(Opcode::kWhile) || instruction->is(Opcode::kConditional) ||
        instruction->is(Opcode::kCustomCall) || instruction->has_side_effect()) {
      return INFINITY;
    }
    seconds += kSecondsPerElement * static_cast<double>(instruction->shape.elements());
  }
  return seconds;
}

class InterpretedExecutable : public Executable {
 public:
  InterpretedExecutable(Module module, Subnormals subnormals) : module_(std::move(module)), subnormals_(subnormals) {}

  const Module& module() const override { return module_; }
  ExecutableStats stats() const override { return {.seconds = estimate_seconds(*module_.entry)}; }

  void run(std::span<void* const> arguments, std::span<void* const> results, const RunOptions& options) const override {
    const FloatModeScope mode(subnormals_);
    std::vector<Literal> inputs;
    for (size_t i = 0; i < arguments.size(); ++i)
      inputs.emplace_back(module_.entry->parameters[i]->shape, arguments[i]);
    InterpretOptions interpret_options = {.cancelled = options.cancelled};
    if (options.host != nullptr) interpret_options.host = std::bind_front(&HostCalls::call, options.host);
    if (options.communicator != nullptr) {
      interpret_options.device = options.communicator->device();
      interpret_options.collective = [&](const Instruction& collective, auto from, auto to) {
        options.communicator->start(collective, from, to)->wait();
      };
    }
    const std::vector<Literal> outputs = interpret(*module_.entry, std::move(inputs), interpret_options);
    for (size_t i = 0; i < results.size(); ++i) {
      std::copy_n(outputs[i].data(), outputs[i].shape().bytes(), static_cast<std::byte*>(results[i]));
    }
  }

 private:
  Module module_;
  Subnormals subnormals_;
};

}  // namespace

std::unique_ptr<Executable> make_interpreted_executable(Module module, Subnormals subnormals) {
  return std::make_unique<InterpretedExecutable>(std::move(module), subnormals);
}

}  // namespace stretto
