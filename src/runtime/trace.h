// Records which programs and steps ran, when, and on which thread.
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

  std::vector<Subject> subjects;
  std::vector<Thread> threads;
};

void start_tracing();
// What has been recorded since the start. Only the first million steps are kept.
Trace stop_tracing();

// Null unless tracing. The program's own span is the observer's lifetime.
std::unique_ptr<StepObserver> trace_run(const Module& module);

}  // namespace stretto
