#include "runtime/ffi_services.h"

#include <cfenv>
#include <cstdlib>
#include <map>
#include <mutex>

#include "base/integers.h"
#include "runtime/process_generation.h"
#include "runtime/work_queue.h"

namespace stretto::ffi {

// Held by both the caller and the handler, since either may be the last to touch it.
struct Future {
  std::shared_ptr<Event> event = std::make_shared<Event>();
};

namespace {

using Deleter = void (*)(void*);

struct Registry {
  std::mutex mutex;
  std::map<int64_t, Deleter> deleters;
};

struct Pools {
  std::mutex mutex;
  std::map<int, WorkQueue> by_size;
};

// Never destroyed, since handlers may be running while the process exits.
Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

template <typename T>
struct Of : Header {
  T value;
};

// Most services take the context and one more field.
template <typename T>
struct InContext : Header {
  Context* context;
  T value;
};

struct ErrorFields {
  const char* message;
  ErrorCode code;
};

Error* create_error(Of<ErrorFields>* args) { return new Error(args->value.code, args->value.message); }
void destroy_error(Of<Error*>* args) { delete args->value; }

struct ErrorDetailsArgs : Header {
  Error* error;
  ErrorFields fields;
};

void error_details(ErrorDetailsArgs* args) {
  args->fields.message = args->error->what();
  // Older handlers have no room for the code.
  if (args->struct_size > sizeof(ErrorDetailsArgs) - sizeof(void*)) args->fields.code = args->error->code();
}

Error* no_registration(void* /*args*/) {
  return new Error(ErrorCode::kUnimplemented, "register handlers and types through jax.ffi");
}
Error* no_stream(void* /*args*/) { return new Error(ErrorCode::kUnimplemented, "a CPU has no stream"); }
Error* no_user_data(void* /*args*/) { return new Error(ErrorCode::kNotFound, "JAX passes no user data to plugins"); }

struct StateFields {
  Stage stage;
  const int64_t* type_id;
  void* state;
};

// Earlier versions of the interface have these arguments without the stage.
Error* refuse_older_layout(const InContext<StateFields>& args) {
  if (args.struct_size >= sizeof args && static_cast<unsigned>(args.value.stage) < kStageCount) return nullptr;
  return new Error(ErrorCode::kInvalidArgument, "the handler was built with an older XLA FFI, whose state differs");
}

Error* set_state(InContext<StateFields>* args) {
  if (Error* refusal = refuse_older_layout(*args)) return refusal;
  const auto [stage, type_id, object] = args->value;
  State& state = args->context->states[static_cast<int>(stage)];
  if (state.object != nullptr) return new Error(ErrorCode::kFailedPrecondition, "the handler's state is already set");
  std::lock_guard lock(registry().mutex);
  const auto found = registry().deleters.find(*type_id);
  state = {{object, found != registry().deleters.end() ? found->second : [](void*) {}}, *type_id};
  return nullptr;
}

Error* get_state(InContext<StateFields>* args) {
  if (Error* refusal = refuse_older_layout(*args)) return refusal;
  const State& state = args->context->states[static_cast<int>(args->value.stage)];
  if (state.object == nullptr) return new Error(ErrorCode::kNotFound, "the handler's state was never set");
  if (state.type_id != *args->value.type_id)
    return new Error(ErrorCode::kInvalidArgument, "the handler's state was set with another type");
  args->value.state = state.object.get();
  return nullptr;
}

struct AllocateFields {
  int64_t size, alignment;
  void* data;
};

Error* allocate(InContext<AllocateFields>* args) {
  const int64_t alignment = std::max<int64_t>(args->value.alignment, 64);
  args->value.data = std::aligned_alloc(alignment, round_up(args->value.size + 1, alignment));
  return args->value.data != nullptr ? nullptr : new Error(ErrorCode::kResourceExhausted, "Out of scratch memory");
}

struct FreeFields {
  size_t size;
  void* data;
};

Error* deallocate(InContext<FreeFields>* args) {
  std::free(args->value.data);
  return nullptr;
}

struct Task {
  void (*run)(void* data);
  void* data;
};

// Handlers block until their tasks are done, so these cannot go to the kernels' pool, which is fork-join.
Error* schedule(InContext<Task>* args) {
  std::fenv_t mode;
  std::fegetenv(&mode);
  const int threads = args->context->threads;
  try {
    auto& pools = of_this_process<Pools>();
    std::lock_guard lock(pools.mutex);
    WorkQueue& pool = pools.by_size.try_emplace(threads, "stretto-foreign", threads, SIZE_MAX).first->second;
    pool.push([mode, task = args->value] {
      std::fesetenv(&mode);
      task.run(task.data);
    });
    return nullptr;
  } catch (const std::exception&) {
    return new Error(current_error());
  }
}

Error* count_threads(InContext<int64_t*>* args) {
  *args->value = args->context->threads;
  return nullptr;
}

Error* create_future(Of<Future*>* args) {
  args->value = new Future;
  return nullptr;
}

// An error may have the code of success.
Outcome take(Error* error) {
  const std::unique_ptr<Error> owner(error);
  return error != nullptr && error->code() != ErrorCode() ? Outcome(*error) : Outcome();
}

Error* finish(const Future& future, Outcome outcome) {
  std::shared_ptr(future.event)->finish(std::move(outcome));
  return nullptr;
}

struct FailureFields {
  Future* future;
  Error* error;
};

Error* set_available(Of<Future*>* args) { return finish(*args->value, {}); }
Error* set_failed(Of<FailureFields>* args) { return finish(*args->value.future, take(args->value.error)); }

Error* run_id(InContext<int64_t>* args) {
  args->value = args->context->caller.run;
  return nullptr;
}

Error* device_ordinal(InContext<int32_t>* args) {
  args->value = args->context->caller.device;
  return nullptr;
}

template <typename Function>
void* slot(Function* function) {
  return reinterpret_cast<void*>(function);
}

struct Api {
  Header header = {sizeof(Api)};
  Header version_header = {sizeof(Header) + 2 * sizeof(int)};
  int major = 0, minor = 3;
  const void* internal = nullptr;
  // The last two are from version 0.5: extensions of the context, and options of the run.
  std::array<void*, 20> services = {
      slot(create_error),    slot(error_details), slot(destroy_error),  slot(no_registration), slot(no_stream),
      slot(no_registration), slot(no_user_data),  slot(set_state),      slot(get_state),       slot(allocate),
      slot(deallocate),      slot(schedule),      slot(count_threads),  slot(create_future),   slot(set_available),
      slot(set_failed),      slot(run_id),        slot(device_ordinal), slot(no_user_data),    slot(no_user_data)};
};

}  // namespace

Outcome invoke(Handler handler, CallFrame frame, Context& context) {
  static const Api api;
  frame.api = &api;
  frame.context = &context;
  Outcome outcome;
  try {
    outcome = take(handler(&frame));
  } catch (const std::exception& error) {
    return Error(ErrorCode::kUnknown, fmt::format("the handler threw an exception: {}", error.what()));
  }
  if (outcome || frame.future == nullptr) return outcome;
  return std::unique_ptr<Future>(frame.future)->event->wait();
}

void register_state_type(int64_t type_id, void (*deleter)(void*)) {
  std::lock_guard lock(registry().mutex);
  registry().deleters[type_id] = deleter;
}

}  // namespace stretto::ffi
