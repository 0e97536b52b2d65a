// PJRT's extension for profilers. A trace goes to JAX as an XSpace with a plane for each GPU, and one that JAX merges
// with its own record of the host's threads.
#include <map>
#include <set>

#include <protozero/pbf_writer.hpp>

#include "pjrt/api_table.h"
#include "runtime/gpu_lines.h"
#include "runtime/trace.h"
#include "runtime/xspace_fields.h"

namespace stretto::pjrt {
namespace {

using protozero::pbf_writer;
using namespace xspace;

constexpr int kHost = -1;

int plane_of(const std::string& line_name) { return GpuLine::named(line_name).value_or(GpuLine{kHost}).gpu; }

class PlaneWriter {
 public:
  explicit PlaneWriter(pbf_writer& plane) : plane_(plane) {}

  void write(const Trace& trace, int gpu) {
    if (gpu != kHost) plane_.add_int64(kId, gpu);
    plane_.add_string(kName, gpu == kHost ? "/host:CPU" : fmt::format("/device:GPU:{}", gpu));
    const int64_t run_key = add_text("run_id");
    const int64_t keys[] = {add_text("hlo_module"), add_text("hlo_op"), add_text("tf_op"), add_text("source")};
    std::vector<Stats> stats;
    for (const Trace::Subject& subject : trace.subjects) {
      const Origin& origin = subject.origin;
      const std::string values[] = {subject.module, subject.is_module ? "" : subject.name, origin.op_name,
                                    origin.file.empty() ? "" : fmt::format("{}:{}", origin.file, origin.line)};
      stats.emplace_back();
      for (size_t i = 0; i < std::size(keys); ++i) {
        if (!values[i].empty()) stats.back().emplace_back(keys[i], add_text(values[i]));
      }
      add_metadata(kPlaneEventMetadata, std::ssize(stats), origin.op_name.empty() ? subject.name : origin.op_name);
    }
    for (const Trace::Thread& thread : trace.threads) {
      if (plane_of(thread.name) == gpu) add_line(thread, stats, run_key);
    }
    events_ = std::ssize(stats);
    for (const Trace::Track& track : trace.tracks) {
      if (plane_of(track.name) == gpu) add_track(track);
    }
  }

 private:
  // Keys and values, both as ids of texts.
  using Stats = std::vector<std::pair<int64_t, int64_t>>;

  void add_metadata(int field, int64_t id, const std::string& name) {
    pbf_writer entry(plane_, field);
    entry.add_int64(kMapKey, id);
    pbf_writer value(entry, kMapValue);
    value.add_int64(kId, id);
    value.add_string(kName, name);
  }

  int64_t add_text(const std::string& text) {
    const auto [entry, is_new] = text_ids_.try_emplace(text, std::ssize(text_ids_) + 1);
    if (is_new) add_metadata(kPlaneStatMetadata, entry->second, text);
    return entry->second;
  }

  int64_t add_event_name(const std::string& name) {
    const auto [entry, is_new] = event_ids_.try_emplace(name, events_ + 1);
    if (is_new) add_metadata(kPlaneEventMetadata, ++events_, name);
    return entry->second;
  }

  static void add_stat(pbf_writer& event, int64_t key, int field, int64_t value) {
    pbf_writer stat(event, kEventStat);
    stat.add_int64(kId, key);
    stat.add_int64(field, value);
  }

  static void add_name(pbf_writer& line, const std::string& name) {
    line.add_string(kName, name);
    if (const std::optional<GpuLine> own = GpuLine::named(name))
      line.add_string(kLineDisplayName, std::string(own->name));
  }

  void add_line(const Trace::Thread& thread, const std::vector<Stats>& stats, int64_t run_key) {
    int64_t start_ns = INT64_MAX;
    for (const Trace::Span& span : thread.spans) start_ns = std::min(start_ns, span.start_ns);
    pbf_writer line(plane_, kPlaneLine);
    line.add_int64(kId, thread.id != 0 ? thread.id : next_track_id_++);
    add_name(line, thread.name);
    line.add_int64(kLineStartNs, start_ns);
    for (const Trace::Span& span : thread.spans) {
      pbf_writer event(line, kLineEvent);
      event.add_int64(kId, span.subject + 1);
      event.add_int64(kEventOffsetPs, (span.start_ns - start_ns) * 1000);
      event.add_int64(kEventDurationPs, (span.end_ns - span.start_ns) * 1000);
      add_stat(event, run_key, kStatInteger, span.run);
      for (auto [key, value] : stats[span.subject]) add_stat(event, key, kStatReference, value);
    }
  }

  void add_track(const Trace::Track& track) {
    // The plane takes nothing while a line is open, so the line is written apart.
    std::string bytes;
    pbf_writer line(bytes);
    const int64_t start_ns = std::ranges::min_element(track.events, {}, &Trace::Event::start_ns)->start_ns;
    line.add_int64(kId, next_track_id_++);
    add_name(line, track.name);
    line.add_int64(kLineStartNs, start_ns);
    for (const Trace::Event& source : track.events) {
      pbf_writer event(line, kLineEvent);
      event.add_int64(kId, add_event_name(source.name));
      event.add_int64(kEventOffsetPs, (source.start_ns - start_ns) * 1000);
      event.add_int64(kEventDurationPs, (source.end_ns - source.start_ns) * 1000);
      for (const auto& [name, value] : source.arguments) {
        if (const auto* number = std::get_if<int64_t>(&value)) {
          add_stat(event, add_text(name), kStatInteger, *number);
        } else {
          add_stat(event, add_text(name), kStatReference, add_text(std::get<std::string>(value)));
        }
      }
    }
    plane_.add_message(kPlaneLine, bytes);
  }

  pbf_writer& plane_;
  std::map<std::string, int64_t> text_ids_, event_ids_;
  int64_t events_ = 0;
  int64_t next_track_id_ = 1 << 23;  // above every thread's
};

struct Profiler {
  std::string space;
};

// These have no field for extensions.
struct CreateArgs {
  size_t struct_size;
  Text options;
  Profiler* profiler;
};

struct ProfilerArgs {
  size_t struct_size;
  Profiler* profiler;
};

struct CollectArgs : ProfilerArgs {
  Text space;
};

void create(CreateArgs& args) { args.profiler = new Profiler; }
void destroy(ProfilerArgs& args) { delete args.profiler; }
void start(ProfilerArgs& /*args*/) { start_tracing(); }
void collect(CollectArgs& args) { args.space = text_of(args.profiler->space); }

void stop(ProfilerArgs& args) {
  const Trace trace = stop_tracing();
  std::set<int> planes;
  for (const Trace::Thread& thread : trace.threads) planes.insert(plane_of(thread.name));
  for (const Trace::Track& track : trace.tracks) planes.insert(plane_of(track.name));
  pbf_writer space(args.profiler->space);
  for (int gpu : planes) {
    pbf_writer plane(space, kSpacePlane);
    PlaneWriter(plane).write(trace, gpu);
  }
}

struct ProfilerFunctions {
  Header header = {sizeof(ProfilerFunctions)};
  Entry destroy_failure, failure_message, failure_code;
  Entry lifecycle[5] = {entry<create>, entry<destroy>, entry<start>, entry<stop>, entry<collect>};
};
static_assert(sizeof(ProfilerFunctions) == 80, "JAX 0.10 demands exactly this size");

struct ProfilerExtension {
  Extension base = {sizeof(ProfilerExtension), Extension::kProfiler};
  const ProfilerFunctions* functions = nullptr;
  int64_t trace_context = 0;
};

}  // namespace

void add_profiler(ApiTable& api) {
  static const ProfilerFunctions functions = {.destroy_failure = api[Slot::Error_Destroy],
                                              .failure_message = api[Slot::Error_Message],
                                              .failure_code = api[Slot::Error_GetCode]};
  static ProfilerExtension extension = {.functions = &functions};
  api.add(extension.base);
}

}  // namespace stretto::pjrt
