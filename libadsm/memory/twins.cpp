#include "libadsm/memory/twins.hpp"

#include <cstring>
#include <utility>

#include "libadsm/transfer/copy.hpp"
#include "os/pages.hpp"
#include "os/sparse_memory.hpp"

namespace adsm::memory {
namespace {

RangeSet pagesOf(const RangeSet& ranges) {
  RangeSet pages;
  for (const Range range : ranges) pages.append(range.roundedOut(os::pageBytes()));
  return pages;
}

template <typename Visit>
void forEachPartOfAPage(const RangeSet& ranges, const Visit& visit) {
  for (Range rest : ranges) {
    while (!rest.empty()) {
      const Range part{rest.begin, std::min(rest.end, roundUp(rest.begin + 1, os::pageBytes()))};
      visit(part);
      rest.begin = part.end;
    }
  }
}

// Other threads may be writing the host's pages. Those are not the bytes that the work uses.
__attribute__((no_sanitize("thread"))) bool refresh(std::uint64_t* twin, const std::uint64_t* host,
                                                    std::size_t words) {
  std::uint64_t difference = 0;
  for (std::size_t word = 0; word < words; ++word) difference |= twin[word] ^ host[word];
  if (difference == 0) return false;
  for (std::size_t word = 0; word < words; ++word)
    twin[word] = __atomic_load_n(&host[word], __ATOMIC_RELAXED);
  return true;
}

}  // namespace

Twins::Twins(transfer::Machine& machine, std::span<const Window> windows, Range arena, Counters& counters)
    : machine_(machine),
      windows_(windows),
      arena_(arena),
      counters_(counters),
      copies_(os::mapSparse(2 * arena.size())) {
  if (copies_ == nullptr) throw Error(adsmErrorOutOfMemory, "out of addresses (is ulimit -v set?)");
}

void Twins::snapshot(const RangeSet& ranges) {
  if (!std::ranges::all_of(written_, &RangeSet::empty)) abandon();  // its write-back has failed
  waitForWork();
  RangeSet changed;
  forEachPartOfAPage(pagesOf(ranges), [&](Range page) {
    if (refresh(reinterpret_cast<std::uint64_t*>(twinOf(page.begin)),
                reinterpret_cast<const std::uint64_t*>(page.begin), page.size() / sizeof(std::uint64_t))) {
      changed.append(page);
    }
  });
  for (const Range range : changed) sameOn_.assign(range, 0);
}

void Twins::deliver(int device, const RangeSet& ranges) {
  const Window& window = windows_[device];
  const std::uint32_t bit = 1U << device;
  if (std::exchange(unmappings_[device], window.unmappings()) != window.unmappings()) {
    sameOn_.update(arena_, [bit](std::uint32_t devices) { return devices & ~bit; });
  }
  RangeSet missing;
  for (const Range pages : pagesOf(ranges)) {
    for (const Range range :
         sameOn_.where(pages, [bit](std::uint32_t devices) { return (devices & bit) == 0; }))
      missing.append(range);
  }
  if (missing.empty()) return;

  transfer::Queue& queue = machine_[device].uploads();
  CUstream stream = queue.begin({});
  const transfer::Timed timed(queue, transfer::copyEvent(trace::Track::host, device, missing.bytes(), {}));
  for (const Range range : missing) {
    enqueueCopy(queue.device(), stream, {transfer::DeviceAddress{range.begin + window.offset()}, 0},
                {twinOf(range.begin), 0}, range.size(), 1);
  }
  countCopy(counters_, true, false, missing.bytes());
  work_.add(queue.end());
  waitForWork();
  for (const Range range : missing)
    sameOn_.update(range, [bit](std::uint32_t devices) { return devices | bit; });
}

void Twins::noteWork(int device, const RangeSet& written, transfer::Fence done) {
  work_.add(done);
  for (int other = 0; other < machine_.size(); ++other) {
    if (other == device || !written_[other].overlaps(written)) continue;
    written_[other] = written_[other] - written;
    const std::uint32_t bit = 1U << other;
    for (const Range pages : pagesOf(written))
      sameOn_.update(pages, [bit](std::uint32_t devices) { return devices & ~bit; });
  }
  written_[device] = written_[device] | written;
}

void Twins::writeBack() {
  waitForWork();
  for (int device = 0; device < machine_.size(); ++device) download(device, written_[device]);
  waitForWork();
  for (int device = 0; device < machine_.size(); ++device) merge(device, std::exchange(written_[device], {}));
}

void Twins::abandon() {
  sameOn_.assign(arena_, 0);
  written_ = {};
}

void Twins::download(int device, const RangeSet& ranges) {
  if (ranges.empty()) return;
  transfer::Queue& queue = machine_[device].downloads();
  CUstream stream = queue.begin({});
  const transfer::Timed timed(queue, transfer::copyEvent(device, trace::Track::host, ranges.bytes(), {}));
  for (const Range range : ranges) {
    enqueueCopy(queue.device(), stream, {resultOf(range.begin), 0},
                {transfer::DeviceAddress{range.begin + windows_[device].offset()}, 0}, range.size(), 1);
  }
  countCopy(counters_, false, true, ranges.bytes());
  work_.add(queue.end());
}

void Twins::merge(int device, const RangeSet& ranges) {
  const std::uint32_t bit = 1U << device;
  RangeSet changed;
  forEachPartOfAPage(ranges, [&](Range part) {
    std::byte *twin = twinOf(part.begin), *host = pointerTo(part.begin);
    const std::byte* result = resultOf(part.begin);
    if (std::memcmp(twin, result, part.size()) == 0) return;
    for (std::size_t byte = 0; byte < part.size(); ++byte) {
      if (twin[byte] != result[byte]) host[byte] = twin[byte] = result[byte];
    }
    changed.append(part.roundedOut(os::pageBytes()));
  });
  for (const Range range : changed)
    sameOn_.update(range, [bit](std::uint32_t devices) { return devices & bit; });

  constexpr std::uint64_t worthReturning = 16 << 20;
  if (ranges.bytes() < worthReturning) return;
  for (const Range range : ranges) {
    const Range pages = range.roundedIn(os::pageBytes());
    os::discard(resultOf(pages.begin), pages.size());
  }
}

void Twins::forget(Range pages) {
  sameOn_.assign(pages, 0);
  os::discard(twinOf(pages.begin), pages.size());
  os::discard(resultOf(pages.begin), pages.size());
}

void Twins::waitForWork() {
  machine_.wait(work_, nullptr);
  work_ = {};
}

}  // namespace adsm::memory
