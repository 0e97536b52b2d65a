#include "base/version.h"

#include <cstring>
#include <span>

#include <fmt/core.h>
#include <link.h>

#include "base/integers.h"

// The linker's name for the start of the file that it is making.
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;  // NOLINT(bugprone-reserved-identifier)

namespace stretto {
namespace {

std::string find_build_id() {
  constexpr size_t kBytesShown = 8;
  const auto* file = reinterpret_cast<const unsigned char*>(&__ehdr_start);
  const auto* segments = reinterpret_cast<const ElfW(Phdr)*>(file + __ehdr_start.e_phoff);
  std::string id;
  for (const ElfW(Phdr) & segment : std::span(segments, __ehdr_start.e_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    for (size_t offset = 0; offset + sizeof(ElfW(Nhdr)) <= segment.p_filesz;) {
      ElfW(Nhdr) note;
      std::memcpy(&note, file + segment.p_offset + offset, sizeof note);
      offset += sizeof note + round_up(note.n_namesz, 4);
      for (size_t i = 0; note.n_type == NT_GNU_BUILD_ID && i < std::min<size_t>(note.n_descsz, kBytesShown); ++i) {
        id += fmt::format("{:02x}", file[segment.p_offset + offset + i]);
      }
      offset += round_up(note.n_descsz, 4);
    }
  }
  return id;
}

}  // namespace

std::string_view version() { return STRETTO_VERSION; }

const std::string& build_id() {
  static const std::string id = find_build_id();
  return id;
}

}  // namespace stretto
