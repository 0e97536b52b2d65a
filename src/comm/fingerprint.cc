#include "comm/fabric.h"
#include "ir/hlo_printer.h"

namespace stretto {
namespace {

// Hashes the constants, whose text would be slow to make, and blanks what only means something in one process.
uint64_t strip(Computation& computation, uint64_t hash) {
  for (const auto& instruction : computation.instructions()) {
    if (const auto* literal = std::get_if<Literal>(&instruction->attributes)) {
      const auto bytes = static_cast<size_t>(literal->shape().bytes());
      hash = hash_combine(hash + 1,
                          std::hash<std::string_view>()({reinterpret_cast<const char*>(literal->data()), bytes}));
    }
    if (auto* call = std::get_if<CustomCall>(&instruction->attributes)) call->attributes.clear();
    if (auto* channel = std::get_if<Channel>(&instruction->attributes)) channel->id = 0;
    for (const auto& body : instruction->bodies) hash = strip(*body, hash);
  }
  return hash;
}

}  // namespace

uint64_t program_fingerprint(const Module& module) {
  Module copy = module.clone();
  copy.name = "program";
  copy.donated_parameters.clear();
  const uint64_t constants = strip(*copy.entry, 0);
  const std::string text = print_hlo(copy, {.metadata = false, .large_constants = false, .names = false});
  return hash_combine(constants, std::hash<std::string>()(text));
}

}  // namespace stretto
