// One input for each kind of fault that the fuzzers have found.
#include <cstring>

#include <elf.h>
#include <gmock/gmock.h>

#include "base/error.h"
#include "compiler/serialise.h"
#include "cpu/object_loader.h"
#include "fuzz/targets.h"

namespace stretto::fuzz {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

#if defined(__x86_64__)
// The stored object, after `change` to each entry of its sections of that type.
template <typename Entry>
void load_changed(uint32_t section_type, void (*change)(Entry&)) {
  const std::string stored = executable_seeds()[0];
  std::string object = stored.substr(stored.find(ELFMAG));
  const auto read = [&](auto& value, uint64_t offset) { std::memcpy(&value, &object[offset], sizeof value); };
  Elf64_Ehdr header;
  read(header, 0);
  for (size_t i = 0; i < header.e_shnum; ++i) {
    Elf64_Shdr section;
    read(section, header.e_shoff + i * sizeof section);
    for (size_t at = 0; section.sh_type == section_type && at < section.sh_size; at += sizeof(Entry)) {
      Entry entry;
      read(entry, section.sh_offset + at);
      change(entry);
      std::memcpy(&object[section.sh_offset + at], &entry, sizeof entry);
    }
  }
  const cpu::LoadedCode code({object});
}

TEST(Findings, DamagedMachineCodeIsTheFaultOfTheInput) {
  const auto loads = [](void (*change)(Elf64_Sym&)) { return accepts([&] { load_changed(SHT_SYMTAB, change); }); };
  EXPECT_TRUE(loads([](Elf64_Sym&) {}));
  EXPECT_FALSE(loads([](Elf64_Sym& symbol) { symbol.st_shndx = SHN_UNDEF; }));
  EXPECT_FALSE(loads([](Elf64_Sym& symbol) { symbol.st_value = INT64_MAX; }));
}
#endif

}  // namespace
}  // namespace stretto::fuzz
