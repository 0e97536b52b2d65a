#include "ir/hlo/devices.h"

#include "base/text.h"
#include "ir/graph_budget.h"
#include "ir/shape_inference.h"

namespace stretto::hlo {
namespace {

constexpr size_t kLongestSpeltList = 8;
constexpr int64_t kMostExtraTiles = 3;  // replicated, manual and unreduced

int64_t read_count(Scanner& scanner, int64_t factor = 1) {
  Scanner start = scanner;
  const int64_t count = scanner.integer();
  if (count < 1) start.expected("a positive number");
  start.check(limits::kDevices, std::min(count, limits::kDevices.most + 1) * factor);
  return count;
}

Dims read_extents(Scanner& scanner) {
  Dims extents;
  scanner.list("[", "]", [&] {
    extents.push_back(read_count(scanner, product(extents)));
    scanner.check(limits::kRank, std::ssize(extents) - kMostExtraTiles);
  });
  return extents;
}

// [2,4]T(1,0): the numbers from 0 in that shape, transposed.
Axes read_iota(Scanner& scanner) {
  const Dims extents = read_extents(scanner);
  const Dims strides = row_major_strides(extents);
  Axes axes;
  for (size_t i = 0; i < extents.size(); ++i) axes.push_back({extents[i], strides[i]});
  Scanner start = scanner;
  if (!scanner.accept("T")) return axes;
  Dims permutation;
  scanner.list("(", ")", [&] { permutation.push_back(scanner.integer()); });
  if (!std::ranges::is_permutation(permutation, count_to(std::ssize(axes)))) start.expected("a permutation");
  return pick(axes, permutation);
}

// Every position that differs from 0 only along `axes`, the last of which changes fastest.
Dims positions_along(const Axes& axes) {
  Dims positions = {0};
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    Dims longer;
    for (int64_t position : positions) {
      for (int64_t i = 0; i < axis.size; ++i) longer.push_back(position + i * axis.stride);
    }
    positions = std::move(longer);
  }
  return positions;
}

// The reverse of that, if there are such axes and they leave out no position.
std::optional<Axes> axes_giving(const Dims& positions) {
  const int64_t count = std::ssize(positions);
  Axes axes;
  for (int64_t step = 1; step < count; step *= axes[0].size) {
    Axis axis{2, positions[step]};
    while (axis.size * step < count && positions[axis.size * step] == axis.size * axis.stride) ++axis.size;
    axes.insert(axes.begin(), axis);
  }
  if (positions_along(axes) != positions) return std::nullopt;
  Dims sorted = positions;
  std::ranges::sort(sorted);
  return sorted == count_to(count) ? std::optional(axes) : std::nullopt;
}

Dims read_bare_list(Scanner& scanner) {
  Dims values;
  do {
    values.push_back(scanner.integer());
  } while (scanner.accept(","));
  return values;
}

std::vector<Dims> in_groups_of(int64_t size, const Dims& devices) {
  std::vector<Dims> groups;
  for (auto first = devices.begin(); first != devices.end(); first += size) groups.emplace_back(first, first + size);
  return groups;
}

std::string_view read_axis_name(Scanner& scanner) {
  const bool is_quoted = scanner.accept("'");
  const std::string_view name = scanner.word("an axis's name");
  if (is_quoted) scanner.expect("'");
  return name;
}

// From after the word mesh. A part of an axis is 'x':(size of the parts before it)size.
std::vector<Dims> read_mesh_groups(Scanner& scanner) {
  std::vector<std::string_view> names;
  Dims sizes;
  scanner.list("[", "]", [&] {
    names.push_back(read_axis_name(scanner));
    scanner.expect("=");
    sizes.push_back(read_count(scanner, product(sizes)));
    scanner.check(limits::kRank, std::ssize(sizes));
  });
  Dims order = count_to(product(sizes));
  if (Scanner start = scanner; scanner.accept(",")) {
    for (std::string_view token : {"device_ids", "=", "("}) scanner.expect(token);
    order = scanner.peek() == '[' ? positions_along(read_iota(scanner)) : read_bare_list(scanner);
    scanner.expect(")");
    if (std::ssize(order) != product(sizes)) start.expected(fmt::format("{} devices", product(sizes)));
  }
  Axes along;
  int64_t members = 1;
  scanner.list("{", "}", [&] {
    Scanner start = scanner;
    const int64_t index = position_of(names, read_axis_name(scanner));
    if (index < 0) start.expected("the name of an axis of the mesh");
    int64_t before = 1, size = sizes[index];
    if (scanner.accept(":")) {
      scanner.expect("(");
      before = read_count(scanner);
      scanner.expect(")");
      size = read_count(scanner);
    }
    members *= size;
    if (sizes[index] % (before * size) != 0 || members > std::ssize(order))
      start.expected("an axis that fits the mesh");
    along.push_back({size, row_major_strides(sizes)[index] * (sizes[index] / (before * size))});
  });
  const Dims offsets = positions_along(along);
  std::vector<Dims> groups;
  for (int64_t first = 0; first < std::ssize(order); ++first) {
    if (std::ranges::any_of(along, [&](const Axis& axis) { return first / axis.stride % axis.size != 0; })) continue;
    Dims& group = groups.emplace_back();
    for (int64_t offset : offsets) group.push_back(first + offset < std::ssize(order) ? order[first + offset] : -1);
  }
  return groups;
}

Axis read_axis(Scanner& scanner, TextDevices& devices) {
  const Scanner start = scanner;
  Axis axis{read_count(scanner)};
  scanner.expect(":");
  axis.stride = read_count(scanner, axis.size);
  devices.note(axis.size * axis.stride - 1, start);
  return axis;
}

Sharding read_own_sharding(Scanner& scanner, TextDevices& devices) {
  const FieldReader fields = FieldReader::in_braces(scanner);
  Sharding sharding;
  Scanner dims = fields.get("dims");
  dims.list("{", "}", [&] {
    Sharding::Dim& dim = sharding.dims.emplace_back();
    dims.list("{", "}", [&] {
      dim.is_open = dims.accept("?");
      if (!dim.is_open) dim.axes.push_back(read_axis(dims, devices));
    });
  });
  if (const auto axes = fields.find("replicated")) sharding.replicated = read_axes(*axes, devices);
  if (const auto axes = fields.find("unreduced")) sharding.unreduced = read_axes(*axes, devices);
  if (auto order = fields.find("order")) sharding.devices = order->integers();
  if (auto device = fields.find("only_device")) sharding.only_device = device->integer();
  return sharding;
}

// Deals out `axes`, in order, to dimensions of the given sizes. Nothing if a boundary would not divide an axis.
std::optional<std::vector<Axes>> deal_out(Axes axes, const Dims& sizes) {
  std::vector<Axes> dealt;
  auto next = axes.begin();
  for (int64_t wanted : sizes) {
    Axes& taken = dealt.emplace_back();
    while (wanted > 1) {
      const int64_t size = std::min(wanted, next->size);
      if (wanted % size != 0 || next->size % size != 0) return std::nullopt;
      next->size /= size;
      wanted /= size;
      taken.push_back({size, next->stride * next->size});
      if (next->size == 1) ++next;
    }
  }
  return dealt;
}

// From after `devices=`: [2,1,4]<=[8] last_tile_dim_replicate.
std::optional<Sharding> read_tiling(Scanner& scanner, int64_t rank, TextDevices& devices) {
  Scanner start = scanner;
  const Dims tiles = read_extents(scanner);
  const Dims order = scanner.accept("<=") ? positions_along(read_iota(scanner)) : read_bare_list(scanner);
  if (std::ssize(order) != product(tiles)) start.expected(fmt::format("{} devices for these tiles", product(tiles)));
  for (int64_t device : order) devices.note(device, start);
  std::vector<std::string_view> last;
  if (scanner.accept_word("last_tile_dim_replicate")) last = {"replicated"};
  if (scanner.accept("last_tile_dims="))
    scanner.list("{", "}", [&] { last.push_back(scanner.word("replicated, manual or unreduced")); });
  if (std::ssize(tiles) != rank + std::ssize(last)) start.expected(fmt::format("tiles for {} dimensions", rank));
  if (contains(last, "manual")) return std::nullopt;
  Sharding sharding;
  const std::optional<Axes> regular = axes_giving(order);
  std::optional<std::vector<Axes>> dealt = regular ? deal_out(*regular, tiles) : std::nullopt;
  if (!dealt) {
    dealt = deal_out({{product(tiles), 1}}, tiles);
    GraphBudget::spend(devices.replicas() * std::ssize(order) * static_cast<int64_t>(sizeof(int64_t)));
    Dims everywhere;
    for (int64_t replica = 0; replica < devices.replicas(); ++replica) {
      for (int64_t device : order) everywhere.push_back(replica * devices.partitions() + device);
    }
    sharding.devices = everywhere;
  }
  for (int64_t i = 0; i < rank; ++i) sharding.dims.push_back({(*dealt)[i]});
  if (contains(last, "unreduced")) sharding.unreduced = (*dealt)[rank + position_of(last, "unreduced")];
  return sharding;
}

std::optional<Sharding> read_sharding(Scanner& scanner, int64_t rank, TextDevices& devices) {
  Scanner inside = scanner;
  inside.expect("{");
  if (inside.accept_word("dims")) return read_own_sharding(scanner, devices);
  scanner.skip_value();
  if (inside.accept_word("unknown") || inside.accept_word("manual")) return std::nullopt;
  if (inside.accept("devices=")) return read_tiling(inside, rank, devices);
  Sharding sharding{std::vector<Sharding::Dim>(rank)};
  if (inside.accept_word("maximal")) {
    inside.expect("device=");
    sharding.only_device = Scanner(inside).integer();
    devices.note(sharding.only_device, inside);
  } else if (inside.accept_word("unreduced")) {
    devices.has_used_count = true;
    sharding.unreduced = {{devices.partitions(), 1}};
  } else if (!inside.accept_word("replicated")) {
    inside.expected("a sharding");
  }
  return sharding;
}

template <typename Range, typename Print>
std::string listed(const Range& items, const Print& print) {
  std::vector<std::string> parts;
  for (const auto& item : items) parts.push_back(print(item));
  return join(parts, ",");
}

std::string print_axis(const Axis& axis) { return fmt::format("{}:{}", axis.size, axis.stride); }

Dims hosts_in_blocks(int64_t device_count, int64_t devices_per_host) {
  Dims hosts = count_to(device_count);
  for (int64_t& host : hosts) host /= devices_per_host;
  return hosts;
}

}  // namespace

TextDevices::TextDevices(const FieldReader& heading) {
  std::optional<Scanner> replicas = heading.find("replica_count");
  std::optional<Scanner> partitions = heading.find("num_partitions");
  is_stated_ = replicas || partitions;
  if (replicas) replicas_ = read_count(*replicas);
  if (partitions) partitions_ = read_count(*partitions, replicas_);
}

void TextDevices::note(int64_t device, Scanner place) {
  const int64_t limit = is_stated_ ? count() : limits::kDevices.most;
  if (device < 0 || device >= limit) place.expected(fmt::format("devices from 0 to {}, not {}", limit - 1, device));
  if (!is_stated_) partitions_ = std::max(partitions_, device + 1);
}

DeviceGroups TextDevices::shared(const std::vector<Dims>& groups) {
  const auto [entry, is_new] = groups_.try_emplace(groups, groups);
  if (is_new) GraphBudget::spend(groups);
  return entry->second;
}

std::vector<Dims> read_groups(Scanner scanner, TextDevices& devices) {
  Scanner start = scanner;
  std::vector<Dims> groups;
  if (scanner.accept_word("mesh")) {
    groups = read_mesh_groups(scanner);
  } else if (scanner.peek() == '[') {
    const Dims extents = read_extents(scanner);
    scanner.expect("<=");
    const Dims order = positions_along(read_iota(scanner));
    if (extents.size() != 2 || product(extents) != std::ssize(order))
      start.expected(fmt::format("a number of groups and a size whose product is {}", order.size()));
    groups = in_groups_of(extents[1], order);
  } else {
    scanner.list("{", "}", [&] { groups.push_back(scanner.integers()); });
  }
  for (const Dims& group : groups) {
    for (int64_t device : group) devices.note(device, start);
  }
  return groups;
}

std::string print_groups(const std::vector<Dims>& groups, bool may_be_compact) {
  Dims order;
  for (const Dims& group : groups) order.insert(order.end(), group.begin(), group.end());
  const std::optional<Axes> axes =
      may_be_compact && order.size() > kLongestSpeltList ? axes_giving(order) : std::nullopt;
  if (!axes) return "{" + listed(groups, braced) + "}";
  Axes sorted = *axes;
  std::ranges::sort(sorted, std::greater(), &Axis::stride);
  const std::string extents = listed(sorted, [](const Axis& axis) { return std::to_string(axis.size); });
  const std::string permutation =
      listed(*axes, [&](const Axis& axis) { return std::to_string(position_of(sorted, axis)); });
  return fmt::format("[{},{}]<=[{}]{}", groups.size(), groups[0].size(), extents,
                     sorted == *axes ? "" : "T(" + permutation + ")");
}

Axes read_axes(Scanner scanner, TextDevices& devices) {
  Axes axes;
  scanner.list("{", "}", [&] { axes.push_back(read_axis(scanner, devices)); });
  return axes;
}

std::string print_axes(const Axes& axes) { return "{" + listed(axes, print_axis) + "}"; }

Shardings read_shardings(Scanner scanner, const std::vector<Shape>& shapes, TextDevices& devices) {
  Shardings shardings;
  if (shapes.empty()) return shardings;
  Scanner start = scanner;
  if (Scanner inside = scanner; !inside.accept("{") || inside.peek() != '{') {
    for (const Shape& shape : shapes) shardings.push_back(read_sharding(scanner = start, shape.rank(), devices));
    return shardings;
  }
  const std::string wanted = fmt::format("{} shardings", shapes.size());
  scanner.list("{", "}", [&] {
    if (shardings.size() == shapes.size()) start.expected(wanted);
    shardings.push_back(read_sharding(scanner, shapes[shardings.size()].rank(), devices));
  });
  if (shardings.size() != shapes.size()) start.expected(wanted);
  return shardings;
}

std::string print_sharding(const Sharding& sharding) {
  const auto print_dim = [](const Sharding::Dim& dim) {
    return "{" + listed(dim.axes, print_axis) + (!dim.is_open ? "}" : dim.axes.empty() ? "?}" : ",?}");
  };
  std::string text = "{dims={" + listed(sharding.dims, print_dim) + "}";
  if (!sharding.replicated.empty()) text += " replicated=" + print_axes(sharding.replicated);
  if (!sharding.unreduced.empty()) text += " unreduced=" + print_axes(sharding.unreduced);
  if (!sharding.devices->empty()) text += " order=" + braced(*sharding.devices);
  if (sharding.only_device >= 0) text += fmt::format(" only_device={}", sharding.only_device);
  return text + "}";
}

std::string print_shardings(const Shardings& shardings) {
  const auto print = [](const std::optional<Sharding>& known) { return known ? print_sharding(*known) : "{unknown}"; };
  return "{" + listed(shardings, print) + "}";
}

void read_distribution(const FieldReader& heading, TextDevices& devices, Module& module) {
  Distribution& distribution = module.distribution;
  if (const auto field = heading.find("parameter_shardings"))
    distribution.parameters = read_shardings(*field, shapes_of(module.entry->parameters), devices);
  for (std::string_view name : {"spmd_output_sharding", "result_shardings"}) {
    if (const auto field = heading.find(name))
      distribution.results = read_shardings(*field, shapes_of(module.entry->results), devices);
  }
  distribution.device_count = devices.count();
  if (auto field = heading.find("hosts")) distribution.hosts = field->integers();
  if (auto field = heading.find("devices_per_host"))
    distribution.hosts = hosts_in_blocks(devices.count(), read_count(*field));
}

std::string print_distribution(const Distribution& distribution) {
  std::string text;
  if (distribution.device_count > 1 || distribution.is_partitioned) {
    text =
        fmt::format(", num_partitions={}, is_partitioned={}", distribution.device_count, distribution.is_partitioned);
  }
  if (const Dims& hosts = *distribution.hosts; !hosts.empty()) {
    const int64_t block = std::ranges::count(hosts, hosts[0]);
    text += hosts == hosts_in_blocks(distribution.device_count, block) ? fmt::format(", devices_per_host={}", block)
                                                                       : ", hosts=" + braced(hosts);
  }
  if (!distribution.parameters.empty()) text += ", parameter_shardings=" + print_shardings(distribution.parameters);
  if (!distribution.results.empty()) text += ", result_shardings=" + print_shardings(distribution.results);
  return text;
}

}  // namespace stretto::hlo
