// Handlers as a user would write them, for test_ffi.py.
#include <atomic>
#include <stdexcept>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

namespace {

using Input = ffi::Buffer<ffi::F32>;
using Output = ffi::ResultBuffer<ffi::F32>;

// Gives scale * x + sum(offsets) in the order of memory, plus the first dimension times the length of `label`.
ffi::Error affine(Input x, Output y, float scale, ffi::Span<const int32_t> offsets, std::string_view label) {
  if (scale < 0) return ffi::Error::InvalidArgument("the scale is negative");
  auto shift = static_cast<float>(x.dimensions()[0] * label.size());
  for (int32_t offset : offsets) shift += static_cast<float>(offset);
  for (size_t i = 0; i < x.element_count(); ++i) y->typed_data()[i] = scale * x.typed_data()[i] + shift;
  return ffi::Error::Success();
}

// Relies on its result being its argument's memory.
ffi::Error increment(Input x, Output /*y*/) {
  for (size_t i = 0; i < x.element_count(); ++i) ++x.typed_data()[i];
  return ffi::Error::Success();
}

std::atomic<int> live_counters = 0;

struct Counter {
  static inline ffi::TypeId id = {};
  Counter() { ++live_counters; }
  ~Counter() { --live_counters; }
  float calls = 0;
};

ffi::ErrorOr<std::unique_ptr<Counter>> make_counter() { return std::make_unique<Counter>(); }

ffi::Future count_later(ffi::ThreadPool pool, Counter* counter, Output y) {
  ffi::Promise promise;
  ffi::Future future(promise);
  pool.Schedule([promise, counter, data = y->typed_data()]() mutable {
    *data = ++counter->calls;
    promise.SetAvailable();
  });
  return future;
}

struct Other {
  static inline ffi::TypeId id = {INT64_MAX};
};

ffi::Error read_other(Other* /*other*/, Output /*y*/) { return ffi::Error::Success(); }

ffi::Error locate(ffi::RunId run, int32_t device, ffi::AnyBuffer /*x*/, ffi::ResultBuffer<ffi::S32> y) {
  y->typed_data()[0] = static_cast<int32_t>(run.run_id);
  y->typed_data()[1] = device;
  return ffi::Error::Success();
}

ffi::Error throw_exception(Output /*y*/) { throw std::out_of_range("far out"); }

}  // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(Affine, affine,
                              ffi::Ffi::Bind()
                                  .Arg<Input>()
                                  .Ret<Input>()
                                  .Attr<float>("scale")
                                  .Attr<ffi::Span<const int32_t>>("offsets")
                                  .Attr<std::string_view>("label"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(Increment, increment, ffi::Ffi::Bind().Arg<Input>().Ret<Input>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(MakeCounter, make_counter, ffi::Ffi::BindInstantiate());
XLA_FFI_DEFINE_HANDLER_SYMBOL(CountLater, count_later,
                              ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Ctx<ffi::State<Counter>>().Ret<Input>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(ReadOther, read_other, ffi::Ffi::Bind().Ctx<ffi::State<Other>>().Ret<Input>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(Throw, throw_exception, ffi::Ffi::Bind().Ret<Input>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    Locate, locate,
    ffi::Ffi::Bind().Ctx<ffi::RunId>().Ctx<ffi::DeviceOrdinal>().Arg<ffi::AnyBuffer>().Ret<ffi::Buffer<ffi::S32>>());

// As C would write them.
extern "C" XLA_FFI_Error* SucceedByError(XLA_FFI_CallFrame* frame) {
  XLA_FFI_Error_Create_Args args = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, nullptr, "", XLA_FFI_Error_Code_OK};
  *static_cast<float*>(static_cast<XLA_FFI_Buffer*>(frame->rets.rets[0])->data) = 5;
  return frame->api->XLA_FFI_Error_Create(&args);
}
extern "C" XLA_FFI_Error* SetStateAgain(XLA_FFI_CallFrame* frame) {
  XLA_FFI_State_Set_Args args = {XLA_FFI_State_Set_Args_STRUCT_SIZE, nullptr,    frame->ctx,
                                 XLA_FFI_ExecutionStage_INSTANTIATE, &Other::id, &args};
  return frame->api->XLA_FFI_State_Set(&args);
}
extern "C" XLA_FFI_Error* GetStateWithoutStage(XLA_FFI_CallFrame* frame) {
  XLA_FFI_State_Get_Args args = {XLA_FFI_State_Get_Args_STRUCT_SIZE - sizeof(void*), nullptr, frame->ctx};
  return frame->api->XLA_FFI_State_Get(&args);
}

extern "C" int LiveCounters() { return live_counters; }
extern "C" const void* CounterId() { return &Counter::id; }
extern "C" const void* CounterInfo() {
  static const auto info = ffi::MakeTypeInfo<Counter>();
  return &info;
}
