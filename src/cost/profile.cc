#include "cost/profile.h"

#include <cmath>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/protobuf_reader.h"
#include "base/text_proto.h"

namespace stretto {

Profile::Profile(const std::string& path, std::string_view module_name) {
  if (!is_directory(path)) {
    path.ends_with(".pb") ? read_binary(path) : read_text(path);
    return;
  }
  const std::vector<std::string> names = list_directory(path);
  const std::string stem(module_name);
  if (contains(names, stem + ".pbtxt")) {
    read_text(path + "/" + stem + ".pbtxt");
  } else if (contains(names, stem + ".pb")) {
    read_binary(path + "/" + stem + ".pb");
  } else {
    warn("{} has no profile {}.pbtxt, so the cost model prices that program instead.", path, stem);
  }
}

void Profile::read_text(const std::string& path) {
  const TextProto file = parse_text_proto(read_file(path), path);
  file.allow_only({"costs", "latencies"});
  for (const TextProto* cost : file.all("costs")) {
    cost->allow_only({"name", "cost_us"});
    add(cost->at("name").string(), cost->number_of("cost_us"), false, path);
  }
  for (const TextProto* latency : file.all("latencies")) {
    latency->allow_only({"source", "target", "latency_us"});
    add(latency->at("source").string(), latency->number_of("latency_us"), true, path);
  }
}

// A cost is field 1, of (name, cost_us). A latency is field 2, of (source, target, latency_us).
void Profile::read_binary(const std::string& path) try {
  using protozero::pbf_wire_type;
  const std::string bytes = read_file(path);
  for (protozero::pbf_reader file(bytes); file.next();) {
    const bool is_latency = file.tag() == 2;
    if (file.tag() > 2 || file.wire_type() != pbf_wire_type::length_delimited) throw protozero::invalid_tag_exception();
    std::string name;
    double microseconds = 0;
    for (protozero::pbf_reader entry = file.get_message(); entry.next();) {
      if (entry.tag() == 1 && entry.wire_type() == pbf_wire_type::length_delimited) {
        name = entry.get_string();
      } else if (entry.tag() == (is_latency ? 3 : 2) && entry.wire_type() == pbf_wire_type::fixed64) {
        microseconds = entry.get_double();
      } else {
        entry.skip();
      }
    }
    add(name, microseconds, is_latency, path);
  }
} catch (const protozero::exception&) {
  fail(ErrorCode::kInvalidArgument, "{} is not a binary ProfiledInstructionsProto", path);
}

// XLA puts a fingerprint and :: before some names, and calls a collective by the name of its start.
void Profile::add(std::string_view name, double microseconds, bool is_latency, const std::string& path) {
  if (std::isnan(microseconds) || microseconds < 0 || microseconds > 1e15) {
    return warn("{}: the time of {} is {} µs, so the cost model prices it instead.", path, name, microseconds);
  }
  const size_t prefix = name.rfind("::");
  std::string key(name.substr(prefix == std::string_view::npos ? 0 : prefix + 2));
  if (const size_t start = key.rfind("-start"); start != std::string::npos) key.erase(start, 6);
  (is_latency ? latencies_ : costs_)[key] = microseconds * 1e-6;
}

std::optional<double> Profile::seconds(const Instruction& instruction) const {
  const std::string_view origin = instruction.origin ? instruction.origin->op_name : std::string_view();
  for (const std::string_view name : {std::string_view(instruction.name), origin}) {
    for (const auto* times : {&latencies_, &costs_}) {
      if (name.empty() || (times == &latencies_ && !is_collective(instruction.opcode))) continue;
      if (const auto found = times->find(name); found != times->end()) return found->second;
    }
  }
  return std::nullopt;
}

}  // namespace stretto
