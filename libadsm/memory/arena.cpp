#include "libadsm/memory/arena.hpp"

#include <bit>

#include "os/process.hpp"
#include "os/signals.hpp"

namespace adsm::memory {
namespace {

std::uint64_t arenaBytes() {
  constexpr std::uint64_t largest = std::uint64_t{1} << 40;
  // Under ulimit -v, two views and each device's window must fit beside the program.
  constexpr std::uint64_t shareOfLimit = 16;
  return std::min(largest, std::bit_floor(os::addressSpaceLimit() / shareOfLimit));
}

}  // namespace

Arena::Arena() : Arena(arenaBytes()) {}

Arena::Arena(std::uint64_t bytes) : mapping_(bytes), range_(Range::at(mapping_.guardedView(), bytes)) {}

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
  return protections_.where(range & range_, [least](Protection now) { return now < least; }).empty();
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
  return true;
}

// Each run of pages with its own protection is a mapping, and Linux limits their number. This makes them one
// again.
void Arena::closeEverything() {
  floors_.forEach(range_, [&](Range piece, Protection floor) {
    if (!protect(piece, floor)) os::die("cannot protect shared memory");
  });
}

void Arena::makeHuge(std::uint64_t address) {
  if (huge_.at(address) != Huge::untried) return;
  huge_.assign({address, address + os::hugePageBytes},
               mapping_.makeHuge(address - range_.begin) ? Huge::whole : Huge::refused);
}

void Arena::punch(Range pages) {
  if (pages.empty()) return;
  mapping_.punch(pages.begin - range_.begin, pages.size());
  huge_.assign(pages.roundedOut(os::hugePageBytes), Huge::untried);
}

void Arena::disown() {
  mapping_.disown(0, range_.size(), nullptr);
}

void Arena::becomePrivate(std::byte* image, const RangeSet& absent) {
  mapping_.disown(0, range_.size(), image);
  for (const Range pages : absent) mapping_.disown(pages.begin - range_.begin, pages.size(), nullptr);
  protections_.assign(range_, Protection::readWrite);
  floors_.assign(range_, Protection::readWrite);
}

}  // namespace adsm::memory
