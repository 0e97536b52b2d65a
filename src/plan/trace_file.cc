#include "plan/trace_file.h"

#include <cmath>
#include <map>

#include <nlohmann/json.hpp>

namespace stretto::plan {
namespace {

using Json = nlohmann::json;

// Whole nanoseconds, so that a slice ends exactly where the next begins.
double nanoseconds(double seconds) { return std::round(seconds * 1e9); }

class TraceWriter {
 public:
  explicit TraceWriter(const Plan& plan) : plan_(plan) {}

  void add(int process, std::string_view title, const Step& step) {
    process_ = process;
    tracks_.clear();
    write({{"ph", "M"}, {"name", "process_name"}, {"args", {{"name", title}}}});
    std::vector<Event> events = step.timeline;
    std::ranges::sort(events, {}, [](const Event& event) { return std::pair(event.start, event.depth); });
    for (const Event& event : events) add_slice(event);
    for (const MemorySample& sample : step.memory) {
      write({{"ph", "C"},
             {"name", "Memory"},
             {"ts", nanoseconds(sample.seconds) / 1e3},
             {"args", {{"bytes", sample.bytes}}}});
    }
  }

  std::string finish() const { return "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[" + text_ + "\n]}\n"; }

 private:
  struct Track {
    int id = 0;
    double busy_until = 0;
  };

  void write(Json event) {
    event["pid"] = process_;
    text_ += (text_.empty() ? "\n" : ",\n") + event.dump(-1, ' ', false, Json::error_handler_t::replace);
  }

  // Slices on one track must not overlap, so a name has as many tracks as it needs.
  int free_track(const std::string& name, double start, double end) {
    std::vector<Track>& tracks = tracks_[name];
    auto track = std::ranges::find_if(tracks, [&](const Track& it) { return it.busy_until <= start; });
    if (track == tracks.end()) {
      track = tracks.insert(track, {++track_count_});
      write({{"ph", "M"}, {"name", "thread_name"}, {"tid", track->id}, {"args", {{"name", name}}}});
    }
    track->busy_until = end;
    return track->id;
  }

  void add_slice(const Event& event) {
    const Operation& operation = plan_.operations[event.operation];
    std::string track = "Device", name = operation.name;
    if (event.kind == Span::Kind::kTransfer) track = operation.link == Link::kInHost ? "In-host" : "Cross-host";
    if (event.kind == Span::Kind::kControl) track = "Loops";
    if (event.kind == Span::Kind::kWait) name = "waiting for " + name;
    if (event.kind == Span::Kind::kElided) name = "further trips of " + name;
    Json arguments = {{"opcode", operation.opcode}, {"source", operation.source_name()}, {"critical", event.critical}};
    if (operation.is_collective) arguments["bytes"] = operation.transfer_bytes;
    const double start = nanoseconds(event.start), end = nanoseconds(event.end);
    write({{"ph", "X"},
           {"name", name},
           {"tid", free_track(track, start, end)},
           {"ts", start / 1e3},
           {"dur", (end - start) / 1e3},
           {"args", std::move(arguments)}});
  }

  const Plan& plan_;
  std::string text_;
  int process_ = 0;
  int track_count_ = 100;  // apart from the processes' numbers
  std::map<std::string, std::vector<Track>> tracks_;
};

}  // namespace

std::string to_trace(const Plan& plan) {
  TraceWriter writer(plan);
  writer.add(1, "After scheduling (predicted)", plan.scheduled);
  writer.add(2, "Before scheduling (predicted)", plan.unscheduled);
  return writer.finish();
}

}  // namespace stretto::plan
