#include "cuda/host_step.h"

#include "reference/interpreter.h"
#include "runtime/memory.h"

namespace stretto::cuda {
namespace {

void fetch(const Instruction& instruction, const HostArrays& arrays, size_t operand, void* host) {
  arrays.stream.download(static_cast<std::byte*>(host), static_cast<std::byte*>(arrays.operands[operand]),
                         instruction.operands[operand]->shape.bytes());
}

void send_back(const Instruction& instruction, const HostArrays& arrays, size_t result, const void* host) {
  arrays.stream.upload(static_cast<std::byte*>(arrays.results[result]), static_cast<const std::byte*>(host),
                       instruction.shape.result(static_cast<int>(result)).bytes());
}

}  // namespace

// Blocks are aligned as the CPU's buffers are, on which a library's bits may depend.
void call_host(const Instruction& instruction, const HostArrays& arrays, HostCalls& host) {
  std::vector<Block> blocks;
  std::vector<void*> operands, results;
  for (size_t i = 0; i < arrays.operands.size(); ++i) {
    operands.push_back(blocks.emplace_back(instruction.operands[i]->shape.bytes()).data());
    fetch(instruction, arrays, i, operands[i]);
  }
  const auto* call = std::get_if<CustomCall>(&instruction.attributes);
  for (int i = 0; i < arrays.results.size(); ++i) {
    const int64_t aliased = call != nullptr && i < call->aliased_operands.size() ? call->aliased_operands[i] : -1;
    results.push_back(aliased >= 0 ? operands[aliased]
                                   : blocks.emplace_back(instruction.shape.result(i).bytes()).data());
  }
  host.call(instruction, operands, results);
  for (size_t i = 0; i < results.size(); ++i) send_back(instruction, arrays, i, results[i]);
}

void interpret_on_host(const Instruction& instruction, const HostArrays& arrays, Subnormals subnormals,
                       const std::atomic<bool>* cancelled) {
  std::vector<Literal> operands;
  for (size_t i = 0; i < arrays.operands.size(); ++i)
    fetch(instruction, arrays, i, operands.emplace_back(instruction.operands[i]->shape).data());
  const FloatModeScope mode(subnormals);
  const std::vector<Literal> results =
      interpret_instruction(instruction, std::move(operands), {.cancelled = cancelled});
  for (size_t i = 0; i < results.size(); ++i) send_back(instruction, arrays, i, results[i].data());
}

}  // namespace stretto::cuda
