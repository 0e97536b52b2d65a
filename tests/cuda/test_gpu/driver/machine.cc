#include "cuda/test_gpu/driver/machine.h"

#include <algorithm>
#include <cstdio>

#include <unistd.h>

#include "base/text.h"

namespace stretto::test_gpu {
namespace {

// It is never destroyed, as threads may call the driver while the process ends.
struct Process {
  std::mutex mutex;
  std::optional<Machine> machine;
  pid_t id = getpid();
  std::map<std::string, int64_t, std::less<>> calls;
};

Process& process() {
  static auto* const instance = new Process;
  return *instance;
}

// For cuGetErrorString, so that the product's message holds the reason. Thread-local state has no destructor, as those
// of the product's call the driver.
thread_local Status last_status = Status::kSuccess;
thread_local char last_reason[2048] = "no error";

std::string_view without_version(std::string_view function) { return function.substr(0, function.find('_')); }

void count_call(const Settings& settings, std::string_view function) {
  const int64_t count = ++process().calls[std::string(function)];
  const std::vector<std::string_view> parts = split(settings.fail, ':');
  if (parts.size() != 3 || without_version(parts[0]) != function || parts[1] != std::to_string(count)) return;
  throw Refusal(Status(std::stoi(std::string(parts[2]))), "STRETTO_TEST_GPU_FAIL asks for this failure");
}

// The others are the caller's faults, which must show even where it ignores them.
bool is_ordinary(Status status) {
  using enum Status;
  const Status ordinary[] = {
      kOutOfMemory,           kNoDevice, kNotInitialized, kNotReady, kIllegalAddress, kPeerAccessAlreadyEnabled,
      kGraphExecUpdateFailure};
  return std::ranges::find(ordinary, status) != std::end(ordinary);
}

Status refuse(const char* function, const Refusal& refusal) {
  last_status = refusal.status;
  std::snprintf(last_reason, sizeof last_reason, "%s", refusal.what());
  if (!is_ordinary(refusal.status)) std::fprintf(stderr, "test GPU: %s: %s\n", function, refusal.what());
  return refusal.status;
}

void require_no_fault(const Machine& machine) {
  require(machine.scheduler.fault().empty(), Status::kIllegalAddress, machine.scheduler.fault().c_str());
}

}  // namespace

Machine::Machine(std::mutex& mutex, Settings chosen) : settings(std::move(chosen)), scheduler(mutex, memory, settings) {
  for (int gpu = 0; gpu < settings.count; ++gpu) contexts.push_back({gpu});
}

int Machine::gpu() const {
  require(current_gpu() >= 0, kInvalidContext, "no context is current");
  return current_gpu();
}

CUctx_st& Machine::context(CUctx_st* handle) {
  require(std::ranges::any_of(contexts, [&](const CUctx_st& it) { return &it == handle && it.is_retained; }),
          kInvalidContext, "there is no such context");
  return *handle;
}

void Machine::require_device(int device) const {
  require(device >= 0 && device < settings.count, kInvalidDevice, "there is no such device");
}

int64_t Machine::shared_bytes() const {
  const int64_t architecture = settings.architecture;
  return 1024 * (architecture == 80 ? 163 : architecture == 90 || architecture == 100 ? 227 : 99);
}

CUstream_st& Machine::own_stream(CUstream_st* handle) const {
  require(streams[handle].gpu == gpu(), kInvalidContext, "the stream belongs to another context than the current");
  return *handle;
}

void Machine::submit(CUstream_st* handle, Node node) {
  CUstream_st& stream = own_stream(handle);
  if (!stream.capture) return scheduler.add(stream.queue, std::move(node.name), std::move(node.work));
  require(!stream.capture->is_spoilt, kCaptureInvalidated, "an earlier call has spoilt the capture");
  stream.capture->nodes.push_back(std::move(node));
}

void Machine::finish(CUstream_st* stream) {
  refuse_in_capture(streams[stream]);
  refuse_in_own_capture();
  scheduler.wait_for(*scheduler.mark(stream->queue));
}

void Machine::refuse_in_capture(CUstream_st& stream) {
  if (stream.capture) stream.capture->is_spoilt = true;
  require(!stream.capture, kCaptureUnsupported, "the stream is being captured");
}

void Machine::refuse_in_own_capture() const {
  for (const auto& [handle, stream] : streams.live) {
    const auto& capture = stream->capture;
    if (capture && !capture->is_relaxed && capture->thread == std::this_thread::get_id()) refuse_in_capture(*stream);
  }
}

void with_machine(const std::function<void(Machine&)>& body) {
  require(process().id == getpid(), Status::kNotInitialized, "CUDA cannot be used in the child of a fork");
  const std::lock_guard lock(process().mutex);
  require(process().machine.has_value(), Status::kNotInitialized, "cuInit has not been called");
  require_no_fault(*process().machine);
  body(*process().machine);
  require_no_fault(*process().machine);
}

Status call(const char* function, const std::function<void(Machine&)>& body) {
  try {
    with_machine([&](Machine& machine) {
      count_call(machine.settings, without_version(function));
      body(machine);
    });
    return Status::kSuccess;
  } catch (const Refusal& refusal) {
    return refuse(function, refusal);
  } catch (const std::exception& error) {
    return refuse(function, {Status::kInvalidValue, error.what()});
  }
}

Status cuInit(unsigned flags) {
  if (process().id == getpid()) {
    const std::lock_guard lock(process().mutex);
    if (!process().machine) process().machine.emplace(process().mutex, settings_from_environment());
  }
  return call(__func__, [&](Machine& machine) {
    require(flags == 0, Status::kInvalidValue, "the flags must be 0");
    require(machine.settings.count > 0, Status::kNoDevice, "no CUDA-capable device is detected");
  });
}

Status cuDriverGetVersion(int* version) {
  *version = static_cast<int>(settings_from_environment().version);
  return Status::kSuccess;
}

Status cuGetErrorName(Status status, const char** name) {
  static const auto* const names =
      new std::map<Status, const char*>{{Status::kSuccess, "CUDA_SUCCESS"},
                                        {Status::kInvalidValue, "CUDA_ERROR_INVALID_VALUE"},
                                        {Status::kOutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY"},
                                        {Status::kNotInitialized, "CUDA_ERROR_NOT_INITIALIZED"},
                                        {Status::kNoDevice, "CUDA_ERROR_NO_DEVICE"},
                                        {Status::kInvalidPtx, "CUDA_ERROR_INVALID_PTX"},
                                        {Status::kNotFound, "CUDA_ERROR_NOT_FOUND"},
                                        {Status::kNotReady, "CUDA_ERROR_NOT_READY"},
                                        {Status::kIllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS"},
                                        {Status::kLaunchFailed, "CUDA_ERROR_LAUNCH_FAILED"},
                                        {kInvalidContext, "CUDA_ERROR_INVALID_CONTEXT"},
                                        {kInvalidHandle, "CUDA_ERROR_INVALID_HANDLE"},
                                        {kCaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"}};
  *name = names->contains(status) ? names->at(status) : "CUDA_ERROR_UNKNOWN";
  return Status::kSuccess;
}

Status cuGetErrorString(Status status, const char** text) {
  *text = status == last_status ? last_reason : "unknown error";
  return Status::kSuccess;
}

extern "C" STRETTO_TEST_GPU_EXPORT int64_t stretto_test_gpu_calls(const char* function) {
  const std::lock_guard lock(process().mutex);
  return process().calls[std::string(without_version(function))];
}

extern "C" STRETTO_TEST_GPU_EXPORT const char* stretto_test_gpu_take_fault() {
  thread_local std::string fault;
  const std::lock_guard lock(process().mutex);
  fault = process().machine ? process().machine->scheduler.take_fault() : "";
  return fault.c_str();
}

}  // namespace stretto::test_gpu
