// Loads, stores, atomics and asynchronous copies, and the checks on each access.
#include <algorithm>

#include "base/error.h"
#include "cuda/emulator/warp.h"

namespace stretto::ptx {
namespace {

constexpr uint64_t kSectorBytes = 32;

void require_within(uint64_t offset, uint32_t bytes, uint64_t size, const char* space) {
  if (offset < size && bytes <= size - offset) return;
  fail(ErrorCode::kInternal, "out of bounds: {} bytes at {} of {} bytes of {} memory", bytes,
       static_cast<int64_t>(offset), size, space);
}

uint64_t shared_offset(const Block& block, uint64_t address, uint32_t bytes) {
  const auto offset = static_cast<uint32_t>(address);
  const uint32_t fixed = block.kernel.signature.static_shared_bytes;
  const bool is_dynamic = offset >= kDynamicShared / 2;
  const uint32_t within = is_dynamic ? offset - kDynamicShared : offset;
  require_within(within, bytes, is_dynamic ? block.launch.dynamic_shared_bytes : fixed, "shared");
  return within + (is_dynamic ? fixed : 0);
}

std::byte* global_bytes(Block& block, uint64_t address, uint32_t bytes, bool writes) {
  if (address >= kModuleWindow && !writes) {
    require_within(address - kModuleWindow, bytes, block.program.data.size(), "the module's");
    return const_cast<std::byte*>(block.program.data.data()) + (address - kModuleWindow);
  }
  Region& region = block.last_region;
  if (address - region.address >= region.bytes) region = block.launch.memory(address);
  require_within(address - region.address, bytes, region.bytes, "global");
  if (block.launch.on_access) block.launch.on_access(address, bytes, writes);
  return region.data + (address - region.address);
}

Space space_of(const Instruction& instruction) {
  if (instruction.has("global") || instruction.has("const")) return Space::kGlobal;
  if (instruction.has("shared") || instruction.has("shared::cta")) return Space::kShared;
  if (instruction.has("local")) return Space::kLocal;
  return instruction.has("param") ? Space::kParameter : Space::kGeneric;
}

uint64_t address_in(const Warp& warp, const Operand& operand, int lane) {
  return warp.registers[operand.registers[0]][lane] + operand.offset;
}

void count_traffic(Warp& warp, const Operand& address, Mask lanes, uint32_t bytes) {
  std::array<uint64_t, kLanes> sectors;
  auto end = sectors.begin();
  for_each_lane(lanes, [&](int lane) {
    const uint64_t sector = address_in(warp, address, lane) / kSectorBytes;
    if (end == sectors.begin() || end[-1] != sector) *end++ = sector;
  });
  if (!std::is_sorted(sectors.begin(), end)) std::sort(sectors.begin(), end);
  warp.block.counts.global_sectors += std::unique(sectors.begin(), end) - sectors.begin();
  warp.block.counts.global_bytes += int64_t{bytes} * std::popcount(lanes);
}

using Places = std::array<std::byte*, kLanes>;

// Lanes whose bytes follow each other, or are the same, are checked as one access.
void find_global(Warp& warp, const Operand& address, Mask lanes, uint32_t bytes, uint32_t element_bytes, bool writes,
                 Places& places) {
  while (lanes != 0) {
    const uint64_t first = address_in(warp, address, std::countr_zero(lanes));
    if ((first & (bytes - 1)) != 0) fail(ErrorCode::kInternal, "misaligned: {} bytes at {:#x}", bytes, first);
    const Mask before = lanes;
    uint64_t last = first;
    for (; lanes != 0; lanes &= lanes - 1) {
      const uint64_t next = address_in(warp, address, std::countr_zero(lanes));
      if (next != last && next != last + bytes) break;
      last = next;
    }
    std::byte* data = global_bytes(warp.block, first, last - first + bytes, writes);
    for_each_lane(before & ~lanes, [&](int lane) { places[lane] = data + (address_in(warp, address, lane) - first); });
    if (first >= kModuleWindow || !warp.block.last_region.finds_races) continue;
    for_each_lane(before & ~lanes, [&](int lane) {
      record_global(warp, lane, address_in(warp, address, lane), bytes, element_bytes, writes);
    });
  }
}

// The lowest and the highest address stand for all, unless they are in different parts of shared memory.
void find_shared(Warp& warp, const Operand& address, Mask lanes, uint32_t bytes, bool writes, Places& places) {
  Offsets offsets;
  uint32_t lowest = UINT32_MAX, highest = 0, any_bits = 0;
  const auto first = static_cast<uint32_t>(address_in(warp, address, std::countr_zero(lanes)));
  for (int lane = 0; lane < kLanes; ++lane) offsets[lane] = address_in(warp, address, lane);
  for_each_lane(~lanes, [&](int lane) { offsets[lane] = first; });
  for (uint32_t offset : offsets) {
    lowest = std::min(lowest, offset);
    highest = std::max(highest, offset);
    any_bits |= offset;
  }
  Block& block = warp.block;
  const uint32_t shift = shared_offset(block, lowest, bytes) - lowest;
  if ((any_bits & (bytes - 1)) != 0 || shared_offset(block, highest, bytes) != highest + shift) {
    for_each_lane(lanes,
                  [&](int lane) { places[lane] = access(warp, lane, Space::kShared, offsets[lane], bytes, writes); });
    return;
  }
  for (int lane = 0; lane < kLanes; ++lane) places[lane] = block.shared.data() + (offsets[lane] += shift);
  record_shared(warp, lanes, offsets, bytes, writes);
}

template <typename Element>
void decode_transfer(Instruction& instruction, bool writes) {
  const Operand address = instruction.operands.at(writes ? 0 : 1);
  const std::vector<int> values = instruction.operands.at(writes ? 1 : 0).registers;
  const Width width(instruction.types.at(0));
  const Space space = space_of(instruction);
  const auto bytes = static_cast<uint32_t>(values.size() * sizeof(Element));
  instruction.run = [=](Warp& warp, Mask lanes) {
    Places places;
    if (space == Space::kGlobal) {
      count_traffic(warp, address, lanes, bytes);
      find_global(warp, address, lanes, bytes, sizeof(Element), writes, places);
    } else if (space == Space::kShared) {
      find_shared(warp, address, lanes, bytes, writes, places);
    } else if (const uint64_t at = address_in(warp, address, 0); space == Space::kParameter && at < kCallParameters) {
      places.fill(access(warp, 0, space, at, bytes, writes));
    } else {
      if (space == Space::kShared) count_bank_conflicts(warp, address, lanes, bytes);
      for_each_lane(lanes, [&](int lane) {
        places[lane] = access(warp, lane, space, address_in(warp, address, lane), bytes, writes);
      });
    }
    for (size_t i = 0; i < values.size(); ++i) {
      Register& value = warp.registers[values[i]];
      if (writes) {
        for_each_lane(
            lanes, [&](int lane) { std::memcpy(places[lane] + i * sizeof(Element), &value[lane], sizeof(Element)); });
        continue;
      }
      for_each_lane(lanes, [&, extend = width](int lane) {
        Element element;
        std::memcpy(&element, places[lane] + i * sizeof element, sizeof element);
        value[lane] = extend(element);
      });
    }
  };
}

template <typename T>
T after_atomic(std::string_view name, T old, T b, T c) {
  if (name == "add") return static_cast<T>(static_cast<uint64_t>(old) + b);
  if (name == "min" || name == "max") return name == "min" ? std::min(old, b) : std::max(old, b);
  if (name == "and" || name == "or") return name == "and" ? old & b : old | b;
  if (name == "cas") return old == b ? c : old;
  return name == "xor" ? old ^ b : b;
}

// They need no barrier among themselves, so they are not recorded.
template <typename T>
bool decode_atomic(Instruction& instruction) {
  const std::string_view name = instruction.words.end()[-2];
  const std::string_view known[] = {"add", "min", "max", "and", "or", "xor", "cas", "exch"};
  if (std::ranges::find(known, name) == std::end(known)) return false;
  const size_t first = instruction.words[0] == "atom" ? 1 : 0;
  const Operand address = instruction.operands.at(first);
  const int result = first == 1 ? instruction.reg(0) : kDiscarded;
  const int b = instruction.reg(first + 1), c = instruction.operands.back().registers[0];
  const Space space = space_of(instruction);
  instruction.run = [=](Warp& warp, Mask lanes) {
    for_each_lane(lanes, [&](int lane) {
      Block& block = warp.block;
      const uint64_t at = address_in(warp, address, lane);
      const bool is_shared = space == Space::kShared || at / kSharedWindow == 1;
      std::byte* data = is_shared ? &block.shared[shared_offset(block, at, sizeof(T))]
                                  : access(warp, lane, space, at, sizeof(T), true);
      T old;
      std::memcpy(&old, data, sizeof old);
      const T updated = after_atomic<T>(name, old, warp.registers[b][lane], warp.registers[c][lane]);
      std::memcpy(data, &updated, sizeof updated);
      warp.registers[result][lane] = old;
    });
  };
  return true;
}

void start_copy(Warp& warp, int lane, const std::vector<Operand>& operands) {
  const auto bytes = static_cast<uint32_t>(warp.registers[operands[2].registers[0]][lane]);
  const auto read = static_cast<uint32_t>(warp.registers[operands.back().registers[0]][lane]);
  const uint64_t source = address_in(warp, operands[1], lane);
  if (read > bytes || bytes > 16) fail(ErrorCode::kInternal, "a copy of {} bytes reads {}", bytes, read);
  if (read > 0 && source % bytes != 0) fail(ErrorCode::kInternal, "misaligned: {} bytes at {:#x}", bytes, source);
  Block& block = warp.block;
  const auto target =
      access(warp, lane, Space::kShared, address_in(warp, operands[0], lane), bytes, true) - block.shared.data();
  PendingCopy copy{lane, warp.committed_groups[lane], static_cast<uint32_t>(target), bytes};
  if (read > 0) std::memcpy(copy.data.data(), global_bytes(block, source, read, false), read);
  set_writer(block, copy, Touch{kInFlight});
  warp.copies.push_back(copy);
}

void finish_copies(Warp& warp, Mask lanes, uint32_t groups_left) {
  std::erase_if(warp.copies, [&](const PendingCopy& copy) {
    if ((lanes >> copy.lane & 1) == 0 || copy.group + groups_left >= warp.committed_groups[copy.lane]) return false;
    set_writer(warp.block, copy, Touch());
    record_shared(warp, copy.lane, copy.target, copy.bytes, true);
    std::memcpy(&warp.block.shared[copy.target], copy.data.data(), copy.bytes);
    return true;
  });
}

void decode_async_copy(Instruction& instruction) {
  const std::vector<Operand> operands = instruction.operands;
  const bool waits_for_all = instruction.has("wait_all");
  const bool commits = waits_for_all || instruction.has("commit_group");
  const bool waits = waits_for_all || instruction.has("wait_group");
  instruction.run = [=](Warp& warp, Mask lanes) {
    if (commits) for_each_lane(lanes, [&](int lane) { ++warp.committed_groups[lane]; });
    if (waits) finish_copies(warp, lanes, waits_for_all ? 0 : warp.registers[operands[0].registers[0]][0]);
    if (commits || waits) return;
    count_traffic(warp, operands[1], lanes, warp.registers[operands[2].registers[0]][0]);
    count_bank_conflicts(warp, operands[0], lanes, warp.registers[operands[2].registers[0]][0]);
    for_each_lane(lanes, [&](int lane) { start_copy(warp, lane, operands); });
  };
}

}  // namespace

std::byte* access(Warp& warp, int lane, Space space, uint64_t address, uint32_t bytes, bool writes) {
  Block& block = warp.block;
  if ((address & (bytes - 1)) != 0) fail(ErrorCode::kInternal, "misaligned: {} bytes at {:#x}", bytes, address);
  if (space == Space::kGeneric && address / kSharedWindow == 1) space = Space::kShared;
  if (space == Space::kGeneric && address / kSharedWindow == 2) space = Space::kLocal;
  if (space == Space::kGeneric || space == Space::kGlobal) return global_bytes(block, address, bytes, writes);
  if (space == Space::kShared) {
    const uint64_t offset = shared_offset(block, address, bytes);
    record_shared(warp, lane, offset, bytes, writes);
    return &block.shared[offset];
  }
  auto offset = static_cast<uint32_t>(address);
  if (space == Space::kParameter && offset < kCallParameters) {
    require_within(offset, bytes, writes ? 0 : block.launch.parameters.size(), "parameter");
    return const_cast<std::byte*>(&block.launch.parameters[offset]);
  }
  if (space == Space::kParameter) offset -= kCallParameters;
  require_within(offset, bytes, block.kernel.local_bytes, "local");
  return &warp.locals[lane * block.kernel.local_bytes + offset];
}

int shared_grain_bits(const Instruction& instruction) {
  const std::string_view name = instruction.words[0];
  if (name == "cp") return instruction.has("ca") ? 2 : 4;
  if (space_of(instruction) != Space::kShared || name == "ldmatrix") return 4;
  if (name != "ld" && name != "st") return 0;
  const size_t count = instruction.operands.at(name == "st" ? 1 : 0).registers.size();
  return std::countr_zero(count * instruction.types.at(0).bytes());
}

// Lanes are served in turns of 128 bytes. Those that want the same word share it.
void count_bank_conflicts(Warp& warp, const Operand& address, Mask lanes, uint32_t bytes) {
  const uint32_t unit = std::max(bytes, 4U), turn_lanes = 128 / unit;
  std::array<uint32_t, kLanes> served{};  // by turn and bank: one more than the number of the unit
  for_each_lane(lanes, [&](int lane) {
    const uint32_t wanted = static_cast<uint32_t>(address_in(warp, address, lane)) >> std::countr_zero(unit);
    uint32_t& bank = served[(lane & -turn_lanes) | (wanted & (turn_lanes - 1))];
    warp.block.counts.bank_conflicts += bank != 0 && bank != wanted + 1 ? 1 : 0;
    bank = wanted + 1;
  });
}

bool decode_memory(Instruction& instruction) {
  const std::string_view name = instruction.words[0];
  if (name == "ld" || name == "st") {
    constexpr std::array kByWidth = {decode_transfer<uint8_t>, decode_transfer<uint16_t>, decode_transfer<uint32_t>,
                                     decode_transfer<uint64_t>};
    kByWidth.at(std::countr_zero<unsigned>(instruction.types.at(0).bytes()))(instruction, name == "st");
  } else if (name == "cp" && !instruction.has("bulk")) {
    decode_async_copy(instruction);
  } else if (name == "membar" || name == "fence" || name == "prefetch") {
    instruction.run = [](Warp&, Mask) {};
  } else if (name == "atom" || name == "red") {
    const Type type = instruction.types.at(0);
    if (type.kind == 'f' || type.kind == 'h')
      fail(ErrorCode::kInvalidArgument, "'{}' adds in any order", instruction.text);
    if (type.bits == 32)
      return type.kind == 's' ? decode_atomic<int32_t>(instruction) : decode_atomic<uint32_t>(instruction);
    return type.bits == 64 &&
           (type.kind == 's' ? decode_atomic<int64_t>(instruction) : decode_atomic<uint64_t>(instruction));
  } else {
    return false;
  }
  return true;
}

}  // namespace stretto::ptx
