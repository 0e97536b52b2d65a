#include "cost/cluster.h"

#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "base/text_proto.h"

namespace stretto {
namespace {

// Each `fields` lists a message's fields once, for both the writer and the reader. A number's range follows it.
struct Range {
  double least, greatest;
};
constexpr Range kRate{1e-3, 1e30};
constexpr Range kSeconds{0, 1e6};
constexpr Range kCount{1, 1e18};
constexpr Range kCountOrNone{0, 1e18};
constexpr double kMostFactor = 1e6;  // for counts that are multiplied together

template <typename Visitor>
void fields(DeviceRates& device, Visitor& visit) {
  visit("table_key", device.table_key);
  visit("is_gpu", device.is_gpu);
  visit("cores", device.cores, {1, kMostFactor});
  visit("memory_bytes", device.memory_bytes, kCountOrNone);
  visit("cache_bytes", device.cache_bytes, kCountOrNone);
  visit("vector_bytes", device.vector_bytes, {1, kMostFactor});
  visit("operations_per_second", device.operations_per_second, kRate);
  visit("memory_bytes_per_second", device.memory_bytes_per_second, kRate);
  visit("launch_seconds", device.launch_seconds, kSeconds);
  visit("cache_bytes_per_second", device.cache_bytes_per_second, kRate);
  visit("shared_cache_bytes", device.shared_cache_bytes, kCount);
  visit("shared_cache_bytes_per_second", device.shared_cache_bytes_per_second, kRate);
  visit("gemm_flops", device.gemm_flops, kRate);
  visit("gemm_efficiency", device.gemm_efficiency, {1e-3, 1});
}

template <typename Visitor>
void fields(InHostLink& link, Visitor& visit) {
  visit("bytes_per_second", link.bytes_per_second, kRate);
  visit("launch_seconds", link.launch_seconds, kSeconds);
  visit("barrier_seconds", link.barrier_seconds, kSeconds);
  visit("core_share", link.core_share, {0, 1});
}

template <typename Visitor>
void fields(Network& network, Visitor& visit) {
  visit("launch_seconds", network.launch_seconds, kSeconds);
  visit("bytes_per_second", network.bytes_per_second, kRate);
  visit("chunk_seconds", network.chunk_seconds, kSeconds);
  visit("round_trip_seconds", network.round_trip_seconds, kSeconds);
  visit("chunk_bytes", network.chunk_bytes, kCount);
  visit("core_seconds_per_byte", network.core_seconds_per_byte, kSeconds);
}

template <typename Visitor>
void fields(Cluster& cluster, Visitor& visit) {
  visit("name", cluster.name);
  visit.message("device", cluster.device);
  visit("devices_per_host", cluster.devices_per_host, kCount);
  visit("partition_size", cluster.partition_size, kCountOrNone);
  visit.message("in_host", cluster.in_host);
  visit.message("network", cluster.network);
  visit("probed_network", cluster.probed_network);
  visit("custom_call_seconds", cluster.custom_call_seconds, kSeconds);
  visit("interpolation", cluster.interpolation);
  visit("gemm_table_cores", cluster.gemm_table_cores, {0, kMostFactor});
}

struct Writer {
  TextProto& proto;

  void operator()(std::string_view name, const std::string& value) { proto.add_string(name, value); }
  void operator()(std::string_view name, bool value) { proto.add_word(name, value ? "true" : "false"); }
  void operator()(std::string_view name, Interpolation value) { proto.add_word(name, name_of(value)); }
  void operator()(std::string_view name, int64_t value, Range) { proto.add_integer(name, value); }
  void operator()(std::string_view name, double value, Range) { proto.add_number(name, value); }
  void operator()(std::string_view name, const std::map<std::string, double>& values, Range) {
    for (const auto& [key, value] : values) {
      TextProto& entry = proto.add_message(name);
      entry.add_string("key", key);
      entry.add_number("value", value);
    }
  }
  void operator()(std::string_view name, std::optional<Network>& value) {
    if (value) message(name, *value);
  }
  template <typename Message>
  void message(std::string_view name, Message& value) {
    Writer inner{proto.add_message(name)};
    fields(value, inner);
  }
};

double number_in(const TextProto& field, Range range) {
  const double value = field.number();
  if (std::isnan(value) || value < range.least || value > range.greatest) {
    field.reject(
        fmt::format("{} must be from {} to {}, not {:.40}", field.name, range.least, range.greatest, field.text));
  }
  return value;
}

struct Reader {
  const TextProto& proto;
  std::vector<std::string_view> known;

  const TextProto* find(std::string_view name) { return proto.find(known.emplace_back(name)); }

  void operator()(std::string_view name, std::string& value) {
    if (const TextProto* field = find(name)) value = field->string();
  }
  void operator()(std::string_view name, bool& value) {
    if (const TextProto* field = find(name)) value = field->boolean();
  }
  void operator()(std::string_view name, Interpolation& value) {
    const TextProto* field = find(name);
    try {
      if (field != nullptr) value = interpolation_named(field->text);
    } catch (const Error& error) {
      field->reject(error.what());
    }
  }
  // People write sizes as 80e9.
  template <typename Number>
  void operator()(std::string_view name, Number& value, Range range) {
    const TextProto* field = find(name);
    if (field == nullptr) return;
    value = static_cast<Number>(number_in(*field, range));
    if (static_cast<double>(value) != field->number()) field->reject(fmt::format("{} must be a whole number", name));
  }
  void operator()(std::string_view name, std::map<std::string, double>& values, Range range) {
    for (const TextProto* entry : proto.all(known.emplace_back(name))) {
      entry->allow_only({"key", "value"});
      values[entry->at("key").string()] = number_in(entry->at("value"), range);
    }
  }
  void operator()(std::string_view name, std::optional<Network>& value) {
    if (find(name) != nullptr) message(name, value.emplace());
  }
  template <typename Message>
  void message(std::string_view name, Message& value) {
    for (const TextProto* field : proto.all(known.emplace_back(name))) {
      Reader inner{*field};
      fields(value, inner);
      field->allow_only(inner.known);
    }
  }
};

Cluster base_of(const TextProto& proto) {
  const TextProto* base = proto.find("base");
  if (base == nullptr) return {};
  std::optional<Cluster> cluster = built_in_cluster(base->string());
  if (!cluster) {
    base->reject(fmt::format("there is no built-in cluster '{:.80}'; did you mean {}?", base->text,
                             nearest_word(base->text, built_in_cluster_names())));
  }
  return *cluster;
}

}  // namespace

std::string to_string(const Cluster& cluster) {
  TextProto proto;
  proto.add_integer("version", 1);
  Cluster copy = cluster;
  Writer writer{proto};
  fields(copy, writer);
  const std::string& key = cluster.device.table_key;
  if (!cluster.gemms->empty()) proto.add_message("gemms").fields = to_proto(*cluster.gemms, key).fields;
  if (!cluster.collectives->empty())
    proto.add_message("collectives").fields = to_proto(*cluster.collectives, key).fields;
  return to_string(proto, true);
}

Cluster parse_cluster(std::string_view text, std::string_view source) {
  const TextProto proto = parse_text_proto(text, source);
  if (proto.integer_of("version") > 1) proto.at("version").reject("this version of the format needs a newer Stretto");
  Cluster cluster = base_of(proto);
  cluster.name = source;
  Reader reader{proto, {"version", "base", "gemms", "collectives"}};
  fields(cluster, reader);
  proto.allow_only(reader.known);
  const auto require = [&](bool is_given, std::string_view field) {
    if (!is_given) proto.reject(fmt::format("give {}, or start from a built-in cluster with base: \"h100\"", field));
  };
  require(cluster.device.memory_bytes_per_second > 0, "device { memory_bytes_per_second }");
  require(cluster.device.gemm_flops.contains("f32"), "device { gemm_flops { key: \"f32\" value } }");
  require(cluster.in_host.bytes_per_second > 0, "in_host { bytes_per_second }");
  const std::string& key = cluster.device.table_key;
  if (const TextProto* table = proto.find("gemms")) cluster.gemms = read_gemm_table(*table, key);
  if (const TextProto* table = proto.find("collectives")) cluster.collectives = read_collective_table(*table, key);
  return cluster;
}

}  // namespace stretto
