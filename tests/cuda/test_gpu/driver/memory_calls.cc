// Allocations, pinning and copies.
#include <cstring>

#include "cuda/test_gpu/driver/machine.h"

namespace stretto::test_gpu {
namespace {

using enum Memory::Pinned;

constexpr double kLatencySeconds = 2e-6, kBytesPerSecond = 16e9;

void submit_transfer(Machine& machine, CUstream_st* stream, const std::string& name, size_t bytes,
                     std::function<void(Operation&)> move) {
  machine.own_stream(stream);
  if (bytes == 0) return;
  Work work = [bytes, move = std::move(move)](Turn& turn) {
    move(static_cast<Operation&>(turn));
    turn.seconds += kLatencySeconds + static_cast<double>(bytes) / kBytesPerSecond;
    return true;
  };
  machine.submit(stream, {name, std::move(work), name});
}

void require_memory(const Machine& machine, int gpu, Address address, size_t bytes) {
  if (bytes > 0) machine.memory.reach(gpu, address, bytes);
}

bool is_pinned(Machine& machine, const void* host, size_t bytes, CUstream_st* stream) {
  const Memory::Pinned pinned = machine.memory.pinned(host, bytes);
  require(pinned != kPart, Status::kInvalidValue, "the host's bytes cross the edge of a pinned range");
  require(machine.memory.find(reinterpret_cast<uint64_t>(host)) == nullptr, Status::kInvalidValue,
          "the host's address is a device's");
  if (pinned == kNone) Machine::refuse_in_capture(machine.own_stream(stream));
  return pinned == kAll;
}

void use_pinned(Operation& operation, const void* host, size_t bytes, bool writes) {
  if (operation.memory.pinned(host, bytes) != kAll) fail(ErrorCode::kInternal, "its host memory is no longer pinned");
  operation.footprint.add(reinterpret_cast<uint64_t>(host), bytes, writes);
}

void copy_on_devices(Machine& machine, int to_gpu, Address to, int from_gpu, Address from, size_t bytes,
                     CUstream_st* stream) {
  require_memory(machine, to_gpu, to, bytes);
  require_memory(machine, from_gpu, from, bytes);
  require(to >= from + bytes || from >= to + bytes, Status::kInvalidValue, "the ranges overlap");
  submit_transfer(machine, stream, "a copy", bytes, [=](Operation& operation) {
    std::memcpy(operation.reach(to_gpu, to, bytes, true), operation.reach(from_gpu, from, bytes, false), bytes);
  });
}

// CUDA may wait for the device here, and does not promise to.
void require_unused(Machine& machine, int gpu, uint64_t address, uint64_t bytes) {
  machine.scheduler.drain(gpu);
  const std::string user = machine.scheduler.unawaited_user(address, bytes);
  if (!user.empty()) machine.scheduler.set_fault(fmt::format("{:#x} is freed while {} may be using it", address, user));
}

}  // namespace

Status cuMemGetInfo_v2(size_t* free, size_t* total) {
  return call(__func__, [&](Machine& machine) {
    *total = machine.settings.memory;
    *free = *total - machine.memory.used_bytes(machine.gpu());
  });
}

Status cuMemAlloc_v2(Address* address, size_t bytes) {
  return call(__func__, [&](Machine& machine) {
    machine.refuse_in_own_capture();
    require(bytes > 0, Status::kInvalidValue, "the size is 0");
    require(bytes <= machine.settings.memory - machine.memory.used_bytes(machine.gpu()), Status::kOutOfMemory,
            "out of memory");
    *address = machine.memory.allocate(machine.gpu(), bytes);
  });
}

Status cuMemFree_v2(Address address) {
  return call(__func__, [&](Machine& machine) {
    machine.refuse_in_own_capture();
    const Memory::Allocation* allocation = machine.memory.find(address);
    require(allocation != nullptr && allocation->region.address == address && allocation->gpu == machine.gpu(),
            Status::kInvalidValue, "no allocation of the current context starts there");
    require_unused(machine, machine.gpu(), address, allocation->region.bytes);
    machine.memory.free(address);
  });
}

Status cuMemHostRegister_v2(void* host, size_t bytes, unsigned flags) {
  return call(__func__, [&](Machine& machine) {
    machine.gpu();
    machine.refuse_in_own_capture();
    require(host != nullptr && bytes > 0 && flags <= kHostRegisterPortable, Status::kInvalidValue,
            "the range is empty, or the flags unknown");
    require(machine.memory.pinned(host, bytes) == kNone, kAlreadyRegistered, "part of the range is pinned already");
    machine.memory.pin(host, bytes);
  });
}

Status cuMemHostUnregister(void* host) {
  return call(__func__, [&](Machine& machine) {
    const int gpu = machine.gpu();
    machine.refuse_in_own_capture();
    const uint64_t bytes = machine.memory.unpin(host);
    require(bytes > 0, kNotRegistered, "no pinned range starts there");
    require_unused(machine, gpu, reinterpret_cast<uint64_t>(host), bytes);
  });
}

// Pageable memory is staged before the call returns. Pinned memory is read when the copy runs.
Status cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t bytes, CUstream_st* stream) {
  return call(__func__, [&](Machine& machine) {
    require_memory(machine, machine.gpu(), to, bytes);
    const auto staged = is_pinned(machine, from, bytes, stream)
                            ? nullptr
                            : std::make_shared<std::string>(static_cast<const char*>(from), bytes);
    submit_transfer(machine, stream, "an upload", bytes, [=](Operation& operation) {
      if (!staged) use_pinned(operation, from, bytes, false);
      std::memcpy(operation.reach(operation.gpu(), to, bytes, true), staged ? staged->data() : from, bytes);
    });
  });
}

Status cuMemcpyDtoHAsync_v2(void* to, Address from, size_t bytes, CUstream_st* stream) {
  return call(__func__, [&](Machine& machine) {
    require_memory(machine, machine.gpu(), from, bytes);
    const bool was_pinned = is_pinned(machine, to, bytes, stream);
    submit_transfer(machine, stream, "a download", bytes, [=](Operation& operation) {
      if (was_pinned) use_pinned(operation, to, bytes, true);
      std::memcpy(to, operation.reach(operation.gpu(), from, bytes, false), bytes);
    });
  });
}

Status cuMemcpyDtoDAsync_v2(Address to, Address from, size_t bytes, CUstream_st* stream) {
  return call(__func__, [&](Machine& machine) {
    copy_on_devices(machine, machine.gpu(), to, machine.gpu(), from, bytes, stream);
  });
}

Status cuMemcpyPeerAsync(Address to, CUctx_st* to_context, Address from, CUctx_st* from_context, size_t bytes,
                         CUstream_st* stream) {
  return call(__func__, [&](Machine& machine) {
    Machine::refuse_in_capture(machine.own_stream(stream));
    copy_on_devices(machine, machine.context(to_context).gpu, to, machine.context(from_context).gpu, from, bytes,
                    stream);
  });
}

Status cuMemsetD32Async(Address to, unsigned word, size_t words, CUstream_st* stream) {
  return call(__func__, [&](Machine& machine) {
    const size_t bytes = words * sizeof word;
    require(to % sizeof word == 0, Status::kInvalidValue, "the address is misaligned");
    require_memory(machine, machine.gpu(), to, bytes);
    submit_transfer(machine, stream, "a fill", bytes, [=](Operation& operation) {
      std::fill_n(reinterpret_cast<unsigned*>(operation.reach(operation.gpu(), to, bytes, true)), words, word);
    });
  });
}

}  // namespace stretto::test_gpu
