// The host's side of shared memory: one reserved range, its page protections and its huge pages.
// Used under the runtime's lock, but for the constant `range` and `viewOffset`.
#pragma once

#include <cstdint>
#include <utility>

#include "libadsm/memory/range_map.hpp"
#include "os/twin_mapping.hpp"

namespace adsm::memory {

using os::Protection;

class Arena {
 public:
  Arena();

  Range range() const { return range_; }
  // Add this to an address for the runtime's view of it, which is always writable.
  std::uint64_t viewOffset() const { return mapping_.openView() - mapping_.guardedView(); }

  std::optional<os::FilePages> describe(Range pages) const {
    return mapping_.describe(pages.begin - range_.begin, pages.size());
  }

  // These take whole pages. Either may leave other pages with less access than before, which only costs a
  // fault.
  void allowAtMost(Range pages, Protection most);
  void allowAtLeast(Range pages, Protection least);
  Protection protectionAt(std::uint64_t address) const { return protections_.at(address); }
  RangeSet allowing(Range pages, Protection least) const {
    return protections_.where(pages, [least](Protection now) { return now >= least; });
  }
  bool allows(Range range, Protection least) const;  // true of all that is not shared

  // From now on these pages, which allow that much, are not protected any further.
  void setFloor(Range pages, Protection floor) { floors_.assign(pages, floor); }
  // The parts of `ranges` whose floor is exactly this.
  RangeSet withFloor(const RangeSet& ranges, Protection floor) const;

  // ---- With a preloaded heap, the arena's second half is that heap's private memory, but for the pages that
  // are shared one object at a time.
  bool isShared(std::uint64_t address) const { return shared_.at(address); }
  // Gives the heap's pages that are in use now the floor readWrite. False if they are the same as last time.
  bool followPreloadedHeap();
  // Stops writes to private pages, whose content then goes to the runtime's view before they are shared.
  bool freeze(Range pages) { return protect(pages, Protection::read); }
  void share(Range pages);
  void unshare(Range pages);

  // Tries once to back an aligned huge page's worth of addresses, which must not be pinned, with one.
  void makeHuge(std::uint64_t address);
  // Returns pages, which must not be pinned, to the system.
  void punch(Range pages);

  // For a forked child. `disown` leaves addresses that fault. `becomePrivate` takes over an image of the
  // arena in private memory; all of it but `absent` is then open for good.
  void disown();
  void becomePrivate(std::byte* image, const RangeSet& absent);

 private:
  enum class Huge : std::uint8_t { untried, refused, whole, broken };

  Arena(std::uint64_t bytes, std::byte* reserved);
  void mendHugePages(Range pages);
  bool protect(Range pages, Protection protection);
  void closeEverything();

  os::TwinMapping mapping_;
  Range range_;
  RangeMap<bool> shared_{false};
  std::pair<std::uint64_t, std::uint64_t> followed_;
  RangeMap<Protection> protections_{Protection::none};
  RangeMap<Protection> floors_{Protection::none};
  RangeMap<Huge> huge_{Huge::untried};
};

}  // namespace adsm::memory
