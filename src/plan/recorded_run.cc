#include "plan/recorded_run.h"

#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/protobuf_reader.h"
#include "runtime/gpu_lines.h"
#include "runtime/trace.h"
#include "runtime/xspace_fields.h"

namespace stretto::plan {
namespace {

using protozero::pbf_reader;
using namespace xspace;

constexpr auto kBytes = protozero::pbf_wire_type::length_delimited;
constexpr auto kNumber = protozero::pbf_wire_type::varint;

int64_t number_in(pbf_reader message, uint32_t field) { return message.next(field, kNumber) ? message.get_int64() : 0; }
std::string text_in(pbf_reader message, uint32_t field) {
  return message.next(field, kBytes) ? message.get_string() : "";
}

template <typename Visit>
void for_each_in(pbf_reader message, uint32_t field, const Visit& visit) {
  while (message.next(field, kBytes)) visit(message.get_message());
}

std::map<int64_t, std::string> names_in(pbf_reader plane, uint32_t field) {
  std::map<int64_t, std::string> names;
  for_each_in(plane, field, [&](pbf_reader entry) {
    for_each_in(entry, kMapValue, [&](pbf_reader value) { names[number_in(entry, kMapKey)] = text_in(value, kName); });
  });
  return names;
}

void read_stat(pbf_reader stat, std::map<int64_t, std::string>& texts, RecordedEvent& event) {
  const std::string& key = texts[number_in(stat, kId)];
  const int64_t number = number_in(stat, kStatInteger);
  const int64_t reference = number_in(stat, kStatReference);
  const std::string text = reference != 0 ? texts[reference] : text_in(stat, kStatText);
  if (key == "hlo_module") event.module = text;
  if (key == "hlo_op") event.operation = text;
  if (key == "cause") event.cause = text;
  if (key == "run_id") event.run = number;
  if (key == "bytes") event.bytes = number;
  if (key == "reducers") event.reducers = number;
  if (key == "arena_bytes") event.arena_bytes = number;
  if (key == "send_gap_ns") event.send_gap_seconds = static_cast<double>(number) * 1e-9;
}

bool holds_transfers(const std::string& line_name) {
  const std::optional<GpuLine> line = GpuLine::named(line_name);
  return line ? line->name == GpuLine::kCommunication : line_name.starts_with(kTransportTrack);
}

void read_plane(pbf_reader plane, std::optional<int64_t>& first_ns, std::vector<RecordedEvent>& events) {
  std::map<int64_t, std::string> names = names_in(plane, kPlaneEventMetadata);
  std::map<int64_t, std::string> texts = names_in(plane, kPlaneStatMetadata);
  for_each_in(plane, kPlaneLine, [&](pbf_reader line) {
    const bool is_transport = holds_transfers(text_in(line, kName));
    // A double cannot hold nanoseconds since 1970.
    const int64_t line_ns = number_in(line, kLineStartNs) & INT64_MAX;
    if (!first_ns) first_ns = line_ns;
    const double line_start = static_cast<double>(line_ns - *first_ns) * 1e-9;
    for_each_in(line, kLineEvent, [&](pbf_reader source) {
      RecordedEvent event{.name = names[number_in(source, kId)], .is_transport = is_transport};
      event.start = line_start + static_cast<double>(number_in(source, kEventOffsetPs)) * 1e-12;
      event.seconds = static_cast<double>(std::max<int64_t>(number_in(source, kEventDurationPs), 0)) * 1e-12;
      for_each_in(source, kEventStat, [&](pbf_reader stat) { read_stat(stat, texts, event); });
      if (is_transport || !event.module.empty()) events.push_back(std::move(event));
    });
  });
}

// JAX writes DIRECTORY/plugins/profile/TIME/HOST.xplane.pb.
std::string profile_file(std::string path) {
  if (!is_directory(path)) return path;
  const std::string given = path;
  if (is_directory(path + "/plugins/profile")) {
    const std::vector<std::string> times = list_directory(path += "/plugins/profile");
    if (!times.empty()) path += "/" + times.back();
  }
  for (const std::string& name : list_directory(path)) {
    if (name.ends_with(".xplane.pb")) return fmt::format("{}/{}", path, name);
  }
  fail(ErrorCode::kNotFound, "'{}' holds no .xplane.pb file; record one with jax.profiler.trace", given);
}

}  // namespace

std::vector<RecordedEvent> read_recorded_run(const std::string& path) {
  const std::string file = profile_file(path);
  const std::string space = read_file(file, limits::kProgramFileBytes);
  std::vector<RecordedEvent> events;
  std::optional<int64_t> first_ns;
  try {
    for_each_in(pbf_reader(space), kSpacePlane, [&](pbf_reader plane) { read_plane(plane, first_ns, events); });
  } catch (const protozero::exception& error) {
    fail(ErrorCode::kInvalidArgument, "'{}' is not a JAX profile (.xplane.pb), or is cut short: {}", file,
         error.what());
  }
  return events;
}

}  // namespace stretto::plan
