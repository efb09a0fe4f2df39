#include "libadsm/preload/large_objects.hpp"

#include <cstring>

#include "os/interpose/interpose.hpp"
#include "os/pages.hpp"

namespace adsm::preload {
namespace {

constexpr std::uint64_t mostDirtyBytes = 64 << 20;

// A spare byte keeps an end pointer from being the next object's start.
Range pagesOf(Range bytes) {
  return {bytes.begin, roundUp(bytes.end + 1, os::pageBytes())};
}

// Linux would grant the addresses, and kill the process when it used them.
bool isPastMemory(std::uint64_t bytes) {
  return bytes > mostDirtyBytes && bytes > os::memoryAndSwapBytes();
}

}  // namespace

void* LargeObjects::allocate(std::size_t bytes, std::size_t alignment, bool zeroed) {
  if (isPastMemory(bytes) || isPastMemory(alignment)) return nullptr;
  bytes = std::max<std::size_t>(bytes, 1);
  const std::uint64_t unit = bytes >= os::hugePageBytes ? os::hugePageBytes : os::pageBytes();
  auto callers =
      heap_.recordsCallers && bytes >= os::bulkBytes ? std::make_unique<os::Stack>(os::callers()) : nullptr;
  std::unique_lock lock(mutex_);
  const std::optional<Range> pages =
      addresses_.take(pagesOf({0, bytes}).size(), std::max<std::uint64_t>(alignment, unit));
  if (!pages) return nullptr;
  if (!zone_.reach(pages->end)) {
    addresses_.give(*pages);
    return nullptr;
  }
  objects_[pages->begin] = {.bytes = {pages->begin, pages->begin + bytes}, .callers = std::move(callers)};
  const RangeSet used = reuse(*pages);
  lock.unlock();

  for (const Range range : zeroed ? used : RangeSet()) {
    // A large table is often sparse.
    if (range.size() > os::hugePageBytes) {
      os::discard(pointerTo(range.begin), range.size());
    } else {
      std::memset(pointerTo(range.begin), 0, range.size());
    }
  }
  return pointerTo(pages->begin);
}

bool LargeObjects::release(void* pointer) {
  std::unique_lock lock(mutex_);
  const auto found = objects_.find(addressOf(pointer));
  if (found == objects_.end() || found->second.state == State::leaving) return false;
  if (found->second.state == State::promoted) {
    found->second.state = State::leaving;
    lock.unlock();
    heap_.releasePromoted.load()(pointer);
    return true;
  }
  giveBack(pagesOf(found->second.bytes));
  objects_.erase(found);
  return true;
}

bool LargeObjects::resizeInPlace(void* pointer, std::size_t bytes) {
  if (isPastMemory(bytes)) return false;
  const std::lock_guard lock(mutex_);
  Object& object = objects_.at(addressOf(pointer));
  if (object.state == State::promoted) return bytes <= object.bytes.size() && bytes > object.bytes.size() / 2;
  const Range resized = Range::at(pointer, bytes);
  const Range added{pagesOf(object.bytes).end, pagesOf(resized).end};
  if (!zone_.reach(added.end) || !addresses_.takeNext(added)) return false;
  reuse(added);
  giveBack({added.end, added.begin});
  object.bytes = resized;
  return true;
}

// Returns the pages that may not be zero.
RangeSet LargeObjects::reuse(Range pages) {
  ++heap_.version;
  RangeSet used = dirty_.where(pages, [](bool dirty) { return dirty; });
  for (const Range range : used) dirtyBytes_ -= range.size();
  dirty_.assign(pages, false);
  return used;
}

void LargeObjects::giveBack(Range pages) {
  ++heap_.version;
  addresses_.give(pages);
  dirty_.assign(pages, true);
  dirtyBytes_ += pages.size();
  if (dirtyBytes_ <= mostDirtyBytes) return;
  for (const Range range : reuse(heap_.largeObjects)) os::discard(pointerTo(range.begin), range.size());
}

LargeObjects::Object* LargeObjects::find(std::uint64_t address) {
  const auto next = objects_.upper_bound(address);
  Object* object = next != objects_.begin() ? &std::prev(next)->second : nullptr;
  return object != nullptr && pagesOf(object->bytes).contains(address) && object->state != State::leaving
             ? object
             : nullptr;
}

Range LargeObjects::objectAt(std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  const Object* object = find(address);
  return object != nullptr ? object->bytes : Range{};
}

void LargeObjects::forEachUnpromoted(Range range, void (*visit)(Range, void*), void* state) {
  const std::lock_guard lock(mutex_);
  auto next = objects_.upper_bound(range.begin);
  if (next != objects_.begin()) --next;
  for (; next != objects_.end() && next->first < range.end; ++next) {
    const auto& [bytes, now, isWished, callers] = next->second;
    if (bytes.overlaps(range) && (now == State::promotable || now == State::staysPrivate))
      visit(bytes, state);
  }
}

Range LargeObjects::promote(std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  Object* object = find(address);
  if (object == nullptr || object->state != State::promotable ||
      (object->bytes.size() < os::bulkBytes && !object->isWished))
    return {};
  object->state = State::promoted;
  ++heap_.version;
  return object->bytes;
}

void LargeObjects::wishPromotion(std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  if (Object* object = find(address)) object->isWished = true;
}

bool LargeObjects::forbidPromotion(std::uint64_t address) {
  const std::lock_guard lock(mutex_);
  Object* object = find(address);
  if (object != nullptr && object->state == State::promotable) object->state = State::staysPrivate;
  return object == nullptr || object->state == State::staysPrivate;
}

os::Stack LargeObjects::callersOf(std::uint64_t begin) {
  const std::lock_guard lock(mutex_);
  const Object* object = find(begin);
  return object != nullptr && object->callers ? *object->callers : os::Stack{};
}

void LargeObjects::recycle(std::uint64_t begin) {
  const std::lock_guard lock(mutex_);
  addresses_.give(pagesOf(objects_.extract(begin).mapped().bytes));
  ++heap_.version;
}

}  // namespace adsm::preload
