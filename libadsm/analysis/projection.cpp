// Changes variables and cuts their ranges until no inequality ties two of them together; the image of such a
// box is a lattice. Each step keeps the image as it is, except the last resort of dropping an inequality.
#include "libadsm/analysis/projection.hpp"

#include <array>
#include <boost/container/static_vector.hpp>

namespace adsm::analysis {
namespace {

constexpr unsigned mostVariables = 14;
constexpr int mostCuts = 96, mostPivots = 8, mostRounds = 32;
constexpr Wide fewValues = 4,
               tolerableValues = 24;  // that a cut may try one by one, before and after pivoting

// The sum of factors[i] * variable i lies in `range`.
struct Row {
  std::array<Wide, mostVariables> factors{};
  Interval range;
};

// Variable `variable` is tried value by value in `all`, except in `inner`, where a row is sure to hold.
struct Cut {
  unsigned variable = 0;
  Interval all, inner;
  Wide values = infinity;
};

class System {
 public:
  System(const Algebra& algebra, const Terms& terms, const Clause& clause)
      : exact_(algebra.isExact(clause) && !algebra.isOpaque(terms)) {
    boost::container::static_vector<SymbolId, mostVariables> symbols;
    const auto fill = [&](Row& row, const Terms& sum) {
      const auto missing = std::ranges::count_if(
          sum, [&](const Term& term) { return std::ranges::count(symbols, term.symbol) == 0; });
      if (symbols.size() + missing > mostVariables) return false;
      for (const Term& term : sum) {
        const auto index =
            static_cast<std::size_t>(std::ranges::find(symbols, term.symbol) - symbols.begin());
        if (index == symbols.size()) {
          symbols.push_back(term.symbol);
          ranges_.push_back(algebra[term.symbol].range);
        }
        row.factors[index] = term.factor;
      }
      return true;
    };
    const auto require = [&](const Terms& sum, Interval range) {
      Row row{.range = range};
      const bool fits = fill(row, sum);
      if (fits) rows_.push_back(row);
      exact_ = exact_ && fits;
    };

    if (!fill(image_, terms)) throw TooHard("an address has too many terms");
    for (const Constraint& constraint : clause.constraints)
      require(algebra.sumOf(constraint), constraint.range);
    for (std::size_t index = 0; index < symbols.size(); ++index) {  // which grows meanwhile
      const Symbol& symbol = algebra[symbols[index]];
      if (symbol.divisor == 0) continue;
      Terms remainder = symbol.dividend.terms;
      remainder.push_back({-symbol.divisor, symbols[index]});
      require(remainder, Interval{0, symbol.divisor - 1}.shifted(-symbol.dividend.constant));
    }
  }

  void solve(std::vector<Lattice>& out, int& cutsLeft, Budget& budget) {
    for (int pivots = 0; simplify(budget);) {
      if (rows_.empty()) return out.push_back(lattice());
      const Cut cut = bestCut();
      const bool affordable = cut.values <= cutsLeft && !budget.halfSpent();
      if (!affordable || cut.values > fewValues) {
        if (pivots++ < mostPivots && pivot()) continue;
        if (!affordable || cut.values > tolerableValues) {
          dropRow();
          continue;
        }
      }
      cutsLeft -= cut.values;
      for (Wide value = cut.all.low; value <= cut.all.high; ++value) {
        System part = *this;
        part.ranges_[cut.variable] =
            value == cut.inner.low && !cut.inner.empty() ? cut.inner : Interval{value, value};
        value = part.ranges_[cut.variable].high;
        part.solve(out, cutsLeft, budget);
      }
      return;
    }
  }

 private:
  unsigned size() const { return ranges_.size(); }

  Interval boundsOf(const Row& row, unsigned without = mostVariables) const {
    Interval bounds{0, 0};
    for (unsigned index = 0; index < size(); ++index) {
      if (row.factors[index] != 0 && index != without)
        bounds = bounds + ranges_[index].scaled(row.factors[index]);
    }
    return bounds;
  }

  void remove(unsigned variable) {
    const auto close = [&](Row& row) {
      row.factors[variable] = row.factors[size() - 1];
      row.factors[size() - 1] = 0;
    };
    close(image_);
    for (Row& row : rows_) close(row);
    ranges_[variable] = ranges_.back();
    ranges_.pop_back();
  }

  // False if there is no solution.
  bool simplify(Budget& budget) {
    for (int round = 0; round < mostRounds; ++round) {
      budget.spend(1 + rows_.size() * size() / 4);
      removeFixedVariables();
      if (rows_.empty()) return true;
      bool changed = mergeVariables();
      if (!tightenRows(changed)) return false;
      if (!changed && !eliminateVariable()) return true;
    }
    return true;
  }

  void removeFixedVariables() {
    for (unsigned index = size(); index-- > 0;) {
      if (ranges_[index].size() != 1) continue;
      offset_ += times(image_.factors[index], ranges_[index].low);
      for (Row& row : rows_) row.range = row.range.shifted(-times(row.factors[index], ranges_[index].low));
      remove(index);
    }
  }

  // Two variables that only ever appear as u + m * v, such as a thread's index and its block's, become one if
  // u fills the gaps.
  bool mergeVariables() {
    bool changed = false;
    for (unsigned inner = 0; inner < size(); ++inner) {
      for (unsigned outer = 0; outer < size(); ++outer) {
        const Wide ratio = inner == outer ? 0 : ratioOf(inner, outer);
        if (ratio == 0 || magnitude(ratio) > ranges_[inner].size()) continue;
        ranges_[inner] = ranges_[inner] + ranges_[outer].scaled(ratio);
        remove(outer);
        changed = true;
        if (inner == size()) inner = outer;  // it was moved into the gap
        outer = -1;
      }
    }
    return changed;
  }

  // The m for which each factor of `outer` is m times that of `inner`, or 0.
  Wide ratioOf(unsigned inner, unsigned outer) const {
    Wide ratio = 0;
    const auto agrees = [&](const Row& row) {
      const Wide small = row.factors[inner], large = row.factors[outer];
      if (small == 0 || magnitude(large) < magnitude(small)) return small == 0 && large == 0;
      if (ratio == 0) ratio = floorDivide(small < 0 ? -large : large, magnitude(small));
      return times(small, ratio) == large;
    };
    return agrees(image_) && std::ranges::all_of(rows_, agrees) ? ratio : 0;
  }

  // Afterwards a row has no common factor and a positive first one, no two rows have the same factors, and a
  // bound that cannot fail is infinite.
  bool tightenRows(bool& changed) {
    for (std::size_t index = rows_.size(); index-- > 0;) {
      Row& row = rows_[index];
      reduce(row);
      if (dropSmallTerms(row)) {
        reduce(row);
        changed = true;
      }
      const auto twin = std::find_if(rows_.begin() + index + 1, rows_.end(), [&](const Row& other) {
        return std::equal(row.factors.begin(), row.factors.begin() + size(), other.factors.begin());
      });
      if (twin != rows_.end()) {
        row.range = row.range.intersect(twin->range);
        rows_.erase(twin);
      }
      if (!narrowVariables(row, changed)) return false;
      const Interval bounds = boundsOf(row);
      if (row.range.intersect(bounds).empty()) return false;
      if (row.range.low <= bounds.low) row.range.low = -infinity;
      if (row.range.high >= bounds.high) row.range.high = infinity;
      if (row.range == Interval{}) {
        rows_.erase(rows_.begin() + index);
        changed = true;
      }
    }
    return true;
  }

  void reduce(Row& row) const {
    Wide common = 0, first = 0;
    for (unsigned index = 0; index < size(); ++index) {
      if (row.factors[index] == 0) continue;
      if (first == 0) first = row.factors[index];
      common = commonDivisor(common, row.factors[index]);
    }
    if (common == 0 || (common == 1 && first > 0)) return;
    row.range = row.range.intersect(boundsOf(row)).unscaled(first < 0 ? -common : common);
    for (unsigned index = 0; index < size(); ++index) {
      row.factors[index] = floorDivide(first < 0 ? -row.factors[index] : row.factors[index], common);
    }
  }

  // In 0 <= r + 64 * q < 128 with 0 <= r < 64, r decides nothing: the terms with large factors move in steps,
  // and the others may be too small to matter at either bound.
  bool dropSmallTerms(Row& row) const {
    for (unsigned pick = 0; pick < size(); ++pick) {
      const Wide smallest = magnitude(row.factors[pick]);  // of the large factors
      if (smallest <= 1) continue;
      Wide step = 0;
      Row small;
      for (unsigned index = 0; index < size(); ++index) {
        if (magnitude(row.factors[index]) >= smallest) {
          step = commonDivisor(step, row.factors[index]);
        } else {
          small.factors[index] = row.factors[index];
        }
      }
      const Interval slack = boundsOf(small);
      if (slack.size() == 1 || slack.size() > step) continue;
      const Interval large = (boundsOf(row) + Interval{-slack.low, -slack.high});
      const Interval allowed = row.range.shifted(-slack.low).intersect(large).unscaled(step);
      if (allowed != row.range.shifted(-slack.high).intersect(large).unscaled(step)) continue;
      for (unsigned index = 0; index < size(); ++index) row.factors[index] -= small.factors[index];
      row.range = allowed.scaled(step);
      return true;
    }
    return false;
  }

  bool narrowVariables(const Row& row, bool& changed) {
    const Interval bounds = boundsOf(row), allowed = row.range.intersect(bounds);
    if (allowed.empty()) return false;
    for (unsigned index = 0; index < size(); ++index) {
      if (row.factors[index] == 0) continue;
      const Interval term = ranges_[index].scaled(row.factors[index]);
      const Interval room{allowed.low - (bounds.high - term.high), allowed.high - (bounds.low - term.low)};
      if (room.contains(term)) continue;
      ranges_[index] = room.intersect(term).unscaled(row.factors[index]);
      if (ranges_[index].empty()) return false;
      changed = true;
    }
    return true;
  }

  // Of a variable that is not in the image it only matters that some value will do.
  bool eliminateVariable() {
    for (unsigned index = 0; index < size(); ++index) {
      if (image_.factors[index] != 0) continue;
      Row* user = nullptr;
      int users = 0;
      bool mayRise = true, mayFall = true;  // without breaking any row
      for (Row& row : rows_) {
        const Wide factor = row.factors[index];
        if (factor == 0) continue;
        user = &row;
        ++users;
        const bool openAbove = row.range.high == infinity, openBelow = row.range.low == -infinity;
        mayRise = mayRise && (factor > 0 ? openAbove : openBelow);
        mayFall = mayFall && (factor > 0 ? openBelow : openAbove);
      }
      if (mayRise || mayFall) {
        const Wide extreme = mayRise ? ranges_[index].high : ranges_[index].low;
        ranges_[index] = {extreme, extreme};
        return true;
      }
      if (users == 1 && user->range.size() >= magnitude(user->factors[index])) {
        user->range = user->range + -ranges_[index].scaled(user->factors[index]);
        remove(index);
        return true;
      }
    }
    return false;
  }

  Cut bestCut() const {
    Cut best;
    for (const Row& row : rows_) {
      for (unsigned index = 0; index < size(); ++index) {
        if (row.factors[index] == 0) continue;
        const Interval rest = boundsOf(row, index), all = ranges_[index];
        const Interval sure = Interval{row.range.low - rest.low, row.range.high - rest.high}.intersect(
            all.scaled(row.factors[index]));
        const Interval inner = sure.unscaled(row.factors[index]);
        const Wide values = inner.empty() ? all.size() : all.size() - inner.size() + 1;
        if (values < best.values && values > 1) best = {index, all, inner, values};
      }
    }
    return best;
  }

  // Makes a narrow row a variable, in place of a wider one that it holds with factor 1. So x, tied to a
  // quotient by 0 <= x - d * q < d, gives way to the remainder.
  bool pivot() {
    for (Row& row : rows_) {
      const Interval allowed = row.range.intersect(boundsOf(row));
      for (unsigned index = 0; index < size(); ++index) {
        const Wide sign = row.factors[index];
        if (magnitude(sign) != 1 || allowed.size() >= ranges_[index].size()) continue;
        Row old = row;  // the old variable, in terms of the new one and the others
        for (Wide& factor : old.factors) factor *= -sign;
        old.factors[index] = sign;
        old.range = std::exchange(ranges_[index], allowed);
        const auto replace = [&](Row& other) {
          const Wide factor = std::exchange(other.factors[index], 0);
          for (unsigned each = 0; each < size(); ++each)
            other.factors[each] += times(factor, old.factors[each]);
        };
        replace(image_);
        for (Row& other : rows_) replace(other);
        row = old;
        return true;
      }
    }
    return false;
  }

  // That with the most variables, which is the least likely to bound any.
  void dropRow() {
    rows_.erase(std::ranges::min_element(rows_, {},
                                         [](const Row& row) { return std::ranges::count(row.factors, 0); }));
    exact_ = false;
  }

  Lattice lattice() const {
    Lattice result{offset_ + boundsOf(image_).low, {}, exact_};
    for (unsigned index = 0; index < size(); ++index) {
      if (image_.factors[index] != 0)
        result.steps.push_back({magnitude(image_.factors[index]), ranges_[index].size()});
    }
    return result;
  }

  boost::container::static_vector<Interval, mostVariables> ranges_;
  std::vector<Row> rows_;
  Row image_;  // with `offset_`, the form whose values are sought
  Wide offset_ = 0;
  bool exact_;
};

}  // namespace

std::vector<Lattice> project(const Algebra& algebra, const Terms& terms, const Clause& clause,
                             Budget& budget) {
  std::vector<Lattice> lattices;
  int cutsLeft = algebra.isLoose(terms) ? fewValues : mostCuts;  // precision is wasted beside a loose symbol
  System(algebra, terms, clause).solve(lattices, cutsLeft, budget);
  return lattices;
}

}  // namespace adsm::analysis
