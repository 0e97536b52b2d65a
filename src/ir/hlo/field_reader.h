// The `name=value` fields of one instruction. A value is read only if it is asked for, so unknown ones are skipped.
#pragma once

#include "ir/hlo/fields.h"
#include "ir/hlo/scanner.h"

namespace stretto::hlo {

class FieldReader final : public FieldVisitor {
 public:
  // Passes over `, name=value` for as long as there is a comma.
  static FieldReader after_commas(Scanner& scanner);
  // Passes over `{name=value name=value}`.
  static FieldReader in_braces(Scanner& scanner);

  // A scanner at the field's value.
  std::optional<Scanner> find(std::string_view name) const;
  Scanner get(std::string_view name) const;
  bool has_word(std::string_view name, std::string_view word) const;

  void integer(std::string_view name, int64_t& value, std::optional<int64_t> usual) override;
  void word(std::string_view name, int& value, const std::vector<std::string_view>& words,
            std::optional<int> usual) override;
  void dims(std::string_view name, Dims& value, bool usually_empty) override;
  void slice(Slice& value) override;
  void padding(Padding& value) override;
  void window(std::vector<WindowDim>& value) override;
  void labels(Convolution& value) override;

 private:
  void skip_field(Scanner& scanner);

  std::vector<std::pair<std::string_view, Scanner>> fields_;
};

// Reads input_output_alias or output_to_operand_aliasing. For each leaf of `result`, gives the leaf of the tuple
// `sources` whose memory it takes over, or -1.
Dims flat_aliases(Scanner scanner, const Shape& result, const Shape& sources);

}  // namespace stretto::hlo
