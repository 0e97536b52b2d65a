#include "ir/hlo/shardy_text.h"

#include <algorithm>

namespace stretto::hlo {
namespace {

using Mesh = ShardyText::Mesh;

std::optional<Scanner> frontend_attribute(const FieldReader& fields, std::string_view name) {
  std::optional<Scanner> all = fields.find("frontend_attributes");
  if (!all || all->value_text().find(name) == std::string_view::npos) return std::nullopt;
  return FieldReader::in_braces(*all).find(name);
}

// Has `read` read all of an attribute's value, which may be in quotes.
template <typename Read>
void read_value(Scanner value, std::string_view name, const Read& read) {
  if (value.peek() != '"') return read(value);
  const std::string text = Scanner(value).quoted();
  try {
    Scanner scanner(text, name);
    read(scanner);
    if (!scanner.at_end()) scanner.expected("the end of the attribute");
  } catch (const Error& error) {
    value.reject(error.what(), error.code());
  }
}

std::string read_symbol(Scanner& scanner) {
  return scanner.peek() == '"' ? scanner.quoted() : std::string(scanner.word("a mesh's name"));
}

// <["a"=2, "b"=4], device_ids=[7, 6, ...]>
Mesh read_mesh(Scanner& scanner, TextDevices& devices) {
  Scanner start = scanner;
  Mesh mesh;
  int64_t size = 1;
  scanner.expect("<");
  scanner.list("[", "]", [&] {
    Scanner at_axis = scanner;
    const std::string name = scanner.quoted();
    scanner.expect("=");
    const int64_t extent = scanner.integer();
    if (extent < 1 || __builtin_mul_overflow(size, extent, &size)) at_axis.expected("an axis of a possible size");
    devices.note(size - 1, at_axis);
    for (auto& earlier : mesh.axes) earlier.second.stride *= extent;
    if (!mesh.axes.emplace(name, Axis{extent, 1}).second) at_axis.expected("a name that no other axis has");
  });
  if (size != 1 && size != devices.partitions())
    start.expected(fmt::format("a mesh of {} devices, not {}", devices.partitions(), size));
  Dims order;
  if (scanner.accept(",")) {
    for (std::string_view token : {"device_ids", "="}) scanner.expect(token);
    scanner.list("[", "]", [&] { order.push_back(scanner.integer()); });
  }
  scanner.expect(">");
  if (mesh.axes.empty() && order.size() == 1) {
    devices.note(mesh.only_device = order[0], start);
  } else if (!order.empty()) {
    Dims sorted = order;
    std::ranges::sort(sorted);
    if (sorted != count_to(size)) start.expected("a mesh that names each of its devices once");
    if (order != sorted) mesh.devices = order;
  }
  return mesh;
}

// "a", or a part of it: "a":(size of the parts before it)size. Axes of one device are left out.
void read_axis_into(Axes& axes, Scanner& scanner, const Mesh& mesh) {
  Scanner start = scanner;
  const auto found = mesh.axes.find(scanner.quoted());
  if (found == mesh.axes.end()) start.expected("the name of an axis of the mesh");
  Axis axis = found->second;
  if (scanner.accept(":")) {
    scanner.expect("(");
    const int64_t before = scanner.integer();
    scanner.expect(")");
    const int64_t size = scanner.integer();
    if (before < 1 || size < 1 || axis.size % before != 0 || axis.size / before % size != 0)
      start.expected(fmt::format("a part of an axis of size {}", axis.size));
    axis = {size, axis.stride * (axis.size / before / size)};
  }
  if (axis.size > 1) axes.push_back(axis);
}

Axes read_named_axes(Scanner& scanner, const Mesh& mesh) {
  Axes axes;
  scanner.list("{", "}", [&] { read_axis_into(axes, scanner, mesh); });
  return axes;
}

// From after the mesh: , [{"a", ?}p0, {}], replicated={"b"}, unreduced={"c"}>
Sharding read_sharding(Scanner& scanner, const Mesh& mesh, const Shape& shape) {
  Sharding sharding{.devices = mesh.devices, .only_device = mesh.only_device};
  scanner.expect(",");
  Scanner start = scanner;
  scanner.list("[", "]", [&] {
    Sharding::Dim& dim = sharding.dims.emplace_back();
    scanner.list("{", "}", [&] {
      dim.is_open = scanner.accept("?");
      if (!dim.is_open) read_axis_into(dim.axes, scanner, mesh);
    });
    // The graph has no priorities.
    if (scanner.accept("p")) scanner.integer();
  });
  // A mesh without axes need not mention dimensions.
  if (mesh.axes.empty() && sharding.dims.empty()) sharding.dims.resize(shape.rank());
  if (std::ssize(sharding.dims) != shape.rank())
    start.expected(fmt::format("a sharding of {} dimensions", shape.rank()));
  while (scanner.accept(",")) {
    const bool is_unreduced = scanner.accept_word("unreduced");
    if (!is_unreduced && !scanner.accept_word("replicated")) scanner.expected("replicated or unreduced");
    scanner.expect("=");
    (is_unreduced ? sharding.unreduced : sharding.replicated) = read_named_axes(scanner, mesh);
  }
  scanner.expect(">");
  return sharding;
}

// Other lines may have the attribute only because they were made along with the one that it describes.
bool may_state_sharding(const Line& line) {
  if (line.opcode == "parameter") return !written_shape(line).shape.is_tuple();
  if (line.opcode != "custom-call") return false;
  const std::string target = line.fields.get("custom_call_target").quoted();
  return target == "Sharding" || target == "xla.sdy.FuncResultSharding";
}

}  // namespace

void ShardyText::read_meshes(const FieldReader& heading, TextDevices& devices) {
  constexpr std::string_view kName = "xla.sdy.meshes";
  const std::optional<Scanner> value = frontend_attribute(heading, kName);
  if (!value) return;
  read_value(*value, kName, [&](Scanner& scanner) {
    scanner.list("{", "}", [&] {
      Scanner start = scanner;
      const std::string name = read_symbol(scanner);
      for (std::string_view token : {"=", "#sdy.mesh"}) scanner.expect(token);
      if (!meshes_.emplace(name, read_mesh(scanner, devices)).second) start.expected("a name that no other mesh has");
    });
  });
}

Mesh ShardyText::find_mesh(Scanner& scanner, TextDevices& devices) const {
  if (scanner.accept_word("mesh")) return read_mesh(scanner, devices);
  Scanner start = scanner;
  scanner.expect("@");
  const auto found = meshes_.find(read_symbol(scanner));
  if (found == meshes_.end()) start.expected("the name of a mesh in the heading's xla.sdy.meshes");
  return found->second;
}

std::vector<Sharding> ShardyText::read_list(Scanner& scanner, const std::vector<Shape>& shapes, TextDevices& devices,
                                            Mesh& mesh) const {
  Scanner start = scanner;
  const std::string wanted = fmt::format("{} shardings", shapes.size());
  std::vector<Sharding> shardings;
  const auto read_one = [&] {
    if (shardings.size() == shapes.size()) start.expected(wanted);
    scanner.expect("<");
    mesh = find_mesh(scanner, devices);
    shardings.push_back(read_sharding(scanner, mesh, shapes[shardings.size()]));
  };
  scanner.expect("#sdy.sharding");
  if (scanner.accept("_per_value<")) {
    scanner.list("[", "]", read_one);
    scanner.expect(">");
  } else {
    read_one();
  }
  if (shardings.size() != shapes.size()) start.expected(wanted);
  return shardings;
}

Shardings ShardyText::stated_shardings(const Line& line, const std::vector<Shape>& shapes) const {
  constexpr std::string_view kName = "xla.sdy.sharding";
  // A module that has lost its meshes may still have attributes that name them.
  if (!may_state_sharding(line) || (meshes_.empty() && line.fields.find("sharding"))) return {};
  const std::optional<Scanner> value = frontend_attribute(line.fields, kName);
  if (!value) return {};
  std::vector<Sharding> shardings;
  Mesh mesh;
  read_value(*value, kName, [&](Scanner& scanner) { shardings = read_list(scanner, shapes, *line.devices, mesh); });
  return {shardings.begin(), shardings.end()};
}

ShardyText::Boundary ShardyText::boundary(const Line& line, std::string_view name,
                                          const std::vector<Shape>& wholes) const {
  const auto read_required = [&](std::string_view attribute, const auto& read) {
    const std::optional<Scanner> value = frontend_attribute(line.fields, attribute);
    if (!value) fail(ErrorCode::kInvalidArgument, "expected the frontend attribute '{}'", attribute);
    read_value(*value, attribute, read);
  };
  Boundary boundary;
  Mesh mesh;
  read_required(name, [&](Scanner& scanner) { boundary.shardings = read_list(scanner, wholes, *line.devices, mesh); });
  read_required("xla.sdy.manual_axes", [&](Scanner& scanner) {
    scanner.expect("#sdy<manual_axes");
    boundary.manual_axes = read_named_axes(scanner, mesh);
    scanner.expect(">");
  });
  return boundary;
}

}  // namespace stretto::hlo
