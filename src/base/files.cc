#include "base/files.h"

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <memory>
#include <random>

#include <dirent.h>
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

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

std::string read_file(const std::string& path, const Limit& limit) {
  File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail_to("read", path);
  const auto check_size = [&](int64_t bytes) {
    if (bytes > limit.most) fail(ErrorCode::kResourceExhausted, "cannot read '{}': {}", path, limit.complaint());
  };
  std::string contents;
  if (struct stat status = {}; fstat(fileno(file.get()), &status) == 0 && S_ISREG(status.st_mode)) {
    check_size(status.st_size);
    contents.reserve(status.st_size);
  }
  char chunk[1 << 14];
  while (size_t count = std::fread(chunk, 1, sizeof chunk, file.get())) {
    check_size(static_cast<int64_t>(contents.size() + count));  // A pipe has no size, and may have no end.
    contents.append(chunk, count);
  }
  if (std::ferror(file.get()) != 0) fail_to("read", path);
  return contents;
}

void write_file(const std::string& path, std::string_view contents) {
  File file(std::fopen(path.c_str(), "wbe"));
  if (!file || std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size() ||
      std::fclose(file.release()) != 0) {  // A network file system may report a full disk only then.
    fail_to("write", path);
  }
}

void replace_file(const std::string& path, std::string_view contents, const std::string& temporary_directory) {
  // Renaming would replace a link, a pipe or a device with a file.
  struct stat status = {};
  const bool exists = lstat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    char target[PATH_MAX];
    if (!S_ISLNK(status.st_mode) || realpath(path.c_str(), target) == nullptr) return write_file(path, contents);
    return replace_file(target, contents);
  }
  const std::string stem =
      temporary_directory.empty() ? path : temporary_directory + "/" + path.substr(path.rfind('/') + 1);
  // Writers may be on other hosts, or in containers with equal process numbers.
  std::random_device random;
  const std::string temporary = fmt::format("{}.{:08x}{:08x}.tmp", stem, random(), random());
  try {
    write_file(temporary, contents);
    if (exists) chmod(temporary.c_str(), status.st_mode & 0777);
    if (std::rename(temporary.c_str(), path.c_str()) != 0) fail_to("write", path);
  } catch (const Error&) {
    std::remove(temporary.c_str());
    throw;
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

void make_writable_directory(const std::string& path) {
  make_directories(path);
  if (access((path + "/.").c_str(), W_OK | X_OK) != 0)
    fail(ErrorCode::kInvalidArgument, "cannot write to the directory '{}': {}", path, std::strerror(errno));
}

bool is_directory(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::vector<std::string> list_directory(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  if (!directory) fail_to("read the directory", path);
  std::vector<std::string> names;
  while (const dirent* entry = readdir(directory.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace stretto
