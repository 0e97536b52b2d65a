#pragma once

#include "pjrt/array_type.h"
#include "pjrt/client.h"

namespace stretto::pjrt {

struct Layout : Header {
  Header tiled_header;
  List<int64_t> minor_to_major;
  const int64_t* tile_dims;
  const size_t* tile_ranks;
  size_t tiles;
  bool is_strided;
};

// Null stands for row-major.
ArrayType array_type(const Shape& shape, const Layout* layout);

class Buffer {
 public:
  Buffer(std::shared_ptr<const ArrayType> type, Memory& memory, Storage::Ref storage)
      : type_(std::move(type)), memory_(memory), storage_(std::move(storage)) {}

  const std::shared_ptr<const ArrayType>& type() const { return type_; }
  Memory& memory() const { return memory_; }

  // Null once it has been deleted or donated.
  Storage::Ref storage_if_any() const;
  // Throws INVALID_ARGUMENT instead.
  Storage::Ref storage() const;
  // Whatever else holds the storage, such as a queued program or a view, keeps it.
  void drop_storage();

  // Views are NumPy's or another library's, which use the memory in place.
  void add_view();
  void remove_view();

 private:
  const std::shared_ptr<const ArrayType> type_;
  Memory& memory_;
  mutable std::mutex mutex_;
  Storage::Ref storage_;
  std::vector<Storage::Ref> views_;
};

}  // namespace stretto::pjrt
