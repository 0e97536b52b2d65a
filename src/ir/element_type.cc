#include "ir/element_type.h"

#include <iterator>

#include "base/error.h"

namespace stretto {
namespace {

struct TypeInfo {
  ElementType type;
  std::string_view name;
  TypeKind kind;
  int bits;
  int xla_number;
};

constexpr TypeInfo kTypes[] = {
#define STRETTO_ROW(type, name, kind, bits, number) {ElementType::type, name, TypeKind::kind, bits, number},
    STRETTO_ELEMENT_TYPES(STRETTO_ROW)
#undef STRETTO_ROW
};

const TypeInfo& info(ElementType type) { return kTypes[static_cast<int>(type)]; }

template <typename Predicate>
std::optional<ElementType> find_type(Predicate matches) {
  for (const TypeInfo& row : kTypes) {
    if (matches(row)) return row.type;
  }
  return std::nullopt;
}

}  // namespace

std::string_view name_of(ElementType type) { return info(type).name; }
int xla_number_of(ElementType type) { return info(type).xla_number; }
TypeKind kind_of(ElementType type) { return info(type).kind; }
int bit_width(ElementType type) { return info(type).bits; }

std::optional<ElementType> element_type_named(std::string_view name) {
  return find_type([&](const TypeInfo& row) { return row.name == name; });
}

std::optional<ElementType> element_type_numbered(int xla_number) {
  return find_type([&](const TypeInfo& row) { return row.xla_number == xla_number; });
}

ElementType part_type(ElementType type) {
  if (!is_complex(type)) return type;
  return type == ElementType::kC64 ? ElementType::kF32 : ElementType::kF64;
}

ElementType complex_type(ElementType part) {
  if (part == ElementType::kF32) return ElementType::kC64;
  if (part == ElementType::kF64) return ElementType::kC128;
  fail(ErrorCode::kInvalidArgument, "no complex type has parts of type {}", name_of(part));
}

ElementType integer_type(int bits, bool is_signed) {
  const TypeKind kind = is_signed ? TypeKind::kSigned : TypeKind::kUnsigned;
  const auto type = find_type([&](const TypeInfo& row) { return row.kind == kind && row.bits == bits; });
  if (!type) fail(ErrorCode::kInvalidArgument, "no integer type has {} bits", bits);
  return *type;
}

}  // namespace stretto
