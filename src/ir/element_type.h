#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace stretto {

// Name, HLO spelling, kind, bits, and the number of XLA's PrimitiveType.
#define STRETTO_ELEMENT_TYPES(X)                    \
  X(kPred, "pred", kBool, 1, 1)                     \
  X(kS2, "s2", kSigned, 2, 26)                      \
  X(kS4, "s4", kSigned, 4, 21)                      \
  X(kS8, "s8", kSigned, 8, 2)                       \
  X(kS16, "s16", kSigned, 16, 3)                    \
  X(kS32, "s32", kSigned, 32, 4)                    \
  X(kS64, "s64", kSigned, 64, 5)                    \
  X(kU2, "u2", kUnsigned, 2, 27)                    \
  X(kU4, "u4", kUnsigned, 4, 22)                    \
  X(kU8, "u8", kUnsigned, 8, 6)                     \
  X(kU16, "u16", kUnsigned, 16, 7)                  \
  X(kU32, "u32", kUnsigned, 32, 8)                  \
  X(kU64, "u64", kUnsigned, 64, 9)                  \
  X(kF4E2M1FN, "f4e2m1fn", kFloat, 4, 32)           \
  X(kF8E3M4, "f8e3m4", kFloat, 8, 29)               \
  X(kF8E4M3, "f8e4m3", kFloat, 8, 28)               \
  X(kF8E4M3FN, "f8e4m3fn", kFloat, 8, 20)           \
  X(kF8E4M3FNUZ, "f8e4m3fnuz", kFloat, 8, 25)       \
  X(kF8E4M3B11FNUZ, "f8e4m3b11fnuz", kFloat, 8, 23) \
  X(kF8E5M2, "f8e5m2", kFloat, 8, 19)               \
  X(kF8E5M2FNUZ, "f8e5m2fnuz", kFloat, 8, 24)       \
  X(kF8E8M0FNU, "f8e8m0fnu", kFloat, 8, 33)         \
  X(kF16, "f16", kFloat, 16, 10)                    \
  X(kBF16, "bf16", kFloat, 16, 16)                  \
  X(kF32, "f32", kFloat, 32, 11)                    \
  X(kF64, "f64", kFloat, 64, 12)                    \
  X(kC64, "c64", kComplex, 64, 15)                  \
  X(kC128, "c128", kComplex, 128, 18)               \
  X(kToken, "token", kOther, 0, 17)                 \
  X(kTuple, "tuple", kOther, 0, 13)

// In memory, a type of fewer than 8 bits sits in the low bits of a byte of its own, with the others zero.
// A complex number is its real part, then its imaginary part. A token takes no memory.
enum class ElementType : uint8_t {
#define STRETTO_ENUMERATOR(name, ...) name,
  STRETTO_ELEMENT_TYPES(STRETTO_ENUMERATOR)
#undef STRETTO_ENUMERATOR
};

enum class TypeKind : uint8_t { kBool, kSigned, kUnsigned, kFloat, kComplex, kOther };

std::string_view name_of(ElementType type);
std::optional<ElementType> element_type_named(std::string_view name);
int xla_number_of(ElementType type);
std::optional<ElementType> element_type_numbered(int xla_number);
TypeKind kind_of(ElementType type);
int bit_width(ElementType type);

inline int byte_width(ElementType type) { return (bit_width(type) + 7) / 8; }
inline bool is_signed(ElementType type) { return kind_of(type) == TypeKind::kSigned; }
inline bool is_unsigned(ElementType type) { return kind_of(type) == TypeKind::kUnsigned; }
inline bool is_integer(ElementType type) { return is_signed(type) || is_unsigned(type); }
inline bool is_float(ElementType type) { return kind_of(type) == TypeKind::kFloat; }
inline bool is_complex(ElementType type) { return kind_of(type) == TypeKind::kComplex; }
inline bool is_inexact(ElementType type) { return is_float(type) || is_complex(type); }
inline bool is_narrow_float(ElementType type) { return is_float(type) && bit_width(type) < 32; }

// The type of a complex number's parts; any other type is its own.
ElementType part_type(ElementType type);
ElementType complex_type(ElementType part);
ElementType integer_type(int bits, bool is_signed);

}  // namespace stretto
