#include "tune/stores.h"

#include <cstdlib>
#include <cstring>
#include <ctime>

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"

namespace stretto::tune {
namespace {

constexpr std::string_view kEntryPrefix = "stretto-";
constexpr std::string_view kEntrySuffix = ".textproto";
// No living writer holds a temporary file for this long.
constexpr int kAbandonedSeconds = 600;

std::string variable(const char* name, const std::string& path) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0')
    fail(ErrorCode::kFailedPrecondition, "the path '{}' needs the environment variable {}, which is not set", path,
         name);
  return value;
}

template <typename Action>
auto or_fail(std::string_view what, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(ErrorCode::kFailedPrecondition, "{}: {}", what, error.what());
  }
}

std::string unwritable(const std::string& directory) {
  return fmt::format("the autotune cache directory '{}' is not writable", directory);
}

}  // namespace

std::string resolve_test_prefix(const std::string& path) {
  const std::string first = path.substr(0, path.find('/'));
  const std::string rest = path.substr(first.size());
  if (first == "TEST_UNDECLARED_OUTPUTS_DIR") return variable("TEST_UNDECLARED_OUTPUTS_DIR", path) + rest;
  if (first != "TEST_WORKSPACE") return path;
  const std::string sources = variable("TEST_SRCDIR", path);
  return sources + "/" + variable("TEST_WORKSPACE", path) + rest;
}

Format format_of(std::string_view path) {
  for (std::string_view suffix : {".txt", ".textproto", ".txtpb", ".pbtxt", ".prototxt"}) {
    if (path.ends_with(suffix)) return Format::kText;
  }
  return Format::kBinary;
}

Results read_results_file(const std::string& path) {
  return parse_results(or_fail("no tuning results", [&] { return read_file(path); }), format_of(path), path);
}

void write_results_file(const std::string& path, const Results& results) {
  const std::string bytes = print_results(results, format_of(path));
  or_fail(fmt::format("the tuning results were not written to '{}'", path), [&] {
    if (const size_t slash = path.rfind('/'); slash != std::string::npos && slash > 0)
      make_directories(path.substr(0, slash));
    replace_file(path, bytes);
  });
}

std::string ResultsDirectory::path_of(const Key& key) const {
  return fmt::format("{}/{}{}{}", path_, kEntryPrefix, key.digest(), kEntrySuffix);
}

std::optional<Result> ResultsDirectory::read(const Key& key) const {
  const std::string path = path_of(key);
  if (access(path.c_str(), F_OK) != 0) return std::nullopt;
  try {
    const Results results = read_results_file(path);
    if (const Result* result = find_result(results, key)) return *result;
    warn("{} is ignored: it holds no result for the kernel that it is named after", path);
  } catch (const Error& error) {
    warn("a damaged tuning result is ignored: {}", error.what());
  }
  return std::nullopt;
}

void ResultsDirectory::create() const {
  or_fail(unwritable(path_), [&] { make_directories(path_); });
  if (!is_directory(path_)) fail(ErrorCode::kFailedPrecondition, "{}: it is not a directory", unwritable(path_));
}

void ResultsDirectory::check_writable() const {
  create();
  if (access(path_.c_str(), W_OK | X_OK) != 0)
    fail(ErrorCode::kFailedPrecondition, "{}: {}", unwritable(path_), std::strerror(errno));
}

void ResultsDirectory::write(const Key& key, const Result& result) const {
  const std::string text = print_results({{key, result}}, Format::kText);
  or_fail(unwritable(path_), [&] {
    make_directories(path_ + "/tmp");
    replace_file(path_of(key), text, path_ + "/tmp");
  });
}

ResultsDirectory::Contents ResultsDirectory::contents() const {
  Contents contents;
  for (const std::string& name : list_directory(path_)) {
    if (!name.starts_with(kEntryPrefix) || !name.ends_with(kEntrySuffix)) continue;
    const std::string path = path_ + "/" + name;
    const std::string text = read_file(path);
    Results one;
    try {
      one = parse_results(text, Format::kText, path);
    } catch (const Error&) {
      one.clear();
    }
    if (one.size() == 1 && path_of(one.begin()->first) == path) {
      contents.results.merge(one);
    } else {
      contents.damaged.push_back(path);
    }
  }
  if (!is_directory(path_ + "/tmp")) return contents;
  for (const std::string& name : list_directory(path_ + "/tmp")) {
    const std::string path = path_ + "/tmp/" + name;
    struct stat status = {};
    if (name.starts_with(kEntryPrefix) && stat(path.c_str(), &status) == 0 &&
        std::time(nullptr) - status.st_mtime > kAbandonedSeconds) {
      contents.abandoned.push_back(path);
    }
  }
  return contents;
}

}  // namespace stretto::tune
