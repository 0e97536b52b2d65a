#include "cuda/test_gpu/work.h"

#include "cuda/test_gpu/driver/machine.h"

namespace stretto::test_gpu {
namespace {

template <typename Question>
auto ask(const Question& question) {
  std::invoke_result_t<Question, Machine&> answer{};
  with_machine([&](Machine& machine) { answer = question(machine); });
  return answer;
}

}  // namespace

void queue(CUstream_st* stream, std::string name, Work work) {
  with_machine([&](Machine& machine) { machine.submit(stream, {std::move(name), std::move(work), "a kernel"}); });
}

void finish(CUstream_st* stream) {
  with_machine([&](Machine& machine) { machine.finish(stream); });
}

bool is_capturing(CUstream_st* stream) {
  return ask([&](Machine& machine) { return machine.streams[stream].capture.has_value(); });
}

int current_gpu() { return context_stack.depth == 0 ? -1 : context_stack.contexts[context_stack.depth - 1]->gpu; }

int gpu_of_address(const void* address) {
  return ask([&](Machine& machine) {
    const Memory::Allocation* allocation = machine.memory.find(reinterpret_cast<uint64_t>(address));
    return allocation == nullptr ? -1 : allocation->gpu;
  });
}

int gpu_of_stream(CUstream_st* stream) {
  return ask([&](Machine& machine) { return machine.streams[stream].gpu; });
}

int architecture() { return static_cast<int>(settings_from_environment().architecture); }

}  // namespace stretto::test_gpu
