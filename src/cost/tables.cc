#include "cost/tables.h"

#include <map>
#include <set>

#include "base/error.h"
#include "base/input_limits.h"
#include "base/log.h"
#include "base/text.h"
#include "base/text_proto.h"

namespace stretto {
namespace {

constexpr std::string_view kInterpolations[] = {"multilinear", "weighted", "inverse_distance", "nearest"};
constexpr Opcode kTabled[] = {Opcode::kAllReduce, Opcode::kAllGather, Opcode::kReduceScatter, Opcode::kAllToAll,
                              Opcode::kCollectivePermute};

// False for NaN too.
bool is_rate(double rate) { return rate >= 1e-3 && rate <= 1e30; }

int64_t positive(const TextProto& field) {
  if (field.integer() <= 0) field.reject(fmt::format("{} must be positive, not {}", field.name, field.text));
  return field.integer();
}

int64_t device_count(const TextProto& field) {
  if (positive(field) > limits::kDevices.most) field.reject(limits::kDevices.complaint());
  return field.integer();
}

int64_t checked_product(int64_t left, int64_t right, const TextProto& field) {
  int64_t result = 0;
  if (__builtin_mul_overflow(left, right, &result)) field.reject("the transfer's size does not fit in 64 bits");
  return result;
}

// Calls `read(entry, rows)` on each of the device's entries, and keeps the rows whose `rate` is one.
template <typename Row, typename Read>
std::vector<Row> read_rows(const TextProto& file, std::string_view device, std::string_view what, double Row::* rate,
                           const Read& read) {
  file.allow_only({"entries"});
  const std::string source = file.source ? *file.source : "a table";
  std::vector<Row> rows;
  std::vector<std::string> devices;
  Dims bad_lines;
  for (const TextProto* list : file.all("entries")) {
    const TextProto* value = list->find("value");
    if (devices.emplace_back(list->at("key").string()) != device || value == nullptr) continue;
    for (const TextProto* entry : value->all("entries")) {
      const auto first = std::ssize(rows);
      read(*entry, rows);
      const auto bad = std::remove_if(rows.begin() + first, rows.end(), [&](Row& row) { return !is_rate(row.*rate); });
      bad_lines.insert(bad_lines.end(), rows.end() - bad, entry->line);
      rows.erase(bad, rows.end());
    }
  }
  if (!bad_lines.empty()) {
    warn("{}: {} of the rows for {} have no positive rate, the first at line {}. {}", source, bad_lines.size(), device,
         bad_lines[0], rows.empty() ? "None is left." : "They are interpolated from the other rows instead.");
  }
  if (rows.empty()) {
    warn(
        "{} has no {} for {} (its devices: {}). They are priced by the device's own table instead, or else by its "
        "peak rates.",
        source, what, device, devices.empty() ? "none" : join(devices, ", "));
  }
  return rows;
}

int64_t bytes_of(const TextProto& shape) {
  int64_t bytes = 0;
  for (const TextProto* part : shape.all("tuple_shapes")) bytes = std::max(bytes, bytes_of(*part));
  if (bytes > 0) return checked_product(bytes, std::ssize(shape.all("tuple_shapes")), shape);
  const TextProto& written = shape.at("element_type");
  std::string name = written.word();
  for (char& character : name) character |= 0x20;
  const auto type = name[0] <= '9' ? element_type_numbered(written.integer()) : element_type_named(name);
  if (!type || byte_width(*type) == 0) written.reject(fmt::format("{:.40} is not an array's type", written.text));
  bytes = byte_width(*type);
  for (const TextProto* dimension : shape.all("dimensions"))
    bytes = checked_product(bytes, positive(*dimension), *dimension);
  return bytes;
}

// XLA has written replica groups in three ways.
void read_groups(const TextProto& instruction, CollectiveRow& row) {
  const TextProto* list = instruction.find("collective_device_list");
  if (list == nullptr) list = &instruction;
  const TextProto* iota = instruction.find("iota_collective_device_list");
  if (iota == nullptr) iota = list->find("iota_replica_group_list");
  if (iota != nullptr) {
    row.group_count = device_count(iota->at("num_replica_groups"));
    row.group_size = device_count(iota->at("num_devices_per_group"));
    const auto order = iota->all("iota_transpose_perm");
    row.is_strided = !order.empty() && order.back()->integer() != std::ssize(order) - 1;
    return;
  }
  const auto members = list->at("replica_groups").all("replica_ids");
  row.group_count = std::ssize(list->all("replica_groups"));
  row.group_size = std::max<int64_t>(std::ssize(members), 1);
  row.is_strided = members.size() > 1 && members[1]->integer() - 1 != members[0]->integer();
}

void write_instruction(const CollectiveRow& row, TextProto& instruction) {
  instruction.add_string("opcode", name_of(row.opcode));
  const int64_t bytes = row.opcode == Opcode::kReduceScatter ? row.bytes / row.group_size : row.bytes;
  TextProto& shape = instruction.add_message("shape");
  shape.add_word("element_type", bytes % 4 == 0 ? "F32" : "U8");
  shape.add_integer("dimensions", bytes % 4 == 0 ? bytes / 4 : bytes);
  shape.add_message("layout").add_integer("minor_to_major", 0);
  for (const Dims& pair : row.pairs) {
    TextProto& written = instruction.add_message("source_target_pairs");
    written.add_integer("source", pair[0]);
    written.add_integer("target", pair[1]);
  }
  if (row.opcode == Opcode::kCollectivePermute) return;
  if (row.opcode != Opcode::kAllReduce) instruction.add_integer("dimensions", 0);
  TextProto& groups = instruction.add_message("iota_collective_device_list");
  groups.add_integer("num_replica_groups", row.group_count);
  groups.add_integer("num_devices_per_group", row.group_size);
  for (int64_t extent : row.is_strided ? Dims{row.group_size, row.group_count} : Dims{row.group_size * row.group_count})
    groups.add_integer("iota_reshape_dims", extent);
  for (int64_t dim : row.is_strided ? Dims{1, 0} : Dims{0}) groups.add_integer("iota_transpose_perm", dim);
}

TextProto& add_device(TextProto& file, std::string_view device) {
  TextProto& list = file.add_message("entries");
  list.add_string("key", device);
  return list.add_message("value");
}

}  // namespace

std::string gemm_types(ElementType lhs, ElementType rhs, ElementType result) {
  return fmt::format("{}x{}->{}", name_of(lhs), name_of(rhs), name_of(result));
}

std::string_view name_of(Interpolation method) { return kInterpolations[static_cast<int>(method)]; }

Interpolation interpolation_named(std::string_view name) {
  const int64_t position = position_of(std::span(kInterpolations), name);
  if (position < 0) {
    fail(ErrorCode::kInvalidArgument,
         "the interpolation is multilinear, weighted, inverse_distance or nearest, not '{}'", name);
  }
  return static_cast<Interpolation>(position);
}

GemmTable read_gemm_table(const TextProto& file, std::string_view device) {
  return read_rows(file, device, "GEMMs", &GemmRow::flops_per_second, [](const TextProto& entry, GemmTable& rows) {
    const GemmSize size{positive(entry.at("b")), positive(entry.at("m")), positive(entry.at("n")),
                        positive(entry.at("k"))};
    if (entry.find("flops") == nullptr) rows.push_back({size});
    for (const TextProto* rate : entry.all("flops"))
      rows.push_back({size, rate->at("key").string(), rate->number_of("value")});
  });
}

CollectiveTable read_collective_table(const TextProto& file, std::string_view device) {
  const auto read = [](const TextProto& entry, CollectiveTable& rows) {
    const TextProto& instruction = entry.at("instruction");
    std::string_view name = instruction.at("opcode").string();
    if (name.ends_with("-start")) name.remove_suffix(6);
    const std::optional<Opcode> opcode = opcode_named(name);
    if (!opcode || !is_collective(*opcode)) instruction.reject(fmt::format("'{:.40}' is not a collective", name));
    CollectiveRow row{.opcode = *opcode, .bytes = bytes_of(instruction.at("shape"))};
    row.bytes_per_second = entry.number_of("network_throughput_bytes_per_sec");
    for (const TextProto* pair : instruction.all("source_target_pairs"))
      row.pairs.push_back({pair->integer_of("source"), pair->integer_of("target")});
    if (row.opcode != Opcode::kCollectivePermute) read_groups(instruction, row);
    if (row.opcode == Opcode::kReduceScatter) row.bytes = checked_product(row.bytes, row.group_size, instruction);
    rows.push_back(std::move(row));
  };
  return read_rows(file, device, "collectives", &CollectiveRow::bytes_per_second, read);
}

void warn_of_missing_rows(const GemmTable& table, std::string_view source) {
  std::map<std::string, std::set<Dims>> grids;
  for (const auto& [size, types, rate] : table) grids[types].insert({size.b, size.m, size.n, size.k});
  for (const auto& [types, points] : grids) {
    double full = 1;
    for (int axis = 0; axis < 4; ++axis) {
      std::set<int64_t> values;
      for (const Dims& point : points) values.insert(point[axis]);
      full *= static_cast<double>(values.size());
    }
    if (const double missing = full - static_cast<double>(points.size()); missing > 0) {
      warn("{} lacks {} of the {} rows of its grid for {}. They are interpolated from the other rows instead.", source,
           missing, full, types);
    }
  }
}

void warn_of_missing_rows(const CollectiveTable& table, std::string_view source) {
  std::map<std::pair<Opcode, int64_t>, std::set<int64_t>> series;
  for (const CollectiveRow& row : table) series[{row.opcode, row.group_size}].insert(row.bytes);
  std::vector<std::string> absent;
  for (Opcode opcode : kTabled) {
    if (std::ranges::count(table, opcode, &CollectiveRow::opcode) == 0) absent.emplace_back(name_of(opcode));
  }
  if (!absent.empty())
    warn("{} has no rows for {}, which the in-host link's bandwidth prices instead.", source, join(absent, ", "));
  for (const auto& [key, sizes] : series) {
    const auto gap = std::ranges::adjacent_find(sizes, [](int64_t size, int64_t next) { return next / 3 >= size; });
    if (gap == sizes.end()) continue;
    return warn(
        "{} has missing rows, such as those of {} between {} and {} bytes. They are interpolated from the "
        "other rows instead.",
        source, name_of(key.first), *gap, *std::next(gap));
  }
}

TextProto to_proto(const GemmTable& table, std::string_view device) {
  TextProto file;
  TextProto& entries = add_device(file, device);
  std::map<Dims, size_t> positions;
  for (const auto& [size, types, flops_per_second] : table) {
    const auto [position, is_new] = positions.try_emplace({size.b, size.m, size.n, size.k}, entries.fields.size());
    TextProto& entry = is_new ? entries.add_message("entries") : entries.fields[position->second];
    for (int axis = 0; is_new && axis < 4; ++axis) entry.add_integer({&"bmnk"[axis], 1}, position->first[axis]);
    TextProto& rate = entry.add_message("flops");
    rate.add_string("key", types);
    rate.add_word("value", fmt::format("{:.0f}", flops_per_second));
  }
  return file;
}

TextProto to_proto(const CollectiveTable& table, std::string_view device) {
  TextProto file;
  TextProto& entries = add_device(file, device);
  for (const CollectiveRow& row : table) {
    TextProto& entry = entries.add_message("entries");
    write_instruction(row, entry.add_message("instruction"));
    entry.add_word("network_throughput_bytes_per_sec", fmt::format("{:.0f}", row.bytes_per_second));
  }
  return file;
}

}  // namespace stretto
