#include "import/bytecode.h"

#include <array>
#include <bit>
#include <limits>

#include "base/error.h"
#include "base/input_limits.h"
#include "ir/graph_budget.h"

namespace stretto::bytecode {
namespace {

constexpr uint64_t kVersion = 6;
constexpr ValueId kUndefined = std::numeric_limits<ValueId>::max();

enum SectionId : uint8_t {
  kStrings = 0,
  kDialects = 1,
  kEntries = 2,
  kEntrySizes = 3,
  kOperations = 4,
  kProperties = 8,
  kSectionCount = 9,
};

// Which parts of an operation are present.
enum OperationPart : uint8_t {
  kHasDictionary = 0x01,
  kHasResults = 0x02,
  kHasOperands = 0x04,
  kHasSuccessors = 0x08,
  kHasRegions = 0x10,
  kHasUseOrders = 0x20,
  kHasProperties = 0x40,
};

// MLIR records the order of each value's uses, which has no bearing on results.
void skip_use_orders(Cursor& cursor, size_t value_count) {
  for (size_t orders = value_count > 1 ? cursor.count() : 1; orders > 0; --orders) {
    if (value_count > 1) cursor.varint();
    for (uint64_t uses = cursor.flagged_varint().value; uses > 0; --uses) cursor.varint();
  }
}

class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  File read() && {
    read_sections();
    read_strings(section(kStrings, "the string section"));
    read_names(section(kDialects, "the dialect section"));
    read_entries(section(kEntrySizes, "the attribute index"), section(kEntries, "the attribute section"));
    read_properties(section(kProperties, "the property section"));
    Cursor cursor = section(kOperations, "the operation section");
    Scope scope;
    Region top = read_block(cursor, scope, 0, 0);
    if (top.operations.size() != 1 || top.operations[0].regions.size() != 1) fail_damaged("it holds no module");
    file_.module = std::move(top.operations[0]);
    return std::move(file_);
  }

 private:
  // The values that operands can name, by their number in the file, which restarts in each isolated region.
  using Scope = std::vector<ValueId>;

  struct Section {
    uint8_t id;
    std::string_view bytes;
  };

  Section read_section(Cursor& cursor) const {
    constexpr uint8_t kIsAligned = 0x80;
    const uint8_t id = cursor.byte();
    const uint64_t size = cursor.varint();
    if ((id & kIsAligned) != 0) {
      const uint64_t alignment = cursor.varint();
      if (!std::has_single_bit(alignment)) fail_damaged("a section's alignment is not a power of two");
      cursor.bytes(-static_cast<uint64_t>(cursor.rest().data() - bytes_.data()) % alignment);
    }
    return {static_cast<uint8_t>(id & ~kIsAligned), cursor.bytes(size)};
  }

  void read_sections() {
    Cursor cursor(bytes_, "the file");
    if (!kMagic.starts_with(bytes_.substr(0, kMagic.size()))) {
      fail(ErrorCode::kInvalidArgument, "the program is not MLIR bytecode");
    }
    cursor.bytes(kMagic.size());
    if (const uint64_t version = cursor.varint(); version != kVersion) {
      fail(ErrorCode::kUnimplemented, "MLIR bytecode version {} is not supported, only {}", version, kVersion);
    }
    cursor.terminated_text();  // the producer
    while (!cursor.at_end()) {
      const auto [id, bytes] = read_section(cursor);
      entry_of(sections_, id, "section") = bytes;
    }
  }

  Cursor section(SectionId id, const char* what) const { return {sections_[id], what}; }
  std::string_view string(uint64_t index) const { return entry_of(file_.tables.strings, index, "string"); }

  void read_strings(Cursor cursor) {
    std::vector<uint64_t> sizes(cursor.count());  // last to first, each with its NUL
    for (uint64_t& size : sizes) size = cursor.varint();
    for (auto size = sizes.rbegin(); size != sizes.rend(); ++size) {
      file_.tables.strings.push_back(cursor.bytes(*size - 1));
      cursor.byte();
    }
  }

  void read_names(Cursor cursor) {
    for (size_t count = cursor.count(); count > 0; --count) {
      const auto [name, has_version] = cursor.flagged_varint();
      dialects_.push_back(string(name));
      if (has_version) read_section(cursor);
    }
    file_.names.reserve(cursor.count());
    while (!cursor.at_end()) {
      const std::string_view dialect = entry_of(dialects_, cursor.varint(), "dialect");
      for (size_t count = cursor.count(); count > 0; --count) {
        const std::string_view name = string(cursor.flagged_varint().value);
        const std::string_view stem = dialect == "vhlo" ? name.substr(0, name.rfind("_v")) : name;
        file_.names.push_back({dialect, stem, property_names(dialect, name)});
      }
    }
  }

  void read_entries(Cursor sizes, Cursor data) {
    const size_t attribute_count = sizes.count();
    sizes.count();  // the types, which are all the rest
    while (!sizes.at_end()) {
      const std::string_view name = entry_of(dialects_, sizes.varint(), "dialect");
      Dialect dialect = name == "vhlo" ? Dialect::kVhlo : Dialect::kOther;
      if (name == "builtin") dialect = Dialect::kBuiltin;
      if (name == "sdy") dialect = Dialect::kShardy;
      for (size_t count = sizes.count(); count > 0; --count) {
        const auto [size, is_encoded] = sizes.flagged_varint();
        Tables& tables = file_.tables;
        std::vector<Entry>& table = tables.attributes.size() < attribute_count ? tables.attributes : tables.types;
        table.push_back({is_encoded ? dialect : Dialect::kOther, data.bytes(size)});
      }
    }
  }

  void read_properties(Cursor cursor) {
    properties_.resize(cursor.count());
    for (std::string_view& entry : properties_) entry = cursor.blob();
  }

  ValueId new_value(uint64_t type) {
    file_.value_types.push_back(type);
    return static_cast<ValueId>(file_.value_types.size() - 1);
  }

  std::vector<Region> read_regions(Cursor& cursor, uint64_t count, Scope& scope, int depth) {
    limits::kCallDepth.check(depth);
    std::vector<Region> regions;
    for (; count > 0; --count) {
      const uint64_t blocks = cursor.varint();
      if (blocks > 1) fail(ErrorCode::kUnimplemented, "regions of several blocks are not supported");
      Region& region = regions.emplace_back();
      if (blocks == 0) continue;
      const size_t first = scope.size();
      const size_t value_count = cursor.count();
      declared_values_ += value_count;
      if (declared_values_ > bytes_.size()) fail_damaged("it declares more values than it has room for");
      scope.resize(first + value_count, kUndefined);
      region = read_block(cursor, scope, first, depth);
      scope.resize(first);
    }
    return regions;
  }

  Region read_block(Cursor& cursor, Scope& scope, size_t next_value, int depth) {
    const auto define = [&](const std::vector<ValueId>& values) {
      for (ValueId value : values) entry_of(scope, next_value++, "value") = value;
    };
    Region region;
    const auto [operation_count, has_arguments] = cursor.flagged_varint();
    if (has_arguments) read_arguments(cursor, region);
    define(region.arguments);
    for (uint64_t i = 0; i < operation_count; ++i) {
      define(region.operations.emplace_back(read_operation(cursor, scope, depth)).results);
    }
    return region;
  }

  void read_arguments(Cursor& cursor, Region& region) {
    for (size_t count = cursor.count(); count > 0; --count) {
      const auto [type, has_location] = cursor.flagged_varint();
      region.arguments.push_back(new_value(type));
      region.argument_locations.push_back(has_location ? std::optional(cursor.varint()) : std::nullopt);
    }
    if (cursor.byte() != 0) skip_use_orders(cursor, region.arguments.size());
  }

  Operation read_operation(Cursor& cursor, Scope& scope, int depth) {
    GraphBudget::spend(sizeof(Operation));
    Operation operation;
    operation.name = &entry_of(file_.names, cursor.varint(), "operation name") - file_.names.data();
    const uint8_t parts = cursor.byte();
    operation.location = cursor.varint();
    if ((parts & kHasDictionary) != 0) operation.dictionary = cursor.varint();
    if ((parts & kHasProperties) != 0) operation.properties = entry_of(properties_, cursor.varint(), "property list");
    if ((parts & kHasResults) != 0) operation.results.resize(cursor.count());
    for (ValueId& result : operation.results) result = new_value(cursor.varint());
    if ((parts & kHasOperands) != 0) operation.operands.resize(cursor.count());
    for (ValueId& operand : operation.operands) {
      operand = entry_of(scope, cursor.varint(), "value");
      if (operand == kUndefined) fail_damaged("a value is used before it is defined");
    }
    if ((parts & kHasSuccessors) != 0) fail_damaged("an operation branches to another block");
    if ((parts & kHasUseOrders) != 0) skip_use_orders(cursor, operation.results.size());
    if ((parts & kHasRegions) == 0) return operation;
    const auto [region_count, is_isolated] = cursor.flagged_varint();
    operation.is_isolated = is_isolated;
    if (is_isolated) {
      Cursor inner(read_section(cursor).bytes, "a region");
      Scope fresh;
      operation.regions = read_regions(inner, region_count, fresh, depth + 1);
    } else {
      operation.regions = read_regions(cursor, region_count, scope, depth + 1);
    }
    return operation;
  }

  std::string_view bytes_;
  std::array<std::string_view, kSectionCount> sections_;
  std::vector<std::string_view> dialects_, properties_;
  size_t declared_values_ = 0;
  File file_;
};

}  // namespace

File read_file(std::string_view bytes) { return Reader(bytes).read(); }

std::optional<Attribute> File::find_attribute(const Operation& operation, std::string_view name) {
  Cursor cursor(operation.properties, "an operation's list of properties");
  for (std::string_view property : names[operation.name].properties) {
    if (cursor.at_end()) break;
    const bool is_optional = property.ends_with('?');
    if (is_optional) property.remove_suffix(1);
    const auto [index, is_present] = is_optional ? cursor.flagged_varint() : Flagged{cursor.varint(), true};
    if (property == name && is_present) return Attribute(tables, index);
  }
  return operation.dictionary ? Attribute(tables, *operation.dictionary).find(name) : std::nullopt;
}

Attribute File::attribute(const Operation& operation, std::string_view name) {
  const std::optional<Attribute> found = find_attribute(operation, name);
  if (!found) fail(ErrorCode::kInvalidArgument, "the attribute {} is missing", name);
  return *found;
}

}  // namespace stretto::bytecode
