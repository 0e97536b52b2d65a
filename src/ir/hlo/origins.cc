#include "ir/hlo/origins.h"

#include "ir/hlo/field_reader.h"

namespace stretto::hlo {
namespace {

int number_in(const FieldReader& fields, std::string_view name) {
  std::optional<Scanner> value = fields.find(name);
  return value ? static_cast<int>(value->integer()) : 0;
}

}  // namespace

bool OriginReader::read_table(Scanner& scanner) {
  for (std::string_view table : {"FileNames", "FunctionNames", "FileLocations", "StackFrames"}) {
    if (!scanner.accept_word(table)) continue;
    while (is_digit(scanner.peek())) read_row(table, scanner);
    return true;
  }
  return false;
}

void OriginReader::read_row(std::string_view table, Scanner& scanner) {
  const int64_t id = scanner.integer();
  if (table == "FileNames") {
    files_[id] = scanner.quoted();
  } else if (table == "FileLocations") {
    const FieldReader fields = FieldReader::in_braces(scanner);
    locations_[id] = {"", files_[number_in(fields, "file_name_id")], number_in(fields, "line")};
  } else if (table == "StackFrames") {
    frames_[id] = locations_[number_in(FieldReader::in_braces(scanner), "file_location_id")];
  } else {
    scanner.skip_value();
  }
}

std::shared_ptr<const Origin> OriginReader::read_metadata(Scanner scanner) {
  const FieldReader fields = FieldReader::in_braces(scanner);
  Origin origin = frames_[number_in(fields, "stack_frame_id")];
  if (auto name = fields.find("op_name")) origin.op_name = name->quoted();
  if (auto file = fields.find("source_file")) origin.file = file->quoted();
  if (fields.find("source_line")) origin.line = number_in(fields, "source_line");
  return std::make_shared<const Origin>(std::move(origin));
}

}  // namespace stretto::hlo
