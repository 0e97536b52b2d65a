// Devices and contexts.
#include <cstdio>

#include "base/integers.h"
#include "cuda/test_gpu/driver/machine.h"

namespace stretto::test_gpu {
namespace {

// An H100's, but for the architecture.
int64_t value_of(DeviceAttribute attribute, const Machine& machine) {
  using enum DeviceAttribute;
  const std::map<DeviceAttribute, int64_t> values = {{kClockKilohertz, 1'980'000},
                                                     {kMultiprocessors, 132},
                                                     {kMemoryClockKilohertz, 2'619'000},
                                                     {kMemoryBusBits, 5120},
                                                     {kL2Bytes, 50 << 20},
                                                     {kCapabilityMajor, machine.settings.architecture / 10},
                                                     {kCapabilityMinor, machine.settings.architecture % 10},
                                                     {kSharedBytesOptIn, machine.shared_bytes()}};
  require(values.contains(attribute), Status::kInvalidValue, "the test driver does not know the attribute");
  return values.at(attribute);
}

Status about_device(const char* function, int device, const std::function<void(Machine&)>& body) {
  return call(function, [&](Machine& machine) {
    machine.require_device(device);
    body(machine);
  });
}

}  // namespace

Status cuDeviceGetCount(int* count) {
  return call(__func__, [&](Machine& machine) { *count = static_cast<int>(machine.settings.count); });
}

Status cuDeviceGet(int* device, int ordinal) {
  return about_device(__func__, ordinal, [&](Machine&) { *device = ordinal; });
}

Status cuDeviceGetName(char* name, int length, int device) {
  return about_device(__func__, device, [&](Machine&) { std::snprintf(name, length, "Test GPU"); });
}

Status cuDeviceGetAttribute(int* value, DeviceAttribute attribute, int device) {
  return about_device(__func__, device,
                      [&](Machine& machine) { *value = static_cast<int>(value_of(attribute, machine)); });
}

Status cuDeviceTotalMem_v2(size_t* bytes, int device) {
  return about_device(__func__, device, [&](Machine& machine) { *bytes = machine.settings.memory; });
}

Status cuDeviceCanAccessPeer(int* can_access, int device, int peer) {
  return about_device(__func__, device, [&](Machine& machine) {
    machine.require_device(peer);
    *can_access = device != peer && machine.settings.peers != 0;
  });
}

Status cuDevicePrimaryCtxRetain(CUctx_st** context, int device) {
  return about_device(__func__, device, [&](Machine& machine) {
    machine.contexts[device].is_retained = true;
    *context = &machine.contexts[device];
  });
}

// Both work after a fault.
Status cuCtxPushCurrent_v2(CUctx_st* context) {
  if (context == nullptr || context_stack.depth == context_stack.contexts.size()) return Status::kInvalidValue;
  context_stack.contexts[context_stack.depth++] = context;
  return Status::kSuccess;
}

Status cuCtxPopCurrent_v2(CUctx_st** context) {
  if (context_stack.depth == 0) return kInvalidContext;
  --context_stack.depth;
  if (context != nullptr) *context = context_stack.contexts[context_stack.depth];
  return Status::kSuccess;
}

Status cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return call(__func__, [&](Machine& machine) {
    machine.gpu();
    if (least != nullptr) *least = 0;
    if (greatest != nullptr) *greatest = -5;
  });
}

Status cuCtxEnablePeerAccess(CUctx_st* peer, unsigned flags) {
  return call(__func__, [&](Machine& machine) {
    const int other = machine.context(peer).gpu;
    std::vector<int>& peers = machine.contexts[machine.gpu()].peers;
    require(flags == 0, Status::kInvalidValue, "the flags must be 0");
    require(other != machine.gpu() && machine.settings.peers != 0, kPeerAccessUnsupported, "it cannot reach that peer");
    require(!contains(peers, other), Status::kPeerAccessAlreadyEnabled, "peer access is already enabled");
    peers.push_back(other);
  });
}

}  // namespace stretto::test_gpu
