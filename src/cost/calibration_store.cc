#include "cost/calibration_store.h"

#include <cctype>
#include <cstdlib>
#include <mutex>

#include "base/error.h"
#include "base/files.h"
#include "base/text_proto.h"

namespace stretto {
namespace {

constexpr std::string_view kTextSuffixes[] = {".txtpb", ".pbtxt", ".textproto", ".prototxt"};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Whether some row has the field, which tells the two kinds of table apart.
bool has_rows_with(const TextProto& file, std::string_view field) {
  return std::ranges::any_of(file.all("entries"), [&](const TextProto* list) {
    const TextProto* value = list->find("value");
    const TextProto* row = value != nullptr ? value->find("entries") : nullptr;
    return row != nullptr && row->find(field) != nullptr;
  });
}

}  // namespace

std::string calibration_root() {
  if (const std::string given = variable("STRETTO_CALIBRATION_DIR"); !given.empty()) return given;
  std::string cache = variable("XDG_CACHE_HOME");
  if (cache.empty() && !variable("HOME").empty()) cache = variable("HOME") + "/.cache";
  return cache.empty() ? "" : cache + "/stretto/calibration";
}

void write_cluster_directory(const Cluster& cluster, const std::string& directory) {
  make_directories(directory);
  const std::string& key = cluster.device.table_key;
  if (!cluster.gemms->empty()) replace_file(directory + "/gemms.txtpb", to_string(to_proto(*cluster.gemms, key), true));
  if (!cluster.collectives->empty())
    replace_file(directory + "/collectives.txtpb", to_string(to_proto(*cluster.collectives, key), true));
  Cluster rest = cluster;
  rest.gemms = {};
  rest.collectives = {};
  replace_file(directory + "/cluster.txtpb", to_string(rest));
}

std::optional<Cluster> read_cluster_directory(const std::string& directory) {
  const std::vector<std::string> names =
      is_directory(directory) ? list_directory(directory) : std::vector<std::string>{};
  if (!contains(names, "cluster.txtpb")) return std::nullopt;
  const auto parse = [&](const char* name) { return parse_text_proto(read_file(directory + name), directory + name); };
  Cluster cluster = parse_cluster(read_file(directory + "/cluster.txtpb"), directory + "/cluster.txtpb");
  const std::string& key = cluster.device.table_key;
  if (contains(names, "gemms.txtpb")) cluster.gemms = read_gemm_table(parse("/gemms.txtpb"), key);
  if (contains(names, "collectives.txtpb"))
    cluster.collectives = read_collective_table(parse("/collectives.txtpb"), key);
  return cluster;
}

std::string directory_name(std::string_view words) {
  std::string name;
  for (const unsigned char character : words) {
    if (std::isalnum(character) != 0) {
      name += static_cast<char>(std::tolower(character));
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  return name;
}

std::optional<Cluster> stored_calibration(const std::string& type) {
  static std::mutex mutex;
  static auto* known = new std::map<std::string, std::optional<Cluster>>;
  if (calibration_root().empty()) return std::nullopt;
  const std::string directory = calibration_root() + "/" + type;
  const std::lock_guard lock(mutex);
  try {
    if (!known->contains(directory)) known->emplace(directory, read_cluster_directory(directory));
  } catch (const Error& error) {
    fail(error.code(), "{}. Run `stretto calibrate` again, or delete the file.", error.what());
  }
  return known->at(directory);
}

int64_t devices_on_busiest_host(const Distribution& distribution) {
  std::map<int64_t, int64_t> counts;
  int64_t most = distribution.hosts->empty() ? distribution.device_count : 1;
  for (int64_t host : *distribution.hosts) most = std::max(most, ++counts[host]);
  return most;
}

bool spans_hosts(const Distribution& distribution) {
  return std::ranges::adjacent_find(*distribution.hosts, std::not_equal_to()) != distribution.hosts->end();
}

void use_gemm_table(const TextProto& file, Cluster& cluster) {
  GemmTable table = read_gemm_table(file, cluster.device.table_key);
  if (table.empty()) return;
  warn_of_missing_rows(table, *file.source);
  cluster.gemms = std::move(table);
  cluster.gemm_table_cores = 0;
}

void use_collective_table(const TextProto& file, Cluster& cluster) {
  CollectiveTable table = read_collective_table(file, cluster.device.table_key);
  if (table.empty()) return;
  warn_of_missing_rows(table, *file.source);
  cluster.collectives = std::move(table);
}

void read_tables(const std::string& path, Cluster& cluster) {
  std::vector<std::string> paths = {path};
  if (is_directory(path)) {
    paths.clear();
    for (const std::string& name : list_directory(path)) {
      if (std::ranges::any_of(kTextSuffixes, [&](std::string_view suffix) { return name.ends_with(suffix); }))
        paths.push_back(fmt::format("{}{}{}", path, path.ends_with('/') ? "" : "/", name));
    }
  }
  bool found = false;
  for (const std::string& file_path : paths) {
    const TextProto file = parse_text_proto(read_file(file_path), file_path);
    const bool has_gemms = has_rows_with(file, "m");
    const bool has_collectives = has_rows_with(file, "instruction");
    if (has_gemms) use_gemm_table(file, cluster);
    if (has_collectives) use_collective_table(file, cluster);
    found |= has_gemms || has_collectives;
  }
  if (!found) {
    fail(ErrorCode::kNotFound, "'{}' holds no table of GEMMs or of collectives, in a file such as NAME.txtpb", path);
  }
}

}  // namespace stretto
