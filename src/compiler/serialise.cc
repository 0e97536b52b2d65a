#include "compiler/serialise.h"

#include <cstring>

#include "base/error.h"
#include "base/integers.h"
#include "base/version.h"
#include "compiler/back_end.h"
#include "compiler/target_machine.h"
#include "cpu/library/machine.h"
#include "cuda/driver/gpu.h"
#include "numerics/version.h"

namespace stretto {
namespace {

// Then come the four parts, each after its size, and the checksum of all that precedes it.
constexpr std::string_view kMagic = "Stretto executable 1\n";

[[noreturn]] void reject(const char* reason) {
  fail(ErrorCode::kInvalidArgument, "cannot load a serialised executable: {}", reason);
}

void append_word(std::string& bytes, uint64_t word) { bytes.append(reinterpret_cast<const char*>(&word), sizeof word); }

std::string_view take(std::string_view& bytes, uint64_t size) {
  if (size > bytes.size()) reject("it is cut short");
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return taken;
}

// Of up to eight bytes.
uint64_t word_of(std::string_view bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data(), bytes.size());
  return word;
}

std::string describe_device(const Flags& flags) {
  if (flags.uses_gpus()) {
    const cuda::GpuDescription& gpu = target_gpu().description;
    return fmt::format("{}, sm_{}, {} multiprocessors", gpu.name, gpu.architecture, gpu.multiprocessors);
  }
  const cpu::Machine machine = target_machine(flags);
  return fmt::format("{}, {} threads, caches {}K and {}K", name_of(machine.isa), machine.threads,
                     machine.l1_bytes >> 10, machine.l2_bytes >> 10);
}

}  // namespace

std::string describe_target(const Flags& flags) {
  const std::string flag_text = code_flags_text(flags);
  return fmt::format("Stretto {} (build {}, numerics {}; {}){}{}", version(), build_id(), kNumericsVersion,
                     describe_device(flags), flag_text.empty() ? "" : " ", flag_text);
}

std::string serialise(const StoredProgram& program) {
  std::string bytes(kMagic);
  for (std::string_view part : {program.source, program.options, program.target, program.code}) {
    append_word(bytes, part.size());
    bytes += part;
  }
  append_word(bytes, checksum(bytes));
  return bytes;
}

StoredProgram deserialise(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) reject("it was not written by this version of Stretto");
  std::string_view rest = bytes.substr(kMagic.size());
  StoredProgram program;
  for (std::string_view* part : {&program.source, &program.options, &program.target, &program.code}) {
    *part = take(rest, word_of(take(rest, sizeof(uint64_t))));
  }
  const uint64_t actual = checksum(bytes.substr(0, bytes.size() - rest.size()));
  if (word_of(take(rest, sizeof(uint64_t))) != actual) reject("it is damaged");
  return program;
}

uint64_t checksum(std::string_view bytes) {
  uint64_t sum = bytes.size();
  while (bytes.size() > sizeof(uint64_t)) sum = hash_combine(sum, word_of(take(bytes, sizeof(uint64_t))));
  return bytes.empty() ? sum : hash_combine(sum, word_of(bytes));
}

}  // namespace stretto
