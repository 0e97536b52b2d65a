// .npy files. The first byte of an input picks the shape that the file should have.
#include "cli/npy.h"

#include "base/files.h"
#include "fuzz/targets.h"

namespace stretto::fuzz {
namespace {

using enum ElementType;

const std::vector<Shape>& shapes() {
  static const std::vector<Shape> all = {{kF32, {2, 3}}, {kPred, {5}},   {kC64, {2, 1, 2}}, {kS4, {3, 2}},
                                         {kBF16, {}},    {kU64, {0, 4}}, {kF8E5M2, {2}}};
  return all;
}

}  // namespace

bool run_npy(std::string_view input) {
  if (input.empty()) return false;
  const Shape& shape = shapes()[static_cast<uint8_t>(input[0]) % shapes().size()];
  return accepts([&] { cli::read_npy(file_holding(input.substr(1)), shape); });
}

Seeds npy_seeds() {
  Seeds seeds;
  const std::string path = file_holding("");
  for (size_t i = 0; i < shapes().size(); ++i) {
    cli::write_npy(path, Literal(shapes()[i]));
    std::string seed = static_cast<char>(i) + read_file(path);
    seeds.push_back(seed);
    seeds.push_back(seed.replace(seed.find("False"), 5, " True"));
    seeds.push_back(seed.replace(seed.find('<'), 1, ">"));
  }
  return seeds;
}

}  // namespace stretto::fuzz
