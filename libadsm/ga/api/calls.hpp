// How the C calls are defined, and how their arguments become the library's types.
#pragma once

#include <ga.h>

#include "libadsm/ga/section.hpp"
#include "libadsm/ga/world.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADSM_GA_CALL(Result, name, parameters, ...) \
  extern "C" ADSM_API Result name parameters {      \
    ::adsm::ga::currentCall = #name;                \
    return static_cast<Result>(__VA_ARGS__);        \
  }

// GA_name and NGA_name.
#define ADSM_GA_BOTH(Result, name, ...) \
  ADSM_GA_CALL(Result, GA_##name, __VA_ARGS__) ADSM_GA_CALL(Result, NGA_##name, __VA_ARGS__)

// `name`, in which Int is int, and name64, in which it is int64_t.
#define ADSM_GA_SIZED(Result, name, ...)      \
  namespace narrow {                          \
  ADSM_GA_CALL(Result, name, __VA_ARGS__)     \
  }                                           \
  namespace broad {                           \
  ADSM_GA_CALL(Result, name##64, __VA_ARGS__) \
  }

#define ADSM_GA_BOTH_SIZED(Result, name, ...) \
  ADSM_GA_SIZED(Result, GA_##name, __VA_ARGS__) ADSM_GA_SIZED(Result, NGA_##name, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

namespace adsm::ga {

namespace narrow {
using Int = int;
}
namespace broad {
using Int = std::int64_t;
}

template <typename Int>
Index indexOf(const Int* values, int count, const char* what) {
  Index index{};
  if (count > 0) required(values, what);
  for (int axis = 0; axis < count; ++axis) index[axis] = values[axis];
  return index;
}

template <typename Int>
void store(Int* to, const Index& index, int count, const char* what) {
  for (int axis = 0; axis < std::min(count, mostDimensions); ++axis) {
    if (static_cast<Int>(index[axis]) != index[axis])
      fail("%ld does not fit in an int: use the call that ends in 64", index[axis]);
    required(to, what)[axis] = static_cast<Int>(index[axis]);
  }
}

template <typename Int>
void store(Int* lo, Int* hi, const Box& box) {
  Index last{};
  for (int axis = 0; axis < box.dimensions; ++axis) last[axis] = box.last(axis);
  store(lo, box.first, box.dimensions, "lo");
  store(hi, last, box.dimensions, "hi");
}

template <typename Int>
Box boxOf(const Array& array, const Int* lo, const Int* hi) {
  required(lo, "lo");
  required(hi, "hi");
  Box box;
  box.dimensions = array.dimensions();
  for (int axis = 0; axis < box.dimensions; ++axis) {
    box.first[axis] = lo[axis];
    box.count[axis] = static_cast<long>(static_cast<unsigned long>(hi[axis]) - lo[axis] + 1);
  }
  return box;
}

template <typename Int>
Section patchOf(int handle, const Int* lo, const Int* hi) {
  Array& array = arrayOf(handle);
  const Box box = boxOf(array, lo, hi);
  array.require(box);
  return {&array, box};
}

inline Section wholeOf(int handle) {
  return Section::of(arrayOf(handle));
}

inline Scalar scalarOf(int handle, const void* value) {
  return Scalar::at(value, arrayOf(handle).type);
}

inline bool transposes(char letter) {
  if (std::string_view("nNtT").find(letter) == std::string_view::npos)
    fail("'%c' must be 'n' or 't', for a transpose", letter);
  return letter != 'n' && letter != 'N';
}

inline Array& arrayOf(int handle, int dimensions) {
  Array& array = arrayOf(handle);
  if (array.dimensions() != dimensions)
    fail("the array \"%s\" has %d dimensions, and must have %d", array.name.c_str(), array.dimensions(),
         dimensions);
  return array;
}

}  // namespace adsm::ga
