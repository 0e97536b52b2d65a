// A device with memory of its own, whose addresses the host cannot follow. Any thread may use it.
#pragma once

#include <memory>

#include "runtime/memory.h"

namespace stretto {

class Accelerator {
 public:
  virtual ~Accelerator() = default;

  // Uninitialised, and aligned as a Block is. Throws RESOURCE_EXHAUSTED if the device has no room.
  virtual std::byte* allocate(int64_t bytes) = 0;
  // No work that uses the memory may be unfinished.
  virtual void release(std::byte* memory) noexcept = 0;
  virtual MemoryStats memory_stats() const = 0;
  // The host's memory, which the device reads and writes with no copy in between.
  virtual std::shared_ptr<std::byte> allocate_pinned(int64_t bytes) = 0;

  // These return when the bytes have arrived, and wait for no program.
  virtual void upload(std::byte* to, const std::byte* host, int64_t bytes) = 0;
  virtual void download(std::byte* host, const std::byte* from, int64_t bytes) = 0;
  // `source` holds `from`, and is this device or another of its kind.
  virtual void copy(std::byte* to, Accelerator& source, const std::byte* from, int64_t bytes) = 0;
};

// An allocation, which goes back to its device.
class DeviceBlock {
 public:
  DeviceBlock() = default;
  DeviceBlock(Accelerator& device, int64_t bytes) : device_(&device), data_(device.allocate(bytes)) {}
  DeviceBlock(DeviceBlock&& other) noexcept { swap(other); }
  DeviceBlock& operator=(DeviceBlock other) noexcept {
    swap(other);
    return *this;
  }
  ~DeviceBlock() {
    if (device_ != nullptr) device_->release(data_);
  }

  std::byte* data() const { return data_; }

 private:
  void swap(DeviceBlock& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(data_, other.data_);
  }

  Accelerator* device_ = nullptr;
  std::byte* data_ = nullptr;
};

}  // namespace stretto
