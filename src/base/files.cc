#include "base/files.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include <dlfcn.h>
#include <sys/stat.h>

#include "base/error.h"

namespace stretto {
namespace {

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

[[noreturn]] void fail_to(const char* action, const std::string& path) {
  fail(errno == ENOENT ? ErrorCode::kNotFound : ErrorCode::kInvalidArgument, "cannot {} '{}': {}", action, path,
       std::strerror(errno));
}

}  // namespace

std::string read_file(const std::string& path) {
  File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail_to("read", path);
  std::string contents;
  char chunk[1 << 14];
  while (size_t count = std::fread(chunk, 1, sizeof chunk, file.get())) contents.append(chunk, count);
  if (std::ferror(file.get()) != 0) fail_to("read", path);
  return contents;
}

void write_file(const std::string& path, std::string_view contents) {
  File file(std::fopen(path.c_str(), "wbe"));
  if (!file || std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size() ||
      std::fflush(file.get()) != 0) {
    fail_to("write", path);
  }
}

void make_directories(const std::string& path) {
  size_t end = 0;
  do {
    end = path.find('/', end + 1);
    if (mkdir(path.substr(0, end).c_str(), 0777) != 0 && errno != EEXIST) fail_to("make the directory", path);
  } while (end != std::string::npos);
}

std::string library_directory() {
  Dl_info info = {};
  dladdr(reinterpret_cast<void*>(&library_directory), &info);
  const std::string path = info.dli_fname == nullptr ? "" : info.dli_fname;
  return path.find('/') == std::string::npos ? "." : path.substr(0, path.rfind('/'));
}

}  // namespace stretto
