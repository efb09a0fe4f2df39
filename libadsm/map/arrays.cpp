#include "libadsm/map/arrays.hpp"

#include <cstring>

#include "libadsm/driver/error.hpp"
#include "libadsm/memory/preloaded_heap.hpp"
#include "libadsm/runtime/host_access.hpp"
#include "libadsm/runtime/runtime.hpp"
#include "os/readable.hpp"

namespace adsm::map {
namespace {

__extension__ using Wide = __int128;

constexpr Wide largestOffset = Wide{1} << 46;

std::span<adsmMapAxis> axesOf(const adsmMapArray& array) {
  return {array.axes, static_cast<std::size_t>(array.rank)};
}

bool isUnused(const adsmMapArray& array) {
  return std::ranges::any_of(axesOf(array),
                             [](const adsmMapAxis& axis) { return axis.used.first > axis.used.last; });
}

bool layOut(const adsmMapArray& temporary) {
  Wide stride = 1;
  for (int axis = temporary.rank - 1; axis >= 0 && stride < largestOffset; --axis) {
    temporary.axes[axis].stride = static_cast<long>(stride);
    stride *= Wide{temporary.axes[axis].used.last} - temporary.axes[axis].used.first + 1;
  }
  return stride < largestOffset;
}

// The bytes that the subscripts span, counted from the array's pointer; they may lie before it.
struct Offsets {
  long begin = 0, end = 0;
};

std::optional<Offsets> offsetsOf(const adsmMapArray& array) {
  Wide first = 0, last = 0;
  for (const adsmMapAxis& axis : axesOf(array)) {
    const Wide one = Wide{axis.used.first} * axis.stride, other = Wide{axis.used.last} * axis.stride;
    first += std::min(one, other);
    last += std::max(one, other);
    if (first < -largestOffset || last > largestOffset) return std::nullopt;
  }
  first *= array.elementBytes;
  last = (last + 1) * array.elementBytes;
  if (first < -largestOffset || last > largestOffset) return std::nullopt;
  return Offsets{static_cast<long>(first), static_cast<long>(last)};
}

// Each stride must pass over all that the smaller ones span.
bool subscriptsAreUnique(const adsmMapArray& array) {
  const std::span axes(array.axes, array.rank);
  for (const adsmMapAxis& axis : axes) {
    Wide spanned = 0;
    for (const adsmMapAxis& other : axes) {
      if (&other != &axis && std::abs(other.stride) <= std::abs(axis.stride))
        spanned += Wide{other.used.last - other.used.first} * std::abs(other.stride);
    }
    if (axis.used.last != axis.used.first && std::abs(axis.stride) <= spanned) return false;
  }
  return true;
}

bool isShared(Range bytes) {
  const std::optional<runtime::Allocation> allocation = runtime::findAllocation(pointerTo(bytes.begin));
  return allocation && Range::at(allocation->base, allocation->bytes).contains(bytes) &&
         (allocation->kind == runtime::MemoryKind::shared || allocation->kind == runtime::MemoryKind::device);
}

template <std::size_t wordBytes>
void storeChanges(std::byte* host, const std::byte* now, std::span<const std::byte> before) {
  for (std::size_t at = 0; at < before.size(); at += wordBytes) {
    // An unchanged word goes to a dummy, which is faster than a branch that cannot be predicted.
    std::array<std::byte, wordBytes> unchanged{};
    std::memcpy(std::memcmp(now + at, &before[at], wordBytes) != 0 ? host + at : unchanged.data(), now + at,
                wordBytes);
  }
}

}  // namespace

void Arrays::Release::operator()(std::byte* memory) const {
  adsmFree(memory);
}

Arrays::Arrays(std::span<adsmMapArray> arrays) {
  for (adsmMapArray& array : arrays) {
    if (isUnused(array)) continue;
    const bool isTemporary = (array.flags & adsmMapTemporary) != 0;
    const std::optional<Offsets> offsets = !isTemporary || layOut(array) ? offsetsOf(array) : std::nullopt;
    const std::uint64_t base =
        isTemporary ? static_cast<std::uint64_t>(largestOffset) : addressOf(array.host);
    const Range bytes = offsets ? Range{base + offsets->begin, base + offsets->end} : Range{};
    valid_ = valid_ && !bytes.empty() && base != 0 && base % array.alignment == 0;
    if (isTemporary) array.host = pointerTo(base);
    entries_.push_back({&array, bytes});
  }
}

bool Arrays::areDistinct() const {
  for (const Entry& written : entries_) {
    if ((written.array->flags & (adsmMapWritten | adsmMapTemporary)) != adsmMapWritten) continue;
    const auto collides = [&](const Entry& other) {
      return &other != &written && (other.array->flags & adsmMapTemporary) == 0 &&
             other.bytes.overlaps(written.bytes);
    };
    if (!valid_ || !subscriptsAreUnique(*written.array) || std::ranges::any_of(entries_, collides))
      return false;
  }
  return valid_;
}

double Arrays::shareInPlace() {
  // A coroutine's stack may be a heap object, and must never be protected.
  const std::uint64_t stack = addressOf(__builtin_frame_address(0));
  const memory::PreloadedHeap* heap = memory::preloadedHeap();
  if (heap != nullptr && heap->holds(stack)) heap->forbidPromotion(stack);

  double copied = 0;
  for (Entry& entry : entries_) {
    const int flags = entry.array->flags;
    if ((flags & (adsmMapTemporary | adsmMapHostOnly)) != 0) continue;
    if ((flags & adsmMapScalar) == 0) {
      if (heap != nullptr) heap->wishPromotion(entry.bytes.begin);
      runtime::promote(pointerTo(entry.bytes.begin));
      entry.inPlace = isShared(entry.bytes);
    }
    if (!entry.inPlace)
      copied += static_cast<double>(entry.bytes.size()) * ((flags & adsmMapWritten) != 0 ? 2 : 1);
  }
  return copied;
}

bool Arrays::copyIn() try {
  for (Entry& entry : entries_) {
    adsmMapArray& array = *entry.array;
    array.shared = array.host;
    if (entry.inPlace || (array.flags & adsmMapHostOnly) != 0) continue;
    const bool isTemporary = (array.flags & adsmMapTemporary) != 0;
    // An access under a condition on data may be one that the program takes care never to make.
    if (!isTemporary && !isShared(entry.bytes) && !os::isReadable(entry.bytes.begin, entry.bytes.size()))
      return false;

    // The kernels' pointer must lie in the allocation. What is never touched costs nothing.
    const std::uint64_t base = addressOf(array.host);
    const Range all = entry.bytes.hull({base, base + 1});
    entry.memory.reset(static_cast<std::byte*>(runtime::allocate(all.size(), runtime::MemoryKind::shared)));
    array.shared = entry.memory.get() + (base - all.begin);
    if (isTemporary) continue;
    const std::byte* source = pointerTo(entry.bytes.begin);
    if ((array.flags & adsmMapWritten) != 0) {
      entry.twin.assign(source, source + entry.bytes.size());
      source = entry.twin.data();
    }
    std::memcpy(entry.memory.get() + (entry.bytes.begin - all.begin), source, entry.bytes.size());
  }
  return true;
} catch (const Error& error) {
  if (error.code() != adsmErrorOutOfMemory) throw;
  return false;
} catch (const std::bad_alloc&) {
  return false;
}

void Arrays::copyOut() {
  for (const Entry& entry : entries_) {
    if (entry.twin.empty()) continue;
    const std::uint64_t copy =
        addressOf(entry.array->shared) + (entry.bytes.begin - addressOf(entry.array->host));
    runtime::prefetch(pointerTo(copy), entry.twin.size(), true, nullptr);
    // Members of one struct may belong to different threads.
    const long word = entry.array->alignment == entry.array->elementBytes ? entry.array->alignment : 1;
    const auto store = word == 8 ? storeChanges<8> : word == 4 ? storeChanges<4> : storeChanges<1>;
    store(pointerTo(entry.bytes.begin), pointerTo(copy), entry.twin);
  }
}

}  // namespace adsm::map
