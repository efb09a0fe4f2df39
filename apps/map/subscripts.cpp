#include "apps/map/subscripts.hpp"

#include <algorithm>
#include <numeric>

namespace adsm::map {
namespace {

using Factors = std::vector<std::string>;
using Linear = Owned<isl_aff, isl_aff_copy, isl_aff_free>;

// A smaller constant factor, as in `a[2 * i + 1]`, is left to isl.
constexpr long leastConstantStride = 8;

std::optional<Linear> linearOf(const Affine& function) {
  const Affine merged = isl_pw_aff_coalesce(+function);
  if (!holds(isl_pw_aff_isa_aff(merged))) return std::nullopt;
  Linear linear = isl_pw_aff_as_aff(+merged);
  return holds(isl_val_is_one(Value(isl_aff_get_denominator_val(linear)))) ? std::optional(linear)
                                                                           : std::nullopt;
}

std::vector<long> coefficients(const Linear& linear, isl_dim_type type) {
  std::vector<long> all(sizeOf(isl_aff_dim(linear, type)));
  for (int index = 0; long& one : all)
    one = isl_val_get_num_si(Value(isl_aff_get_coefficient_val(linear, type, index++)));
  return all;
}

long constantOf(const Linear& linear) {
  return isl_val_get_num_si(Value(isl_aff_get_constant_val(linear)));
}

long commonFactor(const Affine& function) {
  const std::optional<Linear> linear = linearOf(function);
  if (!linear) return 1;
  long common = constantOf(*linear);
  for (const isl_dim_type type : {isl_dim_in, isl_dim_param, isl_dim_div}) {
    for (const long coefficient : coefficients(*linear, type)) common = std::gcd(common, coefficient);
  }
  return common;
}

// How many whole strides there are in `rest`, going by its terms.
Affine stridesIn(const Affine& rest, const Affine& stride, int depth) {
  const std::optional<Linear> terms = linearOf(rest), step = linearOf(stride);
  Affine whole = constant(depth, 0);
  if (!terms || !step) return whole;
  const std::vector<long> parameters = coefficients(*terms, isl_dim_param);
  const auto nameOf = [](const Linear& linear, int index) {
    return isl_aff_get_dim_name(linear, isl_dim_param, index);
  };
  if (long size = 0; isConstant(stride, &size)) {
    const long offset = constantOf(*terms);
    whole = constant(depth, (offset + (offset < 0 ? -size : size) / 2) / size);
    for (int index = 0; const long coefficient : coefficients(*terms, isl_dim_in))
      whole = whole + counter(depth, index++) * (coefficient / size);
    for (int index = 0; const long coefficient : parameters)
      whole = whole + parameter(depth, nameOf(*terms, index++)) * (coefficient / size);
    return whole;
  }
  for (int index = 0; const long unit : coefficients(*step, isl_dim_param)) {
    const int position = isl_aff_find_dim_by_name(*terms, isl_dim_param, nameOf(*step, index++));
    if (unit != 0) return constant(depth, position < 0 ? 0 : parameters[position] / unit);
  }
  return whole;
}

class Splitter {
 public:
  Splitter(const std::vector<RawAccess*>& accesses, AffineReader& reader)
      : accesses_(accesses), reader_(reader) {}

  std::vector<Stride> split(bool byConstants) {
    findStrides(byConstants);
    for (RawAccess* raw : accesses_) assign(*raw);
    std::vector<Stride> all = strides_;
    all.emplace_back();
    return all;
  }

  // False if the run-time check is bound to fail, as for `a[i * n + j]` beside a sweep of all of `a`.
  bool haveOneShape() const {
    const std::size_t last = strides_.size();
    const auto axesUsed = [&](const RawAccess* raw) {
      return std::count_if(raw->access.subscripts.begin(), raw->access.subscripts.end() - 1, usesCounters);
    };
    const RawAccess* fullest = *std::ranges::max_element(accesses_, {}, axesUsed);
    if (last == 0) return true;
    if (static_cast<std::size_t>(axesUsed(fullest)) < last) return false;
    Set columns = between(counter(1, 0), 0, -1);
    for (const RawAccess* raw : accesses_) {
      if (axesUsed(raw) != 0) columns = columns | columnsOf(*raw);
    }
    if (const std::optional<Affine> stride = valueOf(strides_.back(), 1))
      columns = columns | (lessOrEqual(counter(1, 0), *stride) & lessOrEqual(constant(1, -1), counter(1, 0)));
    return std::ranges::all_of(accesses_, [&](const RawAccess* raw) {
      return axesUsed(raw) != 0 || !usesCounters(raw->access.subscripts[last]) ||
             isSubset(columnsOf(*raw) & parametersOf(fullest->access.where), columns);
    });
  }

 private:
  static Set columnsOf(const RawAccess& raw) {
    return isl_map_range(+relation(raw.access.where, {raw.access.subscripts.back()}));
  }

  void findStrides(bool byConstants) {
    std::map<Factors, long> common;
    std::set<long> constants;
    for (const RawAccess* raw : accesses_) {
      for (const auto& [factors, function] : raw->subscripts[0]) {
        if (!factors.empty() && usesCounters(function)) common[factors] = 0;
        const std::optional<Linear> linear =
            factors.empty() && byConstants ? linearOf(function) : std::nullopt;
        if (!linear) continue;
        std::set<long> sizes;
        for (const long coefficient : coefficients(*linear, isl_dim_in)) sizes.insert(std::abs(coefficient));
        sizes.erase(0);
        for (const long size : sizes) {
          if (size >= leastConstantStride * *sizes.begin()) constants.insert(size);
        }
      }
    }
    for (const RawAccess* raw : accesses_) {
      for (const auto& [factors, function] : raw->subscripts[0]) {
        if (common.contains(factors)) common[factors] = std::gcd(common[factors], commonFactor(function));
      }
    }
    strides_.clear();
    for (const auto& [factors, constant] : common) strides_.push_back({std::max(constant, 1L), factors});
    for (const long constant : constants) strides_.push_back({constant, {}});
    std::ranges::sort(strides_, std::greater(), [](const Stride& stride) {
      return std::tuple(stride.factors.size(), stride.constant, stride.factors);
    });
  }

  std::optional<Affine> valueOf(const Stride& stride, int depth) const {
    if (stride.factors.size() > 1) return std::nullopt;
    return stride.factors.empty() ? constant(depth, stride.constant)
                                  : reader_.valueOfFactor(stride.factors[0], depth) * stride.constant;
  }

  void assign(RawAccess& raw) {
    const int depth = countersOf(raw.access.where);
    std::vector<Affine> subscripts(strides_.size(), constant(depth, 0));
    Affine rest = constant(depth, 0);
    for (const auto& [factors, function] : raw.subscripts[0]) {
      if (factors.empty()) {
        rest = rest + function;
      } else if (!place(factors, function, subscripts)) {
        rest = rest + reader_.productOf(factors, function);
      }
    }
    for (std::size_t axis = 0; axis < strides_.size(); ++axis) {
      const std::optional<Affine> stride = valueOf(strides_[axis], depth);
      if (!stride) continue;
      const Affine whole = stridesIn(rest, *stride, depth);
      long count = 0;
      subscripts[axis] = subscripts[axis] + whole;
      rest = rest - (isConstant(whole, &count) ? *stride * count : whole * strides_[axis].constant);
      // `i * n + (n - 1 - j)` is in row i.
      if (axis + 1 == strides_.size() && count != 0 &&
          isEmpty(raw.access.where & lessOrEqual(constant(depth, 0), rest))) {
        subscripts[axis] = subscripts[axis] - constant(depth, 1);
        rest = rest + *stride;
      }
    }
    subscripts.push_back(rest);
    raw.access.subscripts = std::move(subscripts);
  }

  // A product of inputs alone may be a multiple of a stride: `r * n` is row r.
  bool place(const Factors& factors, const Affine& function, std::vector<Affine>& subscripts) const {
    const int depth = sizeOf(isl_pw_aff_dim(function, isl_dim_in));
    for (std::size_t axis = 0; axis < strides_.size(); ++axis) {
      const Stride& stride = strides_[axis];
      Factors others;
      std::ranges::set_difference(factors, stride.factors, std::back_inserter(others));
      if (stride.factors.empty() || others.size() + stride.factors.size() != factors.size() ||
          others.size() > 1)
        continue;
      Affine index = function;
      if (!others.empty()) {
        long times = 0;
        if (!isConstant(function, &times) || times % stride.constant != 0) continue;
        index = reader_.valueOfFactor(others[0], depth) * times;
      }
      subscripts[axis] =
          subscripts[axis] + Affine(isl_pw_aff_scale_down_val(+index, +map::valueOf(stride.constant)));
      return true;
    }
    return false;
  }

  const std::vector<RawAccess*>& accesses_;
  AffineReader& reader_;
  std::vector<Stride> strides_;
};

}  // namespace

void assignSubscripts(Array& array, const std::vector<RawAccess*>& accesses, AffineReader& reader) {
  if (accesses.empty()) return;
  const Node& first = *accesses[0]->access.nodes[0];
  // Only the program's memory is checked at run time.
  if (array.strides.size() == 1 && array.storage == Array::Storage::program) {
    Splitter splitter(accesses, reader);
    for (const bool byConstants : {true, false}) {
      array.strides = splitter.split(byConstants);
      if (splitter.haveOneShape() || (!array.isWritten && !byConstants)) return;
    }
    refuse(first, "writes `" + array.variable->hostText + "`, and uses it in more than one shape");
  }
  for (RawAccess* raw : accesses) {
    for (const Polynomial& subscript : raw->subscripts) {
      Affine sum = constant(countersOf(raw->access.where), 0);
      for (const auto& [factors, function] : subscript) {
        if (!factors.empty() && usesCounters(function))
          refuse(*raw->access.nodes[0],
                 "has a subscript of `" + array.variable->hostText + "` that is not affine");
        sum = sum + (factors.empty() ? function : reader.productOf(factors, function));
      }
      raw->access.subscripts.push_back(sum);
    }
  }
}

}  // namespace adsm::map
