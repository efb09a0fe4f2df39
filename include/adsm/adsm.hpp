// adsm for C++17 and later: containers in shared memory, and launches whose arguments the compiler checks.
#ifndef ADSM_ADSM_HPP
#define ADSM_ADSM_HPP

#include <adsm/adsm.h>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <memory>
#include <memory_resource>
#include <new>
#include <stdexcept>
#include <type_traits>
#include <vector>

namespace adsm {

// A failed call. what() names the cause.
class Exception : public std::runtime_error {
 public:
  explicit Exception(adsmError_t code) : std::runtime_error(adsmGetErrorString(code)), code_(code) {}
  adsmError_t code() const noexcept { return code_; }

 private:
  adsmError_t code_;
};

// Throws unless a call of the C API succeeded.
inline void check(adsmError_t code) {
  if (code != adsmSuccess) throw Exception(code);
}

namespace detail {

inline void* allocate(std::size_t bytes, std::size_t alignment) {
  void* memory =
      adsmAlignedAlloc(std::max(alignment, alignof(std::max_align_t)), std::max<std::size_t>(bytes, 1));
  if (memory != nullptr) return memory;
  // A runtime that cannot start is not out of memory, and has a message of its own.
  int devices = 0;
  check(adsmGetDeviceCount(&devices));
  throw std::bad_alloc();
}

template <typename Type>
struct Undeduced {
  using type = Type;
};

}  // namespace detail

// Gives a standard container shared memory, so that kernels may use its elements.
template <typename Element>
struct Allocator {
  using value_type = Element;
  using is_always_equal = std::true_type;

  Allocator() = default;
  template <typename Other>
  Allocator(const Allocator<Other>& /*other*/) noexcept {}

  Element* allocate(std::size_t count) {
    constexpr std::size_t elementBytes = sizeof(Element[1]);
    if (count > std::numeric_limits<std::size_t>::max() / elementBytes) throw std::bad_array_new_length();
    return static_cast<Element*>(detail::allocate(count * elementBytes, alignof(Element)));
  }
  void deallocate(Element* memory, std::size_t /*count*/) noexcept { adsmFree(memory); }

  template <typename Other>
  bool operator==(const Allocator<Other>& /*other*/) const noexcept {
    return true;
  }
  template <typename Other>
  bool operator!=(const Allocator<Other>& /*other*/) const noexcept {
    return false;
  }
};

template <typename Element>
using Vector = std::vector<Element, Allocator<Element>>;

// The same for std::pmr containers. Any two can free each other's memory.
class MemoryResource final : public std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    return detail::allocate(bytes, alignment);
  }
  void do_deallocate(void* memory, std::size_t /*bytes*/, std::size_t /*alignment*/) override {
    adsmFree(memory);
  }
  bool do_is_equal(const std::pmr::memory_resource& other) const noexcept override {
    return dynamic_cast<const MemoryResource*>(&other) != nullptr;
  }
};

// One that is never destroyed, so that global containers may use it.
inline std::pmr::memory_resource* memoryResource() {
  static auto* const resource = new MemoryResource;
  return resource;
}

// The extent of a grid or a thread block: one to three numbers, or CUDA's dim3.
struct Dim3 : adsmDim3 {
  Dim3(unsigned width, unsigned height = 1, unsigned depth = 1) : adsmDim3{width, height, depth} {}
  template <typename Extent, typename = decltype(Extent::z)>
  Dim3(const Extent& extent) : adsmDim3{extent.x, extent.y, extent.z} {}
};

// What stands between <<< and >>>.
struct LaunchConfig {
  template <typename Grid = Dim3, typename Block = Dim3>
  LaunchConfig(const Grid& blocks, const Block& threads, std::size_t bytes = 0, adsmStream_t queue = nullptr)
      : grid(blocks), block(threads), sharedBytes(bytes), stream(queue) {}

  Dim3 grid, block;
  std::size_t sharedBytes;
  adsmStream_t stream;
};

// launch(kernel, {grid, block}, arguments...). The arguments convert to the kernel's parameters as in a call,
// so a wrong type or count does not compile.
template <typename... Parameters>
void launch(void (*kernel)(Parameters...), const LaunchConfig& config,
            typename detail::Undeduced<Parameters>::type... arguments) {
  void* pointers[] = {static_cast<void*>(std::addressof(arguments))..., nullptr};
  check(adsmLaunch(reinterpret_cast<const void*>(kernel), config.grid, config.block, pointers,
                   config.sharedBytes, config.stream));
}

inline void sync() {
  check(adsmSync());
}

}  // namespace adsm

#endif
