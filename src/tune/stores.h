// Where tuning results are kept: all in a single file, or one to a file in a directory.
#pragma once

#include "tune/results.h"

namespace stretto::tune {

// Replaces a first segment TEST_UNDECLARED_OUTPUTS_DIR or TEST_WORKSPACE. Throws FAILED_PRECONDITION if a variable
// that this needs is not set.
std::string resolve_test_prefix(const std::string& path);

Format format_of(std::string_view path);

// Throws FAILED_PRECONDITION if it cannot be read, and INVALID_ARGUMENT if it cannot be understood.
Results read_results_file(const std::string& path);
// Throws FAILED_PRECONDITION, and then leaves the earlier file whole.
void write_results_file(const std::string& path, const Results& results);

// Any number of processes may use one at once. Each entry is a results file of its own, written in tmp/ and renamed
// into place. Other files, such as XLA's, are left alone.
class ResultsDirectory {
 public:
  explicit ResultsDirectory(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::string path_of(const Key& key) const;
  // A damaged entry is a miss, with a warning.
  std::optional<Result> read(const Key& key) const;

  // These throw FAILED_PRECONDITION, naming the directory.
  void create() const;
  void check_writable() const;
  void write(const Key& key, const Result& result) const;

  struct Contents {
    Results results;
    std::vector<std::string> damaged;    // paths of entries
    std::vector<std::string> abandoned;  // and of what writers that were killed left in tmp/
  };
  Contents contents() const;

 private:
  std::string path_;
};

}  // namespace stretto::tune
