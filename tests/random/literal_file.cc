#include "random/literal_file.h"

#include "base/files.h"

namespace stretto::random {

void write_literals(const std::string& path, const std::vector<Literal>& literals) {
  std::string bytes;
  for (const Literal& literal : literals) {
    bytes.append(reinterpret_cast<const char*>(literal.data()), literal.shape().bytes());
  }
  write_file(path, bytes);
}

std::optional<std::vector<Literal>> read_literals(const std::string& path, const std::vector<Instruction*>& values) {
  const std::string bytes = read_file(path);
  std::string_view rest = bytes;
  std::vector<Literal> literals;
  for (const Instruction* value : values) {
    if (value->shape.bytes() > rest.size()) return std::nullopt;
    literals.emplace_back(value->shape, rest.data());
    rest.remove_prefix(value->shape.bytes());
  }
  if (!rest.empty()) return std::nullopt;
  return literals;
}

}  // namespace stretto::random
