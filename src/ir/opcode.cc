#include "ir/opcode.h"

namespace stretto {
namespace {

struct OpcodeInfo {
  Opcode opcode;
  std::string_view name;
  int arity;
  bool elementwise;
};

constexpr OpcodeInfo kOpcodes[] = {
#define STRETTO_ROW(opcode, name, arity, elementwise) {Opcode::opcode, name, arity, elementwise},
    STRETTO_OPCODES(STRETTO_ROW)
#undef STRETTO_ROW
};

const OpcodeInfo& info(Opcode opcode) { return kOpcodes[static_cast<int>(opcode)]; }

}  // namespace

std::string_view name_of(Opcode opcode) { return info(opcode).name; }
int arity_of(Opcode opcode) { return info(opcode).arity; }
bool is_elementwise(Opcode opcode) { return info(opcode).elementwise; }

std::optional<Opcode> opcode_named(std::string_view name) {
  for (const OpcodeInfo& row : kOpcodes) {
    if (row.name == name) return row.opcode;
  }
  return std::nullopt;
}

}  // namespace stretto
