// Rectangular sets of indices, in C's order: the last dimension is the contiguous one.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <utility>

namespace adsm::ga {

inline constexpr int mostDimensions = 7;
using Index = std::array<long, mostDimensions>;

struct Box {
  int dimensions;
  Index first, count;

  long last(int axis) const { return first[axis] + count[axis] - 1; }

  long elements() const {
    long product = 1;
    for (int axis = 0; axis < dimensions; ++axis) product *= count[axis];
    return product;
  }

  Box operator&(const Box& other) const {
    Box common{dimensions};
    for (int axis = 0; axis < dimensions; ++axis) {
      common.first[axis] = std::max(first[axis], other.first[axis]);
      common.count[axis] = std::max(std::min(last(axis), other.last(axis)) + 1 - common.first[axis], 0L);
    }
    return common;
  }

  bool operator==(const Box& other) const {
    const auto same = [this](const Index& a, const Index& b) {
      return std::equal(a.data(), a.data() + dimensions, b.data());
    };
    return dimensions == other.dimensions && same(first, other.first) && same(count, other.count);
  }

  // How far `index` is from the first element.
  long offsetOf(const Index& index, const Index& strides) const {
    long offset = 0;
    for (int axis = 0; axis < dimensions; ++axis) offset += (index[axis] - first[axis]) * strides[axis];
    return offset;
  }

  Index denseStrides(long elementBytes) const {
    Index strides{};
    for (int axis = dimensions - 1; axis >= 0; elementBytes *= count[axis--]) strides[axis] = elementBytes;
    return strides;
  }

  // The index of the element at this place in C's order.
  Index at(long position) const {
    Index index{};
    for (int axis = dimensions - 1; axis >= 0; position /= count[axis--])
      index[axis] = first[axis] + position % count[axis];
    return index;
  }

  template <typename Visit>
  void forEach(const Visit& visit) const {
    if (elements() == 0) return;
    Index index = first;
    for (int axis = 0; axis >= 0;) {
      visit(index);
      for (axis = dimensions - 1; axis >= 0 && ++index[axis] > last(axis); --axis) index[axis] = first[axis];
    }
  }

  std::string text() const {  // "[0:9,0:4]"
    std::string text;
    for (int axis = 0; axis < dimensions; ++axis) {
      text.append(axis == 0 ? "[" : ",")
          .append(std::to_string(first[axis]))
          .append(":")
          .append(std::to_string(last(axis)));
    }
    return text + ']';
  }
};

inline constexpr Index allOnes{1, 1, 1, 1, 1, 1, 1};

inline long divideUp(long value, long unit) {
  return (value + unit - 1) / unit;
}

}  // namespace adsm::ga
