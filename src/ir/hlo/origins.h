// An instruction's metadata. Newer dumps keep files and lines in tables at the top, which it refers to by number.
#pragma once

#include <unordered_map>

#include "ir/graph.h"
#include "ir/hlo/scanner.h"

namespace stretto::hlo {

class OriginReader {
 public:
  // Reads one table, if one comes next.
  bool read_table(Scanner& scanner);
  // `scanner` is at {op_name=...}.
  std::shared_ptr<const Origin> read_metadata(Scanner scanner);

 private:
  void read_row(std::string_view table, Scanner& scanner);

  std::unordered_map<int64_t, std::string> files_;
  std::unordered_map<int64_t, Origin> locations_, frames_;
};

}  // namespace stretto::hlo
