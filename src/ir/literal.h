#pragma once

#include <cstddef>
#include <cstring>
#include <memory>

#include "ir/shape.h"

namespace stretto {

// An array's value. Copies share their memory, so fill a literal in before passing it on.
class Literal {
 public:
  Literal() = default;
  // All bytes zero. Throws RESOURCE_EXHAUSTED if there is no room.
  explicit Literal(Shape shape);
  Literal(Shape shape, const void* bytes);

  // `T` is the type's form in memory.
  template <typename T>
  static Literal scalar(ElementType type, T value) {
    return {Shape{type}, &value};
  }

  const Shape& shape() const { return shape_; }
  std::byte* data() const { return data_.get(); }
  template <typename T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(data()), static_cast<size_t>(shape_.bytes()) / sizeof(T)};
  }

  // An element of an integer or boolean literal, sign-extended if its type is signed.
  int64_t integer_at(int64_t position) const;
  // Whether there are elements, and all have the same bits.
  bool is_splat() const;
  // The same memory under another shape of equal size.
  Literal reshaped(Shape shape) const;

  // Compares shapes and bits.
  bool operator==(const Literal& other) const;

 private:
  Shape shape_;
  std::shared_ptr<std::byte> data_;
};

}  // namespace stretto
