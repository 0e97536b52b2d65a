// Shardy's meshes and shardings, which XLA keeps as text among the frontend attributes until it partitions a module.
#pragma once

#include "ir/hlo/line.h"

namespace stretto::hlo {

class ShardyText {
 public:
  struct Mesh {
    std::map<std::string, Axis> axes;
    Shared<Dims> devices;
    int64_t only_device = -1;
  };

  // One side of a manual computation.
  struct Boundary {
    Axes manual_axes;
    std::vector<Sharding> shardings;
  };

  // Reads the heading's xla.sdy.meshes.
  void read_meshes(const FieldReader& heading, TextDevices& devices);

  // The xla.sdy.sharding of a parameter or an annotation, which unlike `sharding` tells open dimensions from closed.
  // Empty if there is none.
  Shardings stated_shardings(const Line& line, const std::vector<Shape>& shapes) const;

  // From xla.sdy.manual_axes and the attribute `name`, which has a sharding for each of `wholes`.
  Boundary boundary(const Line& line, std::string_view name, const std::vector<Shape>& wholes) const;

 private:
  Mesh find_mesh(Scanner& scanner, TextDevices& devices) const;
  // Also gives the mesh of the last.
  std::vector<Sharding> read_list(Scanner& scanner, const std::vector<Shape>& shapes, TextDevices& devices,
                                  Mesh& mesh) const;

  std::map<std::string, Mesh> meshes_;
};

}  // namespace stretto::hlo
