#include "pjrt/api_table.h"

namespace stretto::pjrt {

struct EventHandle {
  std::shared_ptr<Event> event;
};

namespace {

// Stands for all that have succeeded, so that they cost no allocation.
EventHandle succeeded;

struct FailureFunctions {
  size_t struct_size = sizeof(FailureFunctions);
  size_t instance_size = sizeof(Failure);
  void* extensions = nullptr;
  void (*destroy)(Failure*) = [](Failure* failure) { delete failure; };
  void (*message)(const Failure*, const char**, size_t*) = [](const Failure* failure, const char** text, size_t* size) {
    *text = failure->error.what();
    *size = std::string_view(*text).size();
  };
  ErrorCode (*code)(const Failure*) = [](const Failure* failure) { return failure->error.code(); };
  void (*for_each_payload)(const Failure*, void*, void*) = [](const Failure*, void*, void*) {};
};

constexpr FailureFunctions kFailureFunctions;

struct EventArgs : Header {
  EventHandle* handle;
};

void await(EventArgs& args) {
  if (args.handle->event == nullptr) return;
  if (const Outcome& failure = args.handle->event->wait()) throw Error(*failure);
}

struct OnReadyArgs : EventArgs {
  void (*callback)(Failure* failure, void* user);
  void* user;
};

void on_ready(OnReadyArgs& args) {
  // The callback may free the handle.
  const std::shared_ptr<Event> event = args.handle->event;
  if (event == nullptr) return args.callback(nullptr, args.user);
  event->on_ready(
      [callback = args.callback, user = args.user](const Outcome& outcome) { callback(failure_of(outcome), user); });
}

}  // namespace

Failure::Failure(Error cause) : functions(&kFailureFunctions), error(std::move(cause)) {}

EventHandle* handle_of(std::shared_ptr<Event> event) {
  return event == nullptr ? &succeeded : new EventHandle{std::move(event)};
}

void add_errors_and_events(ApiTable& api) {
  api[Slot::Error_Destroy] = destroyer<Failure>();
  api[Slot::Error_Message] = entry_on([](Failure& failure) { return text_of(failure.error.what()); });
  api[Slot::Error_GetCode] = entry_on([](Failure& failure) { return failure.error.code(); });
  api[Slot::Error_ForEachPayload] = entry_on([](Failure&) {});

  api[Slot::Event_Destroy] = entry_on([](EventHandle& handle) {
    if (handle.event != nullptr) delete &handle;
  });
  api[Slot::Event_IsReady] = entry_on([](EventHandle& handle) { return !handle.event || handle.event->is_ready(); });
  api[Slot::Event_Error] = entry<await>;
  api[Slot::Event_Await] = entry<await>;
  api[Slot::Event_OnReady] = entry<on_ready>;
}

}  // namespace stretto::pjrt
