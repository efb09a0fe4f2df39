// Linear forms and inequalities over bounded integer symbols: the language in which one launch is described.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <optional>
#include <vector>

#include "libadsm/analysis/interval.hpp"

namespace adsm::analysis {

using SymbolId = std::uint32_t;

struct Term {
  Wide factor = 0;
  SymbolId symbol = 0;
  bool operator==(const Term&) const = default;
};
using Terms = boost::container::small_vector<Term, 4>;  // by ascending symbol, with no zero factor

struct Form {
  Wide constant = 0;
  Terms terms;

  bool isConstant() const { return terms.empty(); }
  Wide commonFactor() const;                            // of the terms; 0 if there are none
  Form plus(const Form& other, Wide factor = 1) const;  // *this + factor * other
  Form shifted(Wide distance) const { return {constant + distance, terms}; }
  Form scaled(Wide factor) const { return Form{}.plus(*this, factor); }
  Form dividedBy(Wide divisor) const;  // which divides each factor; the constant is rounded down
  Form wrapped(unsigned width) const;  // the smallest numbers that are the same modulo 2^width
  bool operator==(const Form&) const = default;
};

struct Symbol {
  Interval range;
  bool opaque =
      false;  // it has some value that is not known; the others take every value that the constraints allow
  bool loose = false;      // `range` may be far too wide
  bool elsewhere = false;  // it is an address outside the memory that a footprint covers
  Wide divisor = 0;        // if not 0, the symbol is floor(dividend / divisor), and younger than those in it
  Form dividend;
};

// A sum of terms, kept in the Algebra, lies in `range`.
struct Constraint {
  Interval range;
  std::uint32_t sum = 0;
  bool operator==(const Constraint&) const = default;
};

// All of some constraints.
struct Clause {
  boost::container::small_vector<Constraint, 3> constraints;  // by ascending sum
  bool certain = true;  // false if there is also some condition that was left out

  // False if the result plainly cannot hold.
  [[nodiscard]] bool add(const Constraint& constraint);
  [[nodiscard]] bool add(const Clause& other);
  Clause hull(const Clause& other) const;  // holds if either does
};

// Owns the symbols.
class Algebra {
 public:
  Form symbol(Symbol symbol);  // a constant if its range allows only one value
  Form opaque(Interval range) { return symbol({.range = range, .opaque = true, .loose = true}); }
  Form quotient(Form dividend, Wide divisor);  // rounded down; the divisor is positive
  Form remainder(const Form& dividend, Wide divisor) {
    return dividend.plus(quotient(dividend, divisor), -divisor);
  }

  const Symbol& operator[](SymbolId id) const { return symbols_[id]; }
  const Terms& sumOf(const Constraint& constraint) const { return sums_[constraint.sum]; }
  bool isOpaque(const Terms& terms) const;
  bool isLoose(const Terms& terms) const;
  bool isExact(const Clause& clause) const;  // certain, and on no opaque symbol

  Interval boundsOf(const Form& form) const;
  Interval boundsOf(const Form& form, const Clause& known) const;

  // Adds that `form` lies in `range`. False if the clause then plainly cannot hold.
  [[nodiscard]] bool require(Clause& clause, const Form& form, Interval range);

 private:
  Interval naiveBoundsOf(const Form& form) const;
  Terms::const_iterator lastQuotientIn(const Form& form) const;  // or the end of the terms
  Wide unfold(Form& form) const;
  bool undoMagicMultiply(Form& dividend, Wide& divisor) const;

  std::vector<Symbol> symbols_;
  std::vector<Terms> sums_;  // each with no common factor, and a positive first one
};

}  // namespace adsm::analysis
