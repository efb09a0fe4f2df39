// libadsm-malloc: libc's allocation functions, on a heap that kernels can use. It needs no other library of
// adsm's, and libadsm finds it if the process has both. What does not fit in the heap comes from libc.
#include <dlfcn.h>
#include <pthread.h>

#include <cerrno>
#include <cstring>
#include <new>
#include <utility>

#include "libadsm/memory/small_objects.hpp"
#include "libadsm/preload/large_objects.hpp"
#include "os/pages.hpp"
#include "os/signals.hpp"

extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);
void* __libc_realloc(void* pointer, std::size_t bytes);
void __libc_free(void* pointer);
}

namespace adsm::preload {
namespace {

namespace small = memory::small;

[[gnu::tls_model("initial-exec")]] constinit thread_local bool isPrivate = false;

// ---- Slabs

constinit memory::PreloadedHeap heap;
constinit std::mutex slabMutex;
constinit Zone slabZone;
std::uint64_t* spareSlabs = nullptr;  // a stack
std::size_t spareSlabCount = 0;

std::uint64_t takeSlab() {
  const std::lock_guard lock(slabMutex);
  if (spareSlabCount != 0) return spareSlabs[--spareSlabCount];
  return slabZone.reach(heap.slabsEnd + small::slabAlignment) ? heap.slabsEnd.fetch_add(small::slabAlignment)
                                                              : 0;
}

void giveSlab(std::uint64_t slab) {
  os::discard(pointerTo(slab), small::slabAlignment);
  const std::lock_guard lock(slabMutex);
  spareSlabs[spareSlabCount++] = slab;
}

// ---- Starting

LargeObjects* large = nullptr;  // null if there is no heap

void lockAll() {
  large->mutex().lock();
  small::lockAll();
  slabMutex.lock();
}

void unlockAll() {
  slabMutex.unlock();
  small::unlockAll();
  large->mutex().unlock();
}

void start() {
  const std::uint64_t bytes = memory::arenaBytes();
  const std::uint64_t reserved = addressOf(os::reserveAddresses(nullptr, bytes + os::hugePageBytes));
  if (reserved == 0 || bytes / 8 < os::hugePageBytes) return;
  const auto eighth = [&](int count) { return roundUp(reserved, os::hugePageBytes) + bytes / 8 * count; };
  heap.arena = {eighth(0), eighth(8)};
  heap.largeObjects = {eighth(4), eighth(6)};
  heap.slabs = {eighth(6), eighth(7)};
  heap.slabsEnd = heap.slabs.begin;
  slabZone = Zone(heap.slabs);
  spareSlabs = reinterpret_cast<std::uint64_t*>(
      os::mapSparse(heap.slabs.size() / small::slabAlignment * sizeof *spareSlabs));
  if (spareSlabs == nullptr || !small::start(heap.slabs, {takeSlab, giveSlab})) return;

  heap.setPrivate = [](bool on) { return std::exchange(isPrivate, on); };
  heap.forEachUnpromoted = [](auto... arguments) { large->forEachUnpromoted(arguments...); };
  heap.promote = [](std::uint64_t address) { return large->promote(address); };
  heap.forbidPromotion = [](std::uint64_t address) { return large->forbidPromotion(address); };
  heap.callersOf = [](std::uint64_t object) { return large->callersOf(object); };
  heap.wishPromotion = [](std::uint64_t address) { large->wishPromotion(address); };
  heap.recycle = [](std::uint64_t object) { large->recycle(object); };
  large = new LargeObjects(heap);
  // Before anyone else can, so that other handlers may allocate.
  pthread_atfork(lockAll, unlockAll, unlockAll);
}

// The first call comes before the second thread does, since starting a thread allocates. Calls that `start`
// makes itself go to libc.
bool hasHeap() {
  static constinit bool tried = false;
  if (!tried) [[unlikely]] {
    tried = true;
    const int savedErrno = errno;
    start();
    errno = savedErrno;
  }
  return large != nullptr;
}

// ---- Allocation

template <typename Function>
Function* next(const char* symbol) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, symbol));
}

[[gnu::noinline]] void* allocateSlowly(std::size_t bytes, std::size_t alignment, bool zeroed = false) {
  if (!isPrivate && hasHeap()) {
    if (std::max(bytes, alignment) > small::largest) {
      if (void* pointer = large->allocate(bytes, alignment, zeroed)) return pointer;
    } else if (void* pointer = small::allocate(roundUp(std::max<std::size_t>(bytes, 1), alignment))) {
      return zeroed ? std::memset(pointer, 0, bytes) : pointer;
    }
  }
  return zeroed ? __libc_calloc(1, bytes) : __libc_memalign(alignment, bytes);
}

inline void* allocateCached(std::size_t bytes) {
  return bytes <= small::largest && !isPrivate ? small::allocateCached(bytes) : nullptr;
}

inline void* allocate(std::size_t bytes) {
  void* pointer = allocateCached(bytes);
  return pointer != nullptr ? pointer : allocateSlowly(bytes, small::grain);
}

[[noreturn]] void dieOfBadPointer() {
  os::die("free or realloc was given a pointer that malloc did not return, or that was freed already");
}

[[gnu::noinline]] void releaseAnyOther(void* pointer) {
  if (!heap.holds(addressOf(pointer))) return __libc_free(pointer);
  const int savedErrno = errno;
  if (!large->release(pointer)) dieOfBadPointer();
  errno = savedErrno;
}

inline void release(void* pointer) {
  if (!small::release(pointer) && pointer != nullptr) releaseAnyOther(pointer);
}

std::size_t sizeOf(void* pointer) {
  if (const std::size_t bytes = small::sizeOf(pointer)) return bytes;
  const Range object = large->objectAt(addressOf(pointer));
  if (object.begin != addressOf(pointer)) dieOfBadPointer();
  return object.size();
}

void* resize(void* pointer, std::size_t bytes) {
  if (pointer == nullptr) return allocate(bytes);
  if (!heap.holds(addressOf(pointer))) return __libc_realloc(pointer, bytes);
  const std::size_t old = sizeOf(pointer);
  if (heap.slabs.contains(addressOf(pointer))
          ? bytes <= old && bytes > old / 4
          : bytes > small::largest && large->resizeInPlace(pointer, bytes)) {
    return pointer;
  }
  void* moved = bytes != 0 ? allocate(bytes) : nullptr;
  if (moved != nullptr) std::memcpy(moved, pointer, std::min(old, bytes));
  if (moved != nullptr || bytes == 0) release(pointer);
  return moved;
}

// As in glibc, an alignment that is no power of two is rounded up.
void* allocateAligned(std::size_t alignment, std::size_t bytes) {
  if (alignment > PTRDIFF_MAX) return __libc_memalign(alignment, bytes);
  return allocateSlowly(bytes, std::bit_ceil(alignment));
}

struct ThreadStart {
  void* (*body)(void*);
  void* argument;
};

void* runPrivately(void* state) {
  const ThreadStart thread = *static_cast<ThreadStart*>(state);
  __libc_free(state);
  isPrivate = true;
  return thread.body(thread.argument);
}

}  // namespace
}  // namespace adsm::preload

using namespace adsm::preload;

#pragma GCC visibility push(default)
extern "C" {

void* malloc(std::size_t bytes) noexcept {
  return allocate(bytes);
}

void free(void* pointer) noexcept {
  release(pointer);
}

void* calloc(std::size_t count, std::size_t bytes) noexcept {
  std::size_t total = 0;
  if (__builtin_mul_overflow(count, bytes, &total)) return __libc_calloc(count, bytes);
  void* pointer = allocateCached(total);
  return pointer != nullptr ? std::memset(pointer, 0, total) : allocateSlowly(total, small::grain, true);
}

void* realloc(void* pointer, std::size_t bytes) noexcept {
  return resize(pointer, bytes);
}

void* memalign(std::size_t alignment, std::size_t bytes) noexcept {
  return allocateAligned(alignment, bytes);
}

void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return allocateAligned(alignment, bytes);
}

int posix_memalign(void** result, std::size_t alignment, std::size_t bytes) noexcept {
  if (!std::has_single_bit(alignment) || alignment < sizeof(void*)) return EINVAL;
  void* pointer = allocateAligned(alignment, bytes);
  if (pointer != nullptr) *result = pointer;
  return pointer != nullptr ? 0 : ENOMEM;
}

void* valloc(std::size_t bytes) noexcept {
  return allocateAligned(adsm::os::pageBytes(), bytes);
}

void* pvalloc(std::size_t bytes) noexcept {
  return valloc(std::max<std::size_t>(bytes, adsm::roundUp(bytes, adsm::os::pageBytes())));
}

std::size_t malloc_usable_size(void* pointer) noexcept {
  return heap.holds(adsm::addressOf(pointer)) ? sizeOf(pointer)
                                              : next<std::size_t(void*)>("malloc_usable_size")(pointer);
}

// The threads of the runtime and of the driver keep their memory out of the heap, as their creator does.
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) noexcept {
  const auto create = next<decltype(pthread_create)>("pthread_create");
  if (!isPrivate) return create(thread, attributes, body, argument);
  void* state = __libc_malloc(sizeof(ThreadStart));
  if (state == nullptr) return EAGAIN;
  const int error = create(thread, attributes, runPrivately, new (state) ThreadStart{body, argument});
  if (error != 0) __libc_free(state);
  return error;
}

adsm::memory::PreloadedHeap* adsmInternalPreloadedHeap() {
  return hasHeap() ? &heap : nullptr;
}

}  // extern "C"

// The C++ library's other forms of new and delete call these two, or aligned_alloc and free.
void* operator new(std::size_t bytes) {
  if (void* pointer = allocate(bytes)) return pointer;
  // The program's own C++ library knows its new_handler, and how to throw. It may have been loaded privately.
  constexpr const char* symbol = "_Znwm";
  auto* original = next<void*(std::size_t)>(symbol);
  Dl_info caller{};
  if (original == nullptr && dladdr(__builtin_return_address(0), &caller) != 0) {
    void* library = dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    original = library != nullptr ? reinterpret_cast<decltype(original)>(dlsym(library, symbol)) : nullptr;
  }
  if (original == nullptr || original == static_cast<decltype(original)>(operator new))
    adsm::os::die("out of memory");
  return original(bytes);
}

void operator delete(void* pointer) noexcept {
  release(pointer);
}
#pragma GCC visibility pop
