#include "libadsm/memory/arena.hpp"

#include <functional>

#include "libadsm/driver/clock.hpp"
#include "libadsm/memory/preloaded_heap.hpp"
#include "os/signals.hpp"
#include "os/sparse_memory.hpp"

namespace adsm::memory {

Arena::Arena()
    : Arena(preloadedHeap() != nullptr ? preloadedHeap()->arena.size() : arenaBytes(),
            preloadedHeap() != nullptr ? pointerTo(preloadedHeap()->arena.begin) : nullptr) {}

Arena::Arena(std::uint64_t bytes, std::byte* reserved)
    : mapping_(bytes, reserved), range_(Range::at(mapping_.guardedView(), bytes)) {
  const Range own{range_.begin, reserved != nullptr ? preloadedHeap()->largeObjects.begin : range_.end};
  if (reserved != nullptr) mapping_.share(0, own.size(), Protection::none);
  shared_.assign(own, true);
}

void Arena::allowAtMost(Range pages, Protection most) {
  bool fits = true;
  floors_.forEach(pages, [&](Range piece, Protection floor) {
    const Protection wanted = std::max(most, floor);
    for (const Range run : protections_.where(piece, [wanted](Protection now) { return now > wanted; })) {
      fits = fits && protect(run, wanted);
    }
  });
  if (!fits) closeEverything();
}

bool Arena::allows(Range range, Protection least) const {
  return std::ranges::all_of(shared_.where(range, std::identity()), [&](Range pages) {
    return protections_.where(pages, [least](Protection now) { return now < least; }).empty();
  });
}

RangeSet Arena::withFloor(const RangeSet& ranges, Protection floor) const {
  RangeSet found;
  for (const Range pages : floors_.where(ranges.hull(), [floor](Protection own) { return own == floor; })) {
    for (const Range range : ranges& pages) found.append(range);
  }
  return found;
}

void Arena::allowAtLeast(Range pages, Protection least) {
  for (const Range run : protections_.where(pages, [least](Protection now) { return now < least; })) {
    if (protect(run, least)) continue;
    closeEverything();
    if (!protect(pages, least)) os::die("the process has too many mappings; raise vm.max_map_count");
    break;
  }
  mendHugePages(pages);
  // The rest of a broken huge page would come with one fault of the kernel's for each small page.
  constexpr std::uint64_t worthACall = 64 << 10;
  for (const Range run : huge_.where(pages, [](Huge huge) { return huge == Huge::broken; })) {
    if (least == Protection::readWrite && run.size() >= worthACall)
      mapping_.mapNow(run.begin - range_.begin, run.size());
  }
}

// Protecting small pages costs a hundred times as much, so a phase of sparse access must not leave them
// behind.
void Arena::mendHugePages(Range pages) {
  for (const Range run :
       huge_.where(pages.roundedIn(os::hugePageBytes), [](Huge huge) { return huge == Huge::broken; })) {
    for (std::uint64_t address = run.begin; address < run.end; address += os::hugePageBytes) {
      mapping_.mendHuge(address - range_.begin);
    }
    huge_.assign(run, Huge::whole);
  }
}

bool Arena::protect(Range pages, Protection protection) {
  if (!mapping_.protect(pages.begin - range_.begin, pages.size(), protection)) return false;
  protections_.assign(pages, protection);
  for (const std::uint64_t border : {pages.begin, pages.end}) {
    huge_.update(Range{border, border}.roundedOut(os::hugePageBytes),
                 [](Huge huge) { return huge == Huge::whole ? Huge::broken : huge; });
  }
  if (driver::clock::modelled != nullptr) {
    const std::uint64_t huge = huge_.where(pages, [](Huge state) { return state == Huge::whole; }).bytes();
    driver::clock::charge(adsmVirtualProtected,
                          huge / os::hugePageBytes + (pages.size() - huge) / os::pageBytes());
  }
  return true;
}

// Each run of pages with its own protection is a mapping, and Linux limits their number. This makes them one
// again.
void Arena::closeEverything() {
  for (const Range pages : shared_.where(range_, std::identity())) {
    floors_.forEach(pages, [&](Range piece, Protection floor) {
      if (!protect(piece, floor)) os::die("cannot protect shared memory");
    });
  }
}

void Arena::makeHuge(std::uint64_t address) {
  if (huge_.at(address) != Huge::untried) return;
  huge_.assign({address, address + os::hugePageBytes},
               mapping_.makeHuge(address - range_.begin) ? Huge::whole : Huge::refused);
}

void Arena::punch(Range pages) {
  if (pages.empty()) return;
  for (const Range part : shared_.where(pages, std::identity()))
    mapping_.punch(part.begin - range_.begin, part.size());
  huge_.assign(pages.roundedOut(os::hugePageBytes), Huge::untried);
}

void Arena::disown() {
  for (const Range pages : shared_.where(range_, std::identity()))
    mapping_.disown(pages.begin - range_.begin, pages.size(), nullptr);
}

void Arena::becomePrivate(std::byte* image, const RangeSet& absent) {
  const RangeSet moving = shared_.where(range_, std::identity());
  for (const Range rest : RangeSet(range_) - moving)
    os::unmapSparse(image + (rest.begin - range_.begin), rest.size());
  for (const Range pages : moving)
    mapping_.disown(pages.begin - range_.begin, pages.size(), image + (pages.begin - range_.begin));
  for (const Range pages : absent) mapping_.disown(pages.begin - range_.begin, pages.size(), nullptr);
  protections_.assign(range_, Protection::readWrite);
  floors_.assign(range_, Protection::readWrite);
}

}  // namespace adsm::memory
