// A buffer is an allocation of shared memory, so a map is its address and copies nothing.
//
// The exception is CL_MEM_USE_HOST_PTR on ordinary memory, which no device can reach. There the allocation is
// a second copy, and bytes move between the two when a command needs them.
#pragma once

#include <cuda.h>

#include "libadsm/opencl/context.hpp"
#include "libadsm/transfer/range.hpp"

namespace adsm::opencl {

class Queue;

class Buffer : public Handled<Buffer, cl_mem, CL_INVALID_MEM_OBJECT> {
 public:
  Buffer(std::shared_ptr<Context> context, cl_mem_flags flags, std::size_t size, void* hostPointer);
  Buffer(std::shared_ptr<Buffer> parent, cl_mem_flags flags, cl_buffer_region region);
  ~Buffer() override;

  // The buffer of a command in that queue.
  static std::shared_ptr<Buffer> in(const Queue& queue, cl_mem handle);

  const std::shared_ptr<Context> context;
  const std::shared_ptr<Buffer> parent;
  const cl_mem_flags flags;
  const std::size_t origin = 0, size;
  std::vector<cl_mem_properties> properties;

  std::byte* address() const { return address_; }  // in shared memory
  std::byte* hostAddress() const { return hostCopy_ != nullptr ? hostCopy_ : address_; }
  bool hasHostCopy() const { return hostCopy_ != nullptr; }
  bool wrapsSharedMemory() const { return (flags & CL_MEM_USE_HOST_PTR) != 0 && !hasHostCopy(); }
  Range part(std::size_t offset, std::size_t bytes) const;  // fails unless it is inside, and not empty

  // For commands, as they are issued. Ranges are of shared memory.
  void use(Range range, bool writes, CUstream stream);
  void bringToHost(Range range, bool isOverwritten, CUstream stream);
  void noteHostWrite(Range range);

  struct Mapping {
    Range range;
    bool writes;
  };
  void addMapping(const void* pointer, Mapping mapping);
  Mapping takeMapping(const void* pointer);  // fails if there is none
  cl_uint mappingCount();

 private:
  Buffer& root() { return parent ? *parent : *this; }
  std::byte* hostCopyOf(Range range) const { return hostCopy_ + (range.begin - addressOf(address_)); }

  std::byte* address_ = nullptr;
  std::byte* hostCopy_ = nullptr;
  bool ownsMemory_ = false;

  std::mutex mappingsMutex_, copiesMutex_;
  std::vector<std::pair<const void*, Mapping>> mappings_;
  RangeSet newerOnHost_, newerInShared_;  // only a root's count
};

// Whether the range lies in one allocation that both the host and kernels can use.
bool isShared(const void* pointer, std::size_t bytes);

// For buffers and shared virtual memory alike.
void checkMapFlags(cl_map_flags flags);
void checkMigrationFlags(cl_mem_migration_flags flags);
void migrate(Range range, cl_mem_migration_flags flags, CUstream stream);

// The pattern of a fill, checked and copied.
class Pattern {
 public:
  Pattern(const void* pattern, std::size_t size);
  void fill(Range range, CUstream stream) const;  // both ends are multiples of its size

 private:
  std::array<std::byte, bufferAlignment> repeated_{};
};

}  // namespace adsm::opencl
