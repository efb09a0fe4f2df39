#include "libadsm/runtime/lending.hpp"

#include <fmt/format.h>

#include <bit>
#include <cstring>

#include "libadsm/memory/faults.hpp"
#include "libadsm/memory/small_objects.hpp"
#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {
namespace {

using memory::Access;
using memory::Region;

// The spans that lie in shared memory. Throws if one leaves its allocation.
RangeSet sharedParts(const Session& session, std::span<const adsmSpan> spans) {
  std::vector<Range> shared;
  Range allocation;
  for (const adsmSpan& span : spans) {
    const Range range = Range::at(span.ptr, span.bytes);
    if (span.bytes == 0 || !session->coherence.arena().isShared(range.begin)) continue;
    if (!allocation.contains(range.begin)) allocation = session->heap.find(range.begin).value_or(Range{});
    if (allocation.empty() || span.bytes > allocation.end - range.begin) {
      throw Error(adsmErrorInvalidValue,
                  fmt::format("the {} bytes at {} are not inside one allocation", span.bytes, span.ptr));
    }
    shared.push_back(range);
  }
  return RangeSet::unionOf(std::move(shared));
}

// Waits until the CPU may use the host's copy of the spans, and calls visit(span, where its bytes are).
template <typename Visit>
void withSpans(std::span<const adsmSpan> given, const void* packed, Access access, const Visit& visit) {
  // A copy, since the list may lie in shared memory.
  const std::vector<adsmSpan> spans(given.begin(), given.end());
  Session session(Session::Needs::memory);
  memory::Coherence& coherence = session->coherence;
  if (coherence.arena().isShared(addressOf(packed))) {
    throw Error(adsmErrorInvalidValue, "the packed buffer must be ordinary memory, not shared memory");
  }
  RangeSet shared;
  memory::waitUntilSettled(coherence, &session.lock(), [&] {
    shared = sharedParts(session, spans);
    transfer::FenceSet copies;
    coherence.directory().forEach(shared, [&](Region& region, const RangeSet& ranges) {
      if (access == Access::read) coherence.fetch(region, ranges);
      region.uses.collect(memory::host, ranges, access, copies);
    });
    return copies;
  });
  coherence.directory().forEach(shared, [&](Region& region, const RangeSet& ranges) {
    region.hasHostPages = true;
    if (access == Access::write) coherence.willOverwrite(region, ranges);
  });
  const std::uint64_t viewOffset = session->isForkedChild ? 0 : coherence.arena().viewOffset();
  for (const adsmSpan& span : spans) {
    const std::uint64_t address = addressOf(span.ptr);
    if (span.bytes != 0)
      visit(span, pointerTo(address + (coherence.arena().isShared(address) ? viewOffset : 0)));
  }
}

Region& lendable(const Session& session, const void* pointer) {
  if (session->isForkedChild) throw Error(adsmErrorNotSupported, "a forked child cannot lend its memory");
  Region* region = session->coherence.directory().find(addressOf(pointer));
  if (region == nullptr || memory::small::isInSlab(addressOf(pointer))) {
    throw Error(
        adsmErrorInvalidValue,
        fmt::format("{} is in no allocation with pages of its own, such as adsmAlloc gives", pointer));
  }
  return *region;
}

}  // namespace

void readSpans(void* packed, std::span<const adsmSpan> spans) {
  auto* next = static_cast<std::byte*>(packed);
  withSpans(spans, packed, Access::read, [&](const adsmSpan& span, const std::byte* bytes) {
    std::memcpy(next, bytes, span.bytes);
    next += span.bytes;
  });
}

void writeSpans(std::span<const adsmSpan> spans, const void* packed) {
  const auto* next = static_cast<const std::byte*>(packed);
  withSpans(spans, packed, Access::write, [&](const adsmSpan& span, std::byte* bytes) {
    std::memcpy(bytes, next, span.bytes);
    next += span.bytes;
  });
}

adsmMemoryHandle exportAllocation(const void* pointer) {
  const Session session(Session::Needs::memory);
  const std::optional<os::FilePages> pages =
      session->coherence.arena().describe(lendable(session, pointer).pages());
  if (!pages) {
    throw Error(adsmErrorNotSupported,
                "shared memory has no file that another process could open: the program has closed it, or "
                "ulimit -f is set");
  }
  return std::bit_cast<adsmMemoryHandle>(*pages);
}

void* importAllocation(const adsmMemoryHandle& handle) {
  void* view = os::mapFilePages(std::bit_cast<os::FilePages>(handle));
  if (view == nullptr) {
    throw Error(adsmErrorNotSupported,
                "cannot map that allocation: its process must be a live one of this machine and user, and "
                "visible in /proc");
  }
  return view;
}

void closeImport(void* view, const adsmMemoryHandle& handle) {
  os::unmapFilePages(view, std::bit_cast<os::FilePages>(handle));
}

void lend(const void* pointer, adsmLoanCallback change, void* user) {
  const Session session(Session::Needs::memory);
  Region& region = lendable(session, pointer);
  if (change != nullptr) {
    session->coherence.lend(region, change, user);
  } else {
    session->coherence.recall(region);
  }
}

}  // namespace adsm::runtime
