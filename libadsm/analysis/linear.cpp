#include "libadsm/analysis/linear.hpp"

namespace adsm::analysis {
namespace {

constexpr std::size_t mostSymbols = 4096;
constexpr unsigned mostUnfoldings = 6;

Wide wrap(Wide value, unsigned width) {
  const Wide half = powerOfTwo(width - 1);
  return ((value + half) & (2 * half - 1)) - half;
}

// What the terms of `form`, which has some, must be divided by to become one of the Algebra's sums.
Wide scaleOf(const Form& form) {
  return form.terms.front().factor < 0 ? -form.commonFactor() : form.commonFactor();
}

}  // namespace

Wide Form::commonFactor() const {
  Wide factor = 0;
  for (const Term& term : terms) factor = commonDivisor(factor, term.factor);
  return factor;
}

Form Form::plus(const Form& other, Wide factor) const {
  Form sum{constant + times(other.constant, factor), {}};
  auto mine = terms.begin();
  for (const Term& term : other.terms) {
    for (; mine != terms.end() && mine->symbol < term.symbol; ++mine) sum.terms.push_back(*mine);
    Wide total = times(term.factor, factor);
    if (mine != terms.end() && mine->symbol == term.symbol) total += (mine++)->factor;
    if (total != 0) sum.terms.push_back({total, term.symbol});
  }
  for (; mine != terms.end(); ++mine) sum.terms.push_back(*mine);
  return sum;
}

Form Form::dividedBy(Wide divisor) const {
  Form result = divisor < 0 ? scaled(-1) : *this;
  result.constant = floorDivide(result.constant, magnitude(divisor));
  for (Term& term : result.terms) term.factor = floorDivide(term.factor, magnitude(divisor));
  return result;
}

Form Form::wrapped(unsigned width) const {
  Form result{wrap(constant, width), {}};
  for (const Term& term : terms) {
    if (const Wide factor = wrap(term.factor, width); factor != 0)
      result.terms.push_back({factor, term.symbol});
  }
  return result;
}

bool Clause::add(const Constraint& constraint) {
  const auto at = std::ranges::lower_bound(constraints, constraint.sum, {}, &Constraint::sum);
  if (at == constraints.end() || at->sum != constraint.sum) {
    constraints.insert(at, constraint);
    return true;
  }
  at->range = at->range.intersect(constraint.range);
  return !at->range.empty();
}

bool Clause::add(const Clause& other) {
  certain = certain && other.certain;
  return std::ranges::all_of(other.constraints,
                             [&](const Constraint& constraint) { return add(constraint); });
}

Clause Clause::hull(const Clause& other) const {
  Clause result{.certain = false};
  for (const Constraint& mine : constraints) {
    const auto theirs = std::ranges::find(other.constraints, mine.sum, &Constraint::sum);
    if (theirs != other.constraints.end())
      result.constraints.push_back({mine.range.hull(theirs->range), mine.sum});
  }
  return result;
}

Form Algebra::symbol(Symbol symbol) {
  if (symbol.range.size() == 1) return {symbol.range.low, {}};
  symbols_.push_back(std::move(symbol));
  return {0, {{1, static_cast<SymbolId>(symbols_.size() - 1)}}};
}

bool Algebra::isOpaque(const Terms& terms) const {
  return std::ranges::any_of(terms, [&](const Term& term) { return symbols_[term.symbol].opaque; });
}

bool Algebra::isExact(const Clause& clause) const {
  return clause.certain && std::ranges::none_of(clause.constraints, [&](const Constraint& each) {
           return isOpaque(sumOf(each));
         });
}

bool Algebra::isLoose(const Terms& terms) const {
  return std::ranges::any_of(terms, [&](const Term& term) { return symbols_[term.symbol].loose; });
}

Terms::const_iterator Algebra::lastQuotientIn(const Form& form) const {
  for (auto term = form.terms.end(); term != form.terms.begin();) {
    if (symbols_[(--term)->symbol].divisor != 0) return term;
  }
  return form.terms.end();
}

Interval Algebra::naiveBoundsOf(const Form& form) const {
  Interval bounds{form.constant, form.constant};
  for (const Term& term : form.terms) bounds = bounds + symbols_[term.symbol].range.scaled(term.factor);
  return bounds;
}

// A quotient moves with its dividend, which is what keeps x - d * floor(x / d) below d. So the quotients are
// replaced, one by one, by (dividend - remainder) / divisor.
Interval Algebra::boundsOf(const Form& form) const {
  Interval bounds = naiveBoundsOf(form);
  if (form.terms.size() == 1 || lastQuotientIn(form) == form.terms.end()) return bounds;

  constexpr Wide largest = powerOfTwo(100);
  Form rest = form;  // scale * form == rest + (something in `remainders`)
  Wide scale = 1;
  Interval remainders{0, 0};
  for (unsigned round = 0; round < mostUnfoldings; ++round) {
    const auto term = lastQuotientIn(rest);
    if (term == rest.terms.end()) break;
    const Symbol* quotient = &symbols_[term->symbol];
    const Wide common = commonDivisor(term->factor, quotient->divisor);
    const Wide factor = term->factor / common, growth = quotient->divisor / common;
    const Interval size = naiveBoundsOf(rest) + remainders;
    if (std::max(magnitude(size.low), magnitude(size.high)) > largest / growth) break;
    rest.terms.erase(term);
    rest = rest.scaled(growth).plus(quotient->dividend, factor);
    remainders = remainders.scaled(growth) + Interval{0, quotient->divisor - 1}.scaled(-factor);
    scale = times(scale, growth);
    bounds = bounds.intersect((naiveBoundsOf(rest) + remainders).unscaled(scale));
  }
  return bounds;
}

Interval Algebra::boundsOf(const Form& form, const Clause& known) const {
  const Interval bounds = boundsOf(form);
  if (form.isConstant() || known.constraints.empty()) return bounds;
  const Wide scale = scaleOf(form);
  const Terms sum = form.dividedBy(scale).terms;
  for (const Constraint& constraint : known.constraints) {
    if (sumOf(constraint) != sum) continue;
    const Interval narrowed = bounds.shifted(-form.constant).unscaled(scale).intersect(constraint.range);
    if (!narrowed.empty()) return narrowed.scaled(scale).shifted(form.constant);
  }
  return bounds;
}

// If the form's last quotient, by d, is just added or subtracted: changes it to a form whose quotient by d it
// was, and gives d. Otherwise gives 0.
Wide Algebra::unfold(Form& form) const {
  const auto term = lastQuotientIn(form);
  if (term == form.terms.end() || magnitude(term->factor) != 1) return 0;
  const Wide sign = term->factor;
  const Symbol& quotient = symbols_[term->symbol];
  form.terms.erase(term);
  form = form.scaled(quotient.divisor)
             .plus(quotient.dividend, sign)
             .shifted(sign > 0 ? 0 : quotient.divisor - 1);
  return quotient.divisor;
}

// floor(x * m / D) is floor(x / d) for d near D / m, as long as the error stays below one part in d.
bool Algebra::undoMagicMultiply(Form& dividend, Wide& divisor) const {
  const Wide multiplier = commonDivisor(dividend.commonFactor(), dividend.constant);
  if (multiplier <= 1) return false;
  const Form original = dividend.dividedBy(multiplier);
  const Wide wanted = ceilDivide(divisor, multiplier), error = wanted * multiplier - divisor;
  const Interval bounds = boundsOf(original);
  if (error != 0 && (bounds.low < 0 || bounds.high >= ceilDivide(divisor, error))) return false;
  dividend = original;
  divisor = wanted;
  return true;
}

Form Algebra::quotient(Form dividend, Wide divisor) {
  if (divisor == 1) return dividend;
  if (modulo(dividend.commonFactor(), divisor) == 0) return dividend.dividedBy(divisor);

  // The terms that are no multiples of the divisor may never carry into the quotient.
  Form whole, rest{dividend.constant, {}};
  for (const Term& term : dividend.terms)
    (modulo(term.factor, divisor) == 0 ? whole : rest).terms.push_back(term);
  const Interval restBounds = boundsOf(rest);
  if (const Wide carry = floorDivide(restBounds.low, divisor);
      carry == floorDivide(restBounds.high, divisor)) {
    return whole.dividedBy(divisor).shifted(carry);
  }
  const Interval bounds = boundsOf(dividend);
  const Interval range{floorDivide(bounds.low, divisor), floorDivide(bounds.high, divisor)};
  if (range.size() == 1) return {range.low, {}};

  if (const Wide inner = unfold(dividend); inner != 0)
    return quotient(std::move(dividend), times(divisor, inner));
  if (undoMagicMultiply(dividend, divisor)) return quotient(std::move(dividend), divisor);
  const Wide common = commonDivisor(dividend.commonFactor(), divisor);
  dividend = dividend.dividedBy(common);
  divisor /= common;

  for (SymbolId id = 0; id < symbols_.size(); ++id) {
    if (symbols_[id].divisor == divisor && symbols_[id].dividend == dividend) return {0, {{1, id}}};
  }
  if (symbols_.size() > mostSymbols) throw TooHard("there are too many symbols");
  return symbol({range, isOpaque(dividend.terms), isLoose(dividend.terms), false, divisor, dividend});
}

bool Algebra::require(Clause& clause, const Form& form, Interval range) {
  const Interval bounds = boundsOf(form);
  if (range.contains(bounds)) return true;
  range = range.intersect(bounds);
  if (range.empty()) return false;

  const Wide scale = scaleOf(form);
  Form sum = Form{0, form.terms}.dividedBy(scale);
  const Interval possible = bounds.shifted(-form.constant).unscaled(scale);
  range = range.shifted(-form.constant).unscaled(scale);
  if (range.empty()) return false;

  // An inequality on a quotient is one on its dividend.
  if (const Wide divisor = unfold(sum); divisor != 0) {
    return require(clause, sum,
                   {range.low == possible.low ? -infinity : times(range.low, divisor),
                    range.high == possible.high ? infinity : times(range.high + 1, divisor) - 1});
  }
  if (range.low == possible.low) range.low = -infinity;
  if (range.high == possible.high) range.high = infinity;
  auto known = std::ranges::find(sums_, sum.terms);
  if (known == sums_.end()) known = sums_.insert(known, std::move(sum.terms));
  return clause.add({range, static_cast<std::uint32_t>(known - sums_.begin())});
}

}  // namespace adsm::analysis
