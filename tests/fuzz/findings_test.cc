// One input for each kind of fault that the fuzzers have found.
#include <cstring>

#include <elf.h>
#include <gtest/gtest.h>

#include "compiler/serialise.h"
#include "cpu/object_loader.h"
#include "fuzz/targets.h"
#include "ir/elements.h"
#include "pjrt/custom_partitioning.h"

namespace stretto::fuzz {
namespace {

// `text`, with another value for the first field of that name.
std::string with_field(std::string text, const std::string& name, std::string_view value) {
  const size_t start = text.find(name + ": ") + name.size() + 2;
  return text.replace(start, text.find_first_of(" \n", start) - start, value);
}

TEST(Findings, AFieldOfTheWrongWireTypeDoesNotAbort) {
  for (const std::string_view field : {"\x38\x01", "\x18\x01"}) {  // Numbers, where messages belong.
    EXPECT_FALSE(run_protos("\5" + std::string(field)));
  }
}

TEST(Findings, ATableCannotHaveMoreDevicesThanAProgram) {
  const std::string table = protos_seeds()[3];
  EXPECT_TRUE(run_protos(with_field(table, "num_devices_per_group", "64")));
  EXPECT_FALSE(run_protos(with_field(table, "num_devices_per_group", "9223372036854775807")));
}

TEST(Findings, CountsThatAreMultipliedCannotOverflow) {
  for (const char* name : {"cores", "vector_bytes"}) {
    EXPECT_TRUE(run_cluster(with_field(cluster_seeds()[0], name, "1000000"))) << name;
    EXPECT_FALSE(run_cluster(with_field(cluster_seeds()[0], name, "72057594037927936"))) << name;
  }
}

TEST(Findings, APeerMustDescribeAPossibleMachine) {
  const std::string record = network_seeds()[0];
  EXPECT_TRUE(run_network(with_field(record, "devices", "3")));
  for (const char* name : {"devices", "threads", "isa", "bf16_unit", "l1_bytes", "l2_bytes", "memory_limit"}) {
    EXPECT_FALSE(run_network(with_field(record, name, "-1"))) << name;
  }
}

TEST(Findings, ACustomCallMayHaveANameLikeOneOfThePartitioner) {
  EXPECT_TRUE(
      run_hlo(R"(main { x = f32[2] parameter(0)  y = f32[3] custom-call(x), custom_call_target="SPMDShape" })"));
}

// The importer makes zeros to stand in for shards, whatever their type.
TEST(Findings, ATokenHasNoBitsToSet) { EXPECT_EQ(scalar_literal(ElementType::kToken, 0).shape().bytes(), 0); }

TEST(Findings, AStoredPartitioningMustFitItsCall) {
  const std::string sample = executable_seeds()[1];
  const auto loads = [&](const char* operand_sharding) {
    StoredProgram stored = deserialise(sample);
    pjrt::AnsweredSource source(stored.source);
    if (operand_sharding != nullptr) source.replies.at(1) = operand_sharding;
    const std::string changed = source.bytes();
    return run_executable(serialise({changed, stored.options, stored.target, ""}));
  };
  EXPECT_TRUE(loads(nullptr));
  EXPECT_FALSE(loads("{replicated}"));
}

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
