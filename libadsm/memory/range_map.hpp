#pragma once

#include <cstdint>
#include <iterator>
#include <map>

#include "libadsm/transfer/range.hpp"

namespace adsm::memory {

// A value for every address, kept as runs. Neighbouring runs always differ, so its size follows the number of
// changes of value and not the number of updates.
template <typename Value>
class RangeMap {
 public:
  explicit RangeMap(Value everywhere) { runs_.emplace(0, everywhere); }

  std::uint64_t version() const { return version_; }  // changes whenever a value does
  Value at(std::uint64_t address) const { return std::prev(runs_.upper_bound(address))->second; }

  // Calls visit(piece, value) for each run inside `range`, in order. `visit` must not change the map.
  template <typename Visit>
  void forEach(Range range, const Visit& visit) const {
    if (range.empty()) return;
    for (auto run = std::prev(runs_.upper_bound(range.begin)); range.begin < range.end;) {
      const Value value = (run++)->second;
      const Range piece{range.begin, run == runs_.end() ? range.end : std::min(run->first, range.end)};
      visit(piece, value);
      range.begin = piece.end;
    }
  }

  template <typename Predicate>
  RangeSet where(Range range, const Predicate& holds) const {
    RangeSet found;
    forEach(range, [&](Range piece, Value value) {
      if (holds(value)) found.append(piece);
    });
    return found;
  }

  void assign(Range range, Value value) {
    update(range, [value](Value) { return value; });
  }

  template <typename Change>
  void update(Range range, const Change& change) {
    if (where(range, [&](Value value) { return change(value) != value; }).empty()) return;
    ++version_;
    const auto last = cut(range.end);
    auto run = cut(range.begin);
    for (auto inside = run; inside != last; ++inside) inside->second = change(inside->second);
    for (const auto after = std::next(last); run != after;) {
      run = run != runs_.begin() && std::prev(run)->second == run->second ? runs_.erase(run) : std::next(run);
    }
  }

 private:
  auto cut(std::uint64_t address) { return runs_.try_emplace(address, at(address)).first; }

  std::map<std::uint64_t, Value> runs_;
  std::uint64_t version_ = 0;
};

}  // namespace adsm::memory
