// Decodes the attributes of Shardy's dialect: meshes, shardings and sharding rules. Axes lose their names, and those
// of size 1 are dropped.
#pragma once

#include <unordered_map>

#include "import/bytecode.h"

namespace stretto::bytecode {

class Shardy {
 public:
  // Every mesh must have `device_count` devices, or one, or none.
  Shardy(File& file, int64_t device_count) : file_(file), device_count_(device_count) {}

  // Of an array of that shape.
  Sharding sharding(const Attribute& attribute, const Shape& shape);
  // The members of a list with a sharding for each value.
  std::vector<Attribute> shardings_in(const Attribute& list);
  // The axes that a manual computation names, on the mesh of one of its shardings.
  Axes manual_axes(const Attribute& names, const Attribute& sharding);
  // In Shardy's notation, for arrays that are transposed to these layouts.
  std::string rule_text(const Attribute& rule, const std::vector<Dims>& operand_layouts,
                        const std::vector<Dims>& result_layouts);

 private:
  struct Mesh {
    std::vector<std::string_view> names;
    Axes axes;
    Shared<Dims> devices;
    int64_t only_device = -1;

    Axis axis(std::string_view name) const;
  };

  std::vector<Attribute> read_list(Cursor& cursor);
  std::string_view read_name(Cursor& cursor) const;
  const Mesh& read_mesh(Cursor& cursor);
  Mesh decode_mesh(const Attribute& attribute);
  Attribute mesh_named(std::string_view name);
  Axes read_axes(Cursor& cursor, const Mesh& mesh);
  std::string read_mappings(Cursor& cursor, const std::vector<Dims>& layouts);

  File& file_;
  int64_t device_count_;
  std::unordered_map<uint64_t, Mesh> meshes_;  // by the number of the attribute that is or names each
};

// The rule of a call whose arrays share their leading dimensions, and may be cut along no others.
std::string batch_rule_text(int64_t batch_rank, const std::vector<Shape>& operands, const std::vector<Shape>& results,
                            const CustomCall& call);

}  // namespace stretto::bytecode
