#include "cpu/object_loader.h"

#include <cstring>

#include <elf.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/integers.h"

namespace stretto::cpu {
namespace {

constexpr int64_t kStubBytes = 16;
constexpr int64_t kAlignment = 64;

struct Import {
  std::string_view name;
  void* address;
};

// The start of the memory has a stub for each, as they may be out of a direct call's reach.
const Import kImports[] = {
    {"memcpy", reinterpret_cast<void*>(&memcpy)},
    {"memmove", reinterpret_cast<void*>(&memmove)},
    {"memset", reinterpret_cast<void*>(&memset)},
};

void require(bool condition) {
  if (!condition) fail(ErrorCode::kInvalidArgument, "stored machine code is damaged");
}

// Stored code may ask for anything.
[[noreturn]] void fail_unknown(std::string_view what) {
  fail(ErrorCode::kInvalidArgument, "machine code cannot be loaded: it needs {}", what);
}

template <typename T>
void write(std::byte* place, T value) {
  std::memcpy(place, &value, sizeof value);
}

#if defined(__x86_64__)
constexpr int kMachine = EM_X86_64;
constexpr uint64_t kJumpToNextWord = 0x90900000000225ff;  // jmp *2(%rip)

void relocate(uint32_t type, std::byte* place, int64_t target) {
  if (type != R_X86_64_PC32 && type != R_X86_64_PLT32) fail_unknown(fmt::format("relocation {}", type));
  write(place, static_cast<int32_t>(target - reinterpret_cast<int64_t>(place)));
}
#else
constexpr int kMachine = EM_AARCH64;
constexpr uint64_t kJumpToNextWord = 0xd61f020058000050;  // ldr x16, 8; br x16

void relocate(uint32_t type, std::byte* place, int64_t target) {
  const auto here = reinterpret_cast<int64_t>(place);
  const auto set_field = [&](int first_bit, int bits, int64_t value) {
    uint32_t word = 0;
    std::memcpy(&word, place, sizeof word);
    const uint32_t mask = ((uint32_t{1} << bits) - 1) << first_bit;
    write(place, (word & ~mask) | (static_cast<uint32_t>(value) << first_bit & mask));
  };
  const auto set_page_offset = [&](int scale_bits) { set_field(10, 12, (target & 0xfff) >> scale_bits); };
  switch (type) {
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26:
      return set_field(0, 26, (target - here) >> 2);
    case R_AARCH64_ADR_PREL_PG_HI21:
      set_field(29, 2, (target >> 12) - (here >> 12));
      return set_field(5, 19, ((target >> 12) - (here >> 12)) >> 2);
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC:
      return set_page_offset(0);
    case R_AARCH64_LDST16_ABS_LO12_NC:
      return set_page_offset(1);
    case R_AARCH64_LDST32_ABS_LO12_NC:
      return set_page_offset(2);
    case R_AARCH64_LDST64_ABS_LO12_NC:
      return set_page_offset(3);
    case R_AARCH64_LDST128_ABS_LO12_NC:
      return set_page_offset(4);
    default:
      fail_unknown(fmt::format("relocation {}", type));
  }
}
#endif

class ObjectFile {
 public:
  // Its sections go at `end` and after, which moves on.
  ObjectFile(std::string_view bytes, int64_t& end) : bytes_(bytes) {
    const auto header = table<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr))[0];
    require(std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == kMachine);
    sections_ = table<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    size_t stored_bytes = 0;  // Sections that overlapped could take far more time and memory than the file.
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_NOBITS) require((stored_bytes += contents(section).size()) <= bytes.size());
      const bool loaded = (section.sh_flags & SHF_ALLOC) != 0 && section.sh_type == SHT_PROGBITS;
      offsets_.push_back(loaded ? end : -1);
      if (loaded) end = round_up(end + static_cast<int64_t>(contents(section).size()), kAlignment);
      if (section.sh_type != SHT_SYMTAB) continue;
      require(section.sh_link < sections_.size());
      symbols_ = table<Elf64_Sym>(section.sh_offset, section.sh_size);
      names_ = contents(sections_[section.sh_link]);
    }
  }

  void load(std::byte* memory, std::unordered_map<std::string, void*>& functions) const {
    for (size_t i = 0; i < sections_.size(); ++i) {
      if (offsets_[i] >= 0) std::memcpy(memory + offsets_[i], contents(sections_[i]).data(), sections_[i].sh_size);
    }
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_RELA || section.sh_info >= sections_.size() || offsets_[section.sh_info] < 0) continue;
      for (const Elf64_Rela& entry : table<Elf64_Rela>(section.sh_offset, section.sh_size)) {
        const uint64_t size = sections_[section.sh_info].sh_size;
        require(ELF64_R_SYM(entry.r_info) < symbols_.size() && size >= 4 && entry.r_offset <= size - 4);
        require(entry.r_addend == static_cast<int32_t>(entry.r_addend));
        const auto target = reinterpret_cast<int64_t>(memory + offset_of(symbols_[ELF64_R_SYM(entry.r_info)]));
        relocate(ELF64_R_TYPE(entry.r_info), memory + offsets_[section.sh_info] + entry.r_offset,
                 target + entry.r_addend);
      }
    }
    for (const Elf64_Sym& symbol : symbols_) {
      if (symbol.st_info == ELF64_ST_INFO(STB_GLOBAL, STT_FUNC))
        functions[std::string(name_of(symbol))] = memory + offset_of(symbol);
    }
  }

 private:
  std::string_view range(uint64_t offset, uint64_t size) const {
    require(offset <= bytes_.size() && size <= bytes_.size() - offset);
    return bytes_.substr(offset, size);
  }
  std::string_view contents(const Elf64_Shdr& section) const { return range(section.sh_offset, section.sh_size); }

  template <typename T>
  std::vector<T> table(uint64_t offset, uint64_t size) const {
    const std::string_view source = range(offset, size);
    std::vector<T> entries(size / sizeof(T));
    source.copy(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(T));
    return entries;
  }

  std::string_view name_of(const Elf64_Sym& symbol) const {
    require(symbol.st_name < names_.size());
    const std::string_view rest = names_.substr(symbol.st_name);
    return rest.substr(0, rest.find('\0'));
  }

  int64_t offset_of(const Elf64_Sym& symbol) const {
    if (symbol.st_shndx != SHN_UNDEF) {
      require(symbol.st_shndx < sections_.size() && offsets_[symbol.st_shndx] >= 0);
      require(symbol.st_value <= sections_[symbol.st_shndx].sh_size);
      return offsets_[symbol.st_shndx] + static_cast<int64_t>(symbol.st_value);
    }
    const Import* import = std::ranges::find(kImports, name_of(symbol), &Import::name);
    if (import == std::end(kImports)) fail_unknown(fmt::format("the function {:.80}", name_of(symbol)));
    return (import - kImports) * kStubBytes;
  }

  std::string_view bytes_;
  std::vector<Elf64_Shdr> sections_;
  Dims offsets_;  // by section, or -1 if it is not loaded
  std::vector<Elf64_Sym> symbols_;
  std::string_view names_;
};

}  // namespace

LoadedCode::LoadedCode(const std::vector<std::string>& objects) {
  if (objects.empty()) return;
  int64_t end = round_up(std::ssize(kImports) * kStubBytes, kAlignment);
  std::vector<ObjectFile> files;
  files.reserve(objects.size());
  for (const std::string& object : objects) files.emplace_back(object, end);

  void* mapped = mmap(nullptr, end, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) fail(ErrorCode::kResourceExhausted, "out of memory mapping {} bytes of code", end);
  memory_ = static_cast<std::byte*>(mapped);
  bytes_ = end;
  try {
    for (size_t i = 0; i < std::size(kImports); ++i) {
      write(memory_ + i * kStubBytes, kJumpToNextWord);
      write(memory_ + i * kStubBytes + sizeof kJumpToNextWord, kImports[i].address);
    }
    for (const ObjectFile& file : files) file.load(memory_, functions_);
    if (mprotect(memory_, bytes_, PROT_READ | PROT_EXEC) != 0) {
      fail(ErrorCode::kFailedPrecondition, "the system does not let this process run generated code: {}",
           std::strerror(errno));
    }
  } catch (...) {
    munmap(memory_, bytes_);
    throw;
  }
  __builtin___clear_cache(reinterpret_cast<char*>(memory_), reinterpret_cast<char*>(memory_ + bytes_));
}

LoadedCode::~LoadedCode() {
  if (memory_ != nullptr) munmap(memory_, bytes_);
}

void* LoadedCode::address_of(const std::string& name) const {
  const auto found = functions_.find(name);
  require(found != functions_.end());
  return found->second;
}

}  // namespace stretto::cpu
