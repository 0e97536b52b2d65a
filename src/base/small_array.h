#pragma once

#include <array>
#include <cstddef>
#include <memory>

namespace stretto {

// Uninitialised elements that take no allocation unless there are more than `kInline` of them.
template <typename T, size_t kInline>
class SmallArray {
 public:
  explicit SmallArray(size_t size)
      : heap_(size > kInline ? new T[size] : nullptr), data_(heap_ ? heap_.get() : inline_.data()) {}
  SmallArray(const SmallArray&) = delete;
  SmallArray& operator=(const SmallArray&) = delete;

  T* data() const { return data_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  std::array<T, kInline> inline_;
  std::unique_ptr<T[]> heap_;
  T* data_;
};

}  // namespace stretto
