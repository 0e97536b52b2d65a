// The test driver's state, and the checks that its functions share. It is stricter than CUDA where Stretto has no need
// of the freedom: the default stream and events in a capture are refused, and a stream's context must be current.
#pragma once

#include <map>
#include <optional>
#include <thread>

#include "base/error.h"
#include "cuda/driver/api.h"
#include "cuda/test_gpu/driver/scheduler.h"

// A definition that differs from the product's table does not compile.
#define STRETTO_EXPORTED(symbol, ...) STRETTO_TEST_GPU_EXPORT std::type_identity_t<__VA_ARGS__> symbol;

namespace stretto::test_gpu {

using namespace cuda::api;

extern "C" {
STRETTO_DRIVER_FUNCTIONS(STRETTO_EXPORTED)
}

// Those that the product has no name for.
constexpr Status kInvalidDevice{101}, kInvalidContext{201}, kPeerAccessUnsupported{217}, kInvalidHandle{400},
    kIllegalState{401}, kAlreadyRegistered{712}, kNotRegistered{713}, kCaptureUnsupported{900},
    kCaptureInvalidated{901}, kCaptureWrongThread{908};

struct Refusal : std::runtime_error {
  Refusal(Status status, const std::string& reason) : std::runtime_error(reason), status(status) {}
  Status status;
};

inline void require(bool condition, Status status, const char* reason) {
  if (!condition) throw Refusal(status, reason);
}

struct Node {
  std::string name;
  Work work;
  std::string kind;             // which an update of its graph cannot change
  CUevent_st* event = nullptr;  // that it records, in place of any work
};

struct LoadedCode {
  explicit LoadedCode(const char* text) : module(text) {}
  ptx::Module module;
  bool is_unloaded = false;
};

}  // namespace stretto::test_gpu

struct CUctx_st {
  int gpu = 0;
  bool is_retained = false;
  std::vector<int> peers;
};

struct CUstream_st {
  struct Capture {
    std::thread::id thread;
    bool is_relaxed = false, is_spoilt = false;
    std::vector<stretto::test_gpu::Node> nodes;
  };
  int gpu = 0;
  size_t queue = 0;
  std::optional<Capture> capture;
};

struct CUevent_st {
  int gpu = 0;
  bool is_timed = false;
  std::shared_ptr<const stretto::test_gpu::Moment> moment;
};

struct CUmod_st {
  int gpu = 0;
  std::shared_ptr<stretto::test_gpu::LoadedCode> code;
  std::map<std::string, CUfunc_st*> functions;
};

struct CUfunc_st {
  int gpu = 0;
  std::shared_ptr<stretto::test_gpu::LoadedCode> code;
  std::string name;
  int64_t most_dynamic_shared_bytes = 0;
};

struct CUgraph_st {
  int gpu = 0;
  std::vector<stretto::test_gpu::Node> nodes;
};

struct CUgraphExec_st : CUgraph_st {
  std::shared_ptr<const stretto::test_gpu::Moment> last_launch;
};

namespace stretto::test_gpu {

template <typename Object>
class Handles {
 public:
  Object* add(Object object) {
    auto owned = std::make_unique<Object>(std::move(object));
    Object* handle = owned.get();
    return (live[handle] = std::move(owned)).get();
  }
  Object& operator[](Object* handle) const {
    require(live.contains(handle), kInvalidHandle, "the handle is null, or has been destroyed");
    return *handle;
  }
  void remove(Object* handle) { live.erase(&(*this)[handle]); }

  std::map<Object*, std::unique_ptr<Object>> live;
};

struct Machine {
  Machine(std::mutex& mutex, Settings chosen);

  // Of the current context.
  int gpu() const;
  CUctx_st& context(CUctx_st* handle);
  void require_device(int device) const;
  // The most that a block may ask for.
  int64_t shared_bytes() const;

  // It belongs to the current context.
  CUstream_st& own_stream(CUstream_st* handle) const;
  void submit(CUstream_st* handle, Node node);
  void finish(CUstream_st* stream);
  // Each spoils the capture that it refuses.
  static void refuse_in_capture(CUstream_st& stream);
  void refuse_in_own_capture() const;

  const Settings settings;
  Memory memory;
  Scheduler scheduler;
  uint64_t launches = 0;
  std::vector<CUctx_st> contexts;
  Handles<CUstream_st> streams;
  Handles<CUevent_st> events;
  Handles<CUmod_st> modules;
  Handles<CUfunc_st> functions;
  Handles<CUgraph_st> graphs;
  Handles<CUgraphExec_st> executables;
};

struct ContextStack {
  std::array<CUctx_st*, 32> contexts = {};
  size_t depth = 0;
};
inline thread_local ContextStack context_stack;

// Runs `body` under the driver's lock. Throws what it throws, or the fault that has ended all work.
void with_machine(const std::function<void(Machine&)>& body);
// The same as a function of the driver, which is counted, and may be made to fail.
Status call(const char* function, const std::function<void(Machine&)>& body);

}  // namespace stretto::test_gpu
