// A set of addresses that keeps what repeats as a pattern and a pitch, so that working with the columns of a
// matrix takes as long for a million rows as for ten.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "libadsm/analysis/footprint.hpp"
#include "libadsm/transfer/range.hpp"

namespace adsm::partition {

// All operations are exact. Only two patterns of which neither pitch divides the other, over the same
// addresses, take time for each row.
class StridedSet {
 public:
  StridedSet() = default;
  explicit StridedSet(Range range) { add(range); }
  explicit StridedSet(const RangeSet& ranges);
  explicit StridedSet(const analysis::StridedRange& nested);
  static StridedSet unionOf(std::vector<StridedSet> sets);

  bool empty() const { return bands_.empty(); }
  Range hull() const { return empty() ? Range{} : Range{bands_.front().span.begin, bands_.back().span.end}; }
  std::uint64_t bytes() const;
  std::uint64_t runCount() const;  // at least runs().count(), and at most about twice that
  RangeSet runs() const;
  RangeSet spans() const;  // with the gaps inside each pattern filled
  // At least the bytes of the aligned chunks that hold any of it.
  std::uint64_t bytesInChunks(std::uint64_t chunk) const;

  StridedSet operator|(const StridedSet& other) const;
  StridedSet operator&(const StridedSet& other) const;
  StridedSet operator-(const StridedSet& other) const;
  bool overlaps(const StridedSet& other) const {
    return hull().overlaps(other.hull()) && !(*this & other).empty();
  }

 private:
  // The addresses of `span` whose remainder by `pitch` is in `pattern`; with no pitch, all of them. The first
  // and the last of the span are among them.
  struct Band {
    Range span;
    std::uint64_t pitch = 0;
    std::shared_ptr<const StridedSet> pattern;
  };
  using Keep = bool (*)(bool inLeft, bool inRight);

  static StridedSet combine(const StridedSet& left, const StridedSet& right, Keep keep);
  static StridedSet repeated(Range span, std::uint64_t origin, std::uint64_t pitch,
                             const StridedSet& pattern);
  // These append, so `span` must lie after all that is there.
  void add(Range span);
  void add(Range span, const Band& like);
  void addBoth(Range span, const Band& left, const Band& right, Keep keep);
  void addRows(Range span, const Band& like);
  void addMoved(const StridedSet& set, Range from, std::uint64_t to);
  std::uint64_t total(std::uint64_t (*ofRun)(Range)) const;
  void appendRuns(Range within, std::uint64_t shift, RangeSet& out) const;

  std::vector<Band> bands_;  // ascending and apart
};

}  // namespace adsm::partition
