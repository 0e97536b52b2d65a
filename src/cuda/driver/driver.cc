#include "cuda/driver/driver.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "base/error.h"
#include "runtime/process_generation.h"

namespace stretto::cuda {
namespace {

using api::Status;

constexpr int kOldestVersion = 12000;
constexpr auto kLongestWaitAtExit = std::chrono::seconds(2);

// After one of these, the driver refuses all further work.
constexpr Status kStickyFailures[] = {Status::kEccUncorrectable,    Status::kIllegalAddress,
                                      Status::kLaunchTimeout,       Status::kAssert,
                                      Status::kHardwareStackError,  Status::kIllegalInstruction,
                                      Status::kMisalignedAddress,   Status::kInvalidAddressSpace,
                                      Status::kInvalidPc,           Status::kLaunchFailed,
                                      Status::kNvlinkUncorrectable, Status::kContained,
                                      Status::kMpsClientTerminated};

std::atomic<uint32_t> generation_at_start = 0;
std::atomic<bool> is_exiting = false;
std::atomic<int> threads_inside = 0;

// Exit handlers run in reverse order, so this comes before the driver's own.
void wait_for_threads_inside() {
  if (is_in_forked_child()) return;
  is_exiting = true;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitAtExit;
  while (threads_inside > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

std::string describe(const api::Driver& functions, Status status) {
  const char *name = nullptr, *text = nullptr;
  functions.cuGetErrorName(status, &name);
  functions.cuGetErrorString(status, &text);
  if (name == nullptr || text == nullptr) return fmt::format("CUDA error {}", static_cast<unsigned>(status));
  return fmt::format("{}: {}", name, text);
}

// An old driver lacks some of the table, so its version is asked for first.
void check_version(const SharedLibrary& library, const char* release) {
  int version = 0;
  if (library.function<Status(int*)>("cuDriverGetVersion", release)(&version) == Status::kStubLibrary) {
    refuse_cuda("the libcuda.so.1 on the library path is the toolkit's stub, not NVIDIA's driver");
  }
  if (version < kOldestVersion) {
    refuse_cuda(
        fmt::format("NVIDIA's driver is for CUDA {}, and it needs {} or newer", version_text(version), release));
  }
}

api::Driver load() {
  using namespace api;  // for the types in the table
  const SharedLibrary library = open_nvidia_library({"libcuda.so.1"});
  if (!library) refuse_cuda(fmt::format("NVIDIA's driver is not installed ({})", library.failure()));
  const char* release = "the driver of CUDA 12.0";
  check_version(library, release);
  const api::Driver functions = {STRETTO_DRIVER_FUNCTIONS(STRETTO_TABLE_VALUE)};
  const Status status = functions.cuInit(0);
  if (status == Status::kNoDevice) refuse_cuda("NVIDIA's driver finds no GPU, or CUDA_VISIBLE_DEVICES hides them all");
  if (status != Status::kSuccess)
    refuse_cuda(fmt::format("NVIDIA's driver does not start ({})", describe(functions, status)));
  generation_at_start = process_generation();
  std::atexit(wait_for_threads_inside);
  return functions;
}

}  // namespace

const api::Driver& driver() {
  static const api::Driver functions = load();
  return functions;
}

int driver_version() {
  int version = 0;
  STRETTO_CALL_DRIVER(cuDriverGetVersion, &version);
  return version;
}

void refuse_cuda(const std::string& reason) {
  fail(ErrorCode::kFailedPrecondition, "Stretto cannot use CUDA, because {}", reason);
}

void check_status(Status status, const char* function) {
  if (status == Status::kSuccess) return;
  const std::string complaint = describe(driver(), status);
  if (std::ranges::count(kStickyFailures, status) > 0) {
    fail(ErrorCode::kInternal,
         "work on the GPU has failed, and CUDA takes no more until the process restarts ({}, from {})", complaint,
         function);
  }
  fail(status == Status::kOutOfMemory ? ErrorCode::kResourceExhausted : ErrorCode::kInternal, "{} failed with {}",
       function, complaint);
}

void enter_driver() {
  refuse_in_forked_child();
  ++threads_inside;
  if (!is_exiting) return;
  leave_driver();
  fail(ErrorCode::kCancelled, "the process is exiting");
}

void leave_driver() noexcept { --threads_inside; }

bool is_in_forked_child() { return generation_at_start != 0 && generation_at_start != process_generation(); }

void refuse_in_forked_child() {
  if (is_in_forked_child()) {
    refuse_cuda("this process was forked from one that had started it: use multiprocessing's 'spawn' method");
  }
}

}  // namespace stretto::cuda
