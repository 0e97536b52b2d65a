#include "import/shardy.h"

#include "base/error.h"
#include "base/text.h"

namespace stretto::bytecode {
namespace {

// The dialect only ever appends to these.
enum Code : uint8_t {
  kManualAxes = 0,
  kMeshAxis = 1,
  kMesh = 2,
  kSubAxis = 3,
  kAxisReference = 4,
  kDimSharding = 5,
  kSharding = 6,
  kShardings = 7,
  kDimMapping = 8,
  kTensorMapping = 9,
  kRule = 10,
  kUnreducedSharding = 15,
  kUnreducedShardings = 16,
  kUnreducedExtremum = 17,
};

Cursor fields_of(const Attribute& attribute, std::initializer_list<uint64_t> codes, const char* description) {
  const Cursor fields = attribute.payload_of(Attribute::Kind::kShardy, description);
  if (contains(codes, attribute.code())) return fields;
  if (attribute.code() == kUnreducedExtremum) {
    fail(ErrorCode::kUnimplemented, "only sums can be left unreduced, not maxima or minima");
  }
  if (attribute.code() > kUnreducedExtremum) {
    fail(ErrorCode::kUnimplemented, "Shardy's attributes with the code {} are not supported", attribute.code());
  }
  fail_damaged(fmt::format("attribute number {} should be {}", attribute.index(), description));
}

Cursor sharding_fields(const Attribute& attribute) {
  return fields_of(attribute, {kSharding, kUnreducedSharding}, "a sharding");
}

// i, j, ..., z, z_1, z_2, ...
std::string factor_name(int64_t factor) {
  constexpr int64_t kLast = 'z' - 'i';
  if (factor < 0) fail_damaged("a sharding rule has a negative factor");
  return factor <= kLast ? std::string(1, static_cast<char>('i' + factor)) : fmt::format("z_{}", factor - kLast);
}

std::string factor_names(const Dims& factors, std::string_view separator) {
  std::vector<std::string> names;
  for (int64_t factor : factors) names.push_back(factor_name(factor));
  return join(names, separator);
}

std::string sizes_text(const Dims& sizes) {
  std::vector<std::string> parts;
  for (int64_t size : sizes) parts.push_back(fmt::format("{}={}", factor_name(std::ssize(parts)), size));
  return sizes.empty() ? "" : " {" + join(parts, ", ") + "}";
}

std::string array_text(std::vector<std::string> dims, const Dims& layout) {
  if (layout.size() == dims.size()) dims = pick(dims, Dims(layout.rbegin(), layout.rend()));
  return "[" + join(dims, ", ") + "]";
}

}  // namespace

std::string batch_rule_text(int64_t batch_rank, const std::vector<Shape>& operands, const std::vector<Shape>& results,
                            const CustomCall& call) {
  Dims sizes, whole;
  const auto arrays_text = [&](const std::vector<Shape>& shapes, const std::vector<Dims>& layouts) {
    std::vector<std::string> arrays;
    for (const Shape& shape : shapes) {
      std::vector<std::string> dims;
      for (int64_t dim = 0; dim < std::max(shape.rank(), batch_rank); ++dim) {
        const int64_t factor = dim < batch_rank ? dim : std::ssize(sizes);
        if (dim < shape.rank() && factor == std::ssize(sizes)) sizes.push_back(shape.dims[dim]);
        if (dim >= shape.rank() || sizes[factor] != shape.dims[dim]) {
          fail(ErrorCode::kInvalidArgument, "{} lacks the call's {} batch dimensions", to_string(shape), batch_rank);
        }
        if (dim >= batch_rank) whole.push_back(factor);
        dims.push_back(factor_name(factor));
      }
      arrays.push_back(array_text(std::move(dims), layouts[arrays.size()]));
    }
    return "(" + join(arrays, ", ") + ")";
  };
  std::string text = arrays_text(operands, call.operand_layouts);
  text += "->" + arrays_text(results, call.result_layouts);
  return text + sizes_text(sizes) + (whole.empty() ? "" : " need_replication={" + factor_names(whole, ", ") + "}");
}

Axis Shardy::Mesh::axis(std::string_view name) const {
  const int64_t position = position_of(names, name);
  if (position < 0) fail(ErrorCode::kInvalidArgument, "the mesh has no axis named {}", name);
  return axes[position];
}

std::vector<Attribute> Shardy::read_list(Cursor& cursor) {
  std::vector<Attribute> list;
  for (size_t count = cursor.count(); count > 0; --count) list.emplace_back(file_.tables, cursor.varint());
  return list;
}

std::string_view Shardy::read_name(Cursor& cursor) const {
  return entry_of(file_.tables.strings, cursor.varint(), "string");
}

Attribute Shardy::mesh_named(std::string_view name) {
  for (const Operation& operation : file_.module.regions[0].operations) {
    if (file_.names[operation.name].stem == "mesh" && file_.attribute(operation, "sym_name").text() == name) {
      return file_.attribute(operation, "mesh");
    }
  }
  fail(ErrorCode::kInvalidArgument, "the program has no mesh named {}", name);
}

Shardy::Mesh Shardy::decode_mesh(const Attribute& attribute) {
  Cursor fields = fields_of(attribute, {kMesh}, "a mesh");
  Mesh mesh;
  int64_t size = 1;
  for (const Attribute& axis : read_list(fields)) {
    Cursor axis_fields = fields_of(axis, {kMeshAxis}, "a mesh's axis");
    mesh.names.push_back(read_name(axis_fields));
    const int64_t extent = axis_fields.signed_varint();
    if (extent < 1 || __builtin_mul_overflow(size, extent, &size)) fail_damaged("a mesh has an impossible size");
    for (Axis& earlier : mesh.axes) earlier.stride *= extent;
    mesh.axes.push_back({extent, 1});
  }
  if (size != 1 && size != device_count_) {
    fail(ErrorCode::kInvalidArgument, "a mesh has {} devices, but the program is for {}", size, device_count_);
  }
  const Dims devices = fields.signed_varints();
  if (mesh.axes.empty() && devices.size() == 1) {
    if (devices[0] < 0 || devices[0] >= device_count_) {
      fail(ErrorCode::kInvalidArgument, "a mesh names device {}, but the program is for {}", devices[0], device_count_);
    }
    mesh.only_device = devices[0];
  } else if (!devices.empty()) {
    Dims sorted = devices;
    std::sort(sorted.begin(), sorted.end());
    if (sorted != count_to(size)) fail(ErrorCode::kInvalidArgument, "a mesh does not name each of its devices once");
    if (devices != sorted) mesh.devices = devices;
  }
  return mesh;
}

const Shardy::Mesh& Shardy::read_mesh(Cursor& cursor) {
  const Attribute attribute(file_.tables, cursor.varint());
  auto known = meshes_.find(attribute.index());
  if (known != meshes_.end()) return known->second;
  const bool is_name = attribute.kind() != Attribute::Kind::kShardy;
  return meshes_[attribute.index()] = decode_mesh(is_name ? mesh_named(attribute.text()) : attribute);
}

Axes Shardy::read_axes(Cursor& cursor, const Mesh& mesh) {
  Axes axes;
  for (const Attribute& reference : read_list(cursor)) {
    Cursor fields = fields_of(reference, {kAxisReference}, "an axis");
    Axis axis = mesh.axis(read_name(fields));
    if (const auto [index, is_part] = fields.flagged_varint(); is_part) {
      Cursor part = fields_of({file_.tables, index}, {kSubAxis}, "a part of an axis");
      const int64_t before = part.signed_varint();
      const int64_t size = part.signed_varint();
      if (before < 1 || size < 1 || axis.size % before != 0 || axis.size / before % size != 0) {
        fail(ErrorCode::kInvalidArgument, "({}){} is not a part of an axis of size {}", before, size, axis.size);
      }
      axis = {size, axis.stride * (axis.size / before / size)};
    }
    if (axis.size > 1) axes.push_back(axis);
  }
  return axes;
}

Sharding Shardy::sharding(const Attribute& attribute, const Shape& shape) {
  Cursor fields = sharding_fields(attribute);
  const Mesh& mesh = read_mesh(fields);
  Sharding sharding{.devices = mesh.devices, .only_device = mesh.only_device};
  for (const Attribute& dim : read_list(fields)) {
    Cursor dim_fields = fields_of(dim, {kDimSharding}, "a dimension's sharding");
    sharding.dims.push_back({read_axes(dim_fields, mesh), dim_fields.byte() == 0});
  }
  sharding.replicated = read_axes(fields, mesh);
  if (attribute.code() == kUnreducedSharding) sharding.unreduced = read_axes(fields, mesh);
  // A mesh without axes need not mention dimensions.
  if (mesh.axes.empty() && sharding.dims.empty()) sharding.dims.resize(shape.rank());
  if (std::ssize(sharding.dims) != shape.rank()) {
    fail(ErrorCode::kInvalidArgument, "a sharding of {} dimensions does not fit {}", sharding.dims.size(),
         to_string(shape));
  }
  return sharding;
}

std::vector<Attribute> Shardy::shardings_in(const Attribute& list) {
  Cursor fields = fields_of(list, {kShardings, kUnreducedShardings}, "a list of shardings");
  return read_list(fields);
}

Axes Shardy::manual_axes(const Attribute& names, const Attribute& sharding) {
  Cursor mesh_field = sharding_fields(sharding);
  const Mesh& mesh = read_mesh(mesh_field);
  Cursor fields = fields_of(names, {kManualAxes}, "a list of manual axes");
  Axes axes;
  for (const Attribute& name : read_list(fields)) {
    const Axis axis = mesh.axis(name.text());
    if (axis.size > 1 && !contains(axes, axis)) axes.push_back(axis);
  }
  return axes;
}

std::string Shardy::read_mappings(Cursor& cursor, const std::vector<Dims>& layouts) {
  std::vector<std::string> arrays;
  for (const Attribute& mapping : read_list(cursor)) {
    Cursor fields = fields_of(mapping, {kTensorMapping}, "an array's factors");
    std::vector<std::string> dims;
    for (const Attribute& dim : read_list(fields)) {
      dims.push_back(factor_names(fields_of(dim, {kDimMapping}, "a dimension's factors").signed_varints(), ""));
    }
    arrays.push_back(array_text(std::move(dims), entry_of(layouts, arrays.size(), "array of a sharding rule")));
  }
  return "(" + join(arrays, ", ") + ")";
}

std::string Shardy::rule_text(const Attribute& rule, const std::vector<Dims>& operand_layouts,
                              const std::vector<Dims>& result_layouts) {
  Cursor fields = fields_of(rule, {kRule}, "a sharding rule");
  const Dims sizes = fields.signed_varints();
  std::string text = read_mappings(fields, operand_layouts);
  text += "->" + read_mappings(fields, result_layouts) + sizes_text(sizes);
  for (std::string_view kind : {"reduction", "need_replication", "permutation", "blocked_propagation"}) {
    const Dims factors = fields.signed_varints();
    if (!factors.empty()) text += fmt::format(" {}={{{}}}", kind, factor_names(factors, ", "));
  }
  return text;
}

}  // namespace stretto::bytecode
