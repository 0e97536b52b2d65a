// Records which programs and steps ran, when, and on which thread, and other events on tracks of their own.
#pragma once

#include "runtime/executable.h"

namespace stretto {

struct Trace {
  // What ran: a step, or a whole program.
  struct Subject {
    std::string name, module;
    Origin origin;
    bool is_module = false;
  };
  struct Span {
    int subject;
    int64_t run, start_ns, end_ns;  // times are of std::chrono::system_clock
  };
  struct Thread {
    int64_t id;
    std::string name;
    std::vector<Span> spans;
  };
  struct Argument {
    std::string name;
    std::variant<int64_t, std::string> value;
  };
  struct Event {
    std::string name;
    int64_t start_ns, end_ns;
    std::vector<Argument> arguments;
  };
  struct Track {
    std::string name;
    std::vector<Event> events;
  };

  std::vector<Subject> subjects;
  std::vector<Thread> threads;
  std::vector<Track> tracks;
};

inline constexpr std::string_view kTransportTrack = "Communication Transport";

void start_tracing();
// What has been recorded since the start. Only the first million steps and events are kept.
Trace stop_tracing();

// Cheap: ask before reading the clock or building an event.
bool is_tracing();
int64_t trace_clock_ns();
// From any thread. It does nothing unless tracing.
void trace_event(std::string_view track, Trace::Event event);

// Null unless tracing. The program's own span is the observer's lifetime.
std::unique_ptr<StepObserver> trace_run(const Module& module);

}  // namespace stretto
