#include "ir/hlo/field_reader.h"

#include "ir/hlo/shapes.h"

namespace stretto::hlo {
namespace {

constexpr size_t kMaxFields = 256;

// 1x2x3, or with several numbers to each dimension, 0_1x2_2.
std::vector<Dims> read_by_dimension(Scanner& scanner, size_t fewest, size_t most) {
  std::vector<Dims> dimensions;
  do {
    Dims& numbers = dimensions.emplace_back(Dims{scanner.integer()});
    while (numbers.size() < most && scanner.accept("_")) numbers.push_back(scanner.integer());
    if (numbers.size() < fewest) scanner.expected("'_' and the padding at the high end");
    numbers.resize(most);
  } while (scanner.accept("x"));
  return dimensions;
}

void read_label_group(Scanner& scanner, const LabelGroup& group, Convolution& convolution) {
  scanner.expect(group.before);
  Scanner start = scanner;
  std::string labels;
  for (char c = scanner.peek(); is_digit(c) || contains(group.letters, c); c = scanner.peek()) {
    labels += c;
    scanner.skip_past(c);
  }
  const auto dimension_of = [&](char label) {
    const int64_t dim = position_of(labels, label);
    if (dim < 0) start.expected(fmt::format("the label '{}' in this group", label));
    return dim;
  };
  for (int i = 0; i < 2; ++i) convolution.*group.lettered[i] = dimension_of(group.letters[i]);
  for (size_t i = 2; i < labels.size(); ++i)
    (convolution.*group.spatial).push_back(dimension_of(static_cast<char>('0' + i - 2)));
}

}  // namespace

void FieldReader::skip_field(Scanner& scanner) {
  Scanner start = scanner;
  const std::string_view name = scanner.word("an attribute's name");
  if (find(name)) start.reject(fmt::format("expected the attribute '{}' only once", name));
  if (fields_.size() == kMaxFields) start.reject(fmt::format("expected no more than {} attributes", kMaxFields));
  scanner.expect("=");
  fields_.emplace_back(name, scanner);
  const bool is_mesh = Scanner(scanner).accept("mesh[");
  scanner.skip_value();
  // Groups along a mesh's axes are the one value with spaces in it.
  if (Scanner next = scanner; is_mesh && next.accept(",") && next.accept("device_ids=")) (scanner = next).skip_value();
  if (is_mesh && scanner.peek() == '{') scanner.skip_value();
}

FieldReader FieldReader::after_commas(Scanner& scanner) {
  FieldReader reader;
  while (scanner.accept(",")) reader.skip_field(scanner);
  return reader;
}

FieldReader FieldReader::in_braces(Scanner& scanner) {
  FieldReader reader;
  scanner.expect("{");
  while (!scanner.accept("}")) {
    reader.skip_field(scanner);
    scanner.accept(",");
  }
  return reader;
}

std::optional<Scanner> FieldReader::find(std::string_view name) const {
  for (const auto& [key, value] : fields_) {
    if (key == name) return value;
  }
  return std::nullopt;
}

Scanner FieldReader::get(std::string_view name) const {
  const std::optional<Scanner> value = find(name);
  if (!value) fail(ErrorCode::kInvalidArgument, "expected the attribute '{}'", name);
  return *value;
}

bool FieldReader::has_word(std::string_view name, std::string_view word) const {
  std::optional<Scanner> value = find(name);
  return value && value->accept_word(word);
}

void FieldReader::integer(std::string_view name, int64_t& value, std::optional<int64_t> usual) {
  if (usual && !find(name)) {
    value = *usual;
    return;
  }
  Scanner start = get(name);
  Scanner scanner = start;
  value = scanner.integer();
  if (Scanner(start).numeral() != std::to_string(value)) start.expected("an integer");
}

void FieldReader::word(std::string_view name, int& value, const std::vector<std::string_view>& words,
                       std::optional<int> usual) {
  if (usual && !find(name)) {
    value = *usual;
    return;
  }
  value = static_cast<int>(position_of(words, get(name).numeral()));
  if (value >= 0) return;
  std::string choices;
  for (std::string_view choice : words) choices += fmt::format("{}{}", choices.empty() ? "" : ", ", choice);
  get(name).expected("one of " + choices);
}

void FieldReader::dims(std::string_view name, Dims& value, bool usually_empty) {
  value = usually_empty && !find(name) ? Dims{} : get(name).integers();
}

void FieldReader::slice(Slice& value) {
  Scanner scanner = get("slice");
  scanner.list("{", "}", [&] {
    scanner.expect("[");
    value.starts.push_back(scanner.integer());
    scanner.expect(":");
    value.limits.push_back(scanner.integer());
    value.strides.push_back(scanner.accept(":") ? scanner.integer() : 1);
    scanner.expect("]");
  });
}

void FieldReader::padding(Padding& value) {
  std::optional<Scanner> scanner = find("padding");
  if (!scanner) return;
  // What follows the value might begin with an x.
  Scanner amounts = scanner->value();
  for (const Dims& numbers : read_by_dimension(amounts, 2, 3)) {
    value.low.push_back(numbers[0]);
    value.high.push_back(numbers[1]);
    value.interior.push_back(numbers[2]);
  }
}

void FieldReader::window(std::vector<WindowDim>& value) {
  std::optional<Scanner> scanner = find("window");
  if (!scanner) return;
  const FieldReader parts = in_braces(*scanner);
  for (auto [name, start] : parts.fields_) {
    const auto* field = std::find_if(std::begin(kWindowFields), std::end(kWindowFields),
                                     [key = name](const WindowField& row) { return row.name == key; });
    const bool is_pad = name == "pad";
    if (field == std::end(kWindowFields) && !is_pad && name != "rhs_reversal")
      start.reject(fmt::format("a window has no '{}'", name));
    Scanner numbers = start.value();
    const std::vector<Dims> dimensions = read_by_dimension(numbers, is_pad ? 2 : 1, is_pad ? 2 : 1);
    if (!numbers.at_end()) numbers.expected("'x' or the next part of the window");
    if (value.empty()) value.resize(dimensions.size());
    if (value.size() != dimensions.size()) start.expected(fmt::format("{} dimensions, as before", value.size()));
    for (size_t i = 0; i < value.size(); ++i) {
      if (field != std::end(kWindowFields)) {
        value[i].*field->member = dimensions[i][0];
      } else if (is_pad) {
        value[i].low = dimensions[i][0];
        value[i].high = dimensions[i][1];
      } else {
        value[i].reversed = dimensions[i][0] != 0;
      }
    }
  }
}

void FieldReader::labels(Convolution& value) {
  Scanner scanner = get("dim_labels").value();
  for (const LabelGroup& group : kLabelGroups) read_label_group(scanner, group, value);
}

Dims flat_aliases(Scanner scanner, const Shape& result, const Shape& sources) {
  Dims aliases(leaf_count(result), -1);
  const bool is_result_flat = is_flat(result), are_sources_flat = is_flat(sources);
  scanner.list("{", "}", [&] {
    const LeafRange to = find_part(result, scanner.integers(), is_result_flat);
    scanner.expect(":");
    scanner.expect("(");
    const int64_t source = scanner.integer();
    scanner.expect(",");
    const LeafRange from = find_part(sources, joined({source}, scanner.integers()), are_sources_flat);
    if (scanner.accept(",")) scanner.word("may-alias or must-alias");
    scanner.expect(")");
    for (int64_t i = 0; i < std::min(to.count, from.count); ++i) aliases[to.first + i] = from.first + i;
  });
  return aliases;
}

}  // namespace stretto::hlo
