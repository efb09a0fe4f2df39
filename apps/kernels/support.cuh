// Managed arrays, repeatable inputs and the comparison with the CPU.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "apps/kernels/kernels.hpp"

namespace adsm::kernels {

constexpr int threadsPerBlock = 256;

inline void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "error: %s\n", cudaGetErrorString(error));
  std::exit(EXIT_FAILURE);
}

inline void finishKernels() {
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}

inline unsigned blocksFor(int threads, int perBlock = threadsPerBlock) {
  return (threads + perBlock - 1) / perBlock;
}

// A number below `limit` that looks random, and depends only on the arguments.
inline unsigned noise(std::size_t index, unsigned limit) {
  std::uint64_t bits = (index + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 31)) * 0xBF58476D1CE4E5B9;
  return static_cast<unsigned>(bits >> 32) % limit;
}

// From -4 to 4. Sums and products of these are exact, so every order of evaluation gives the same bits.
inline float smallNumber(std::size_t index) {
  return static_cast<float>(noise(index, 9)) - 4;
}

template <typename Element>
class Managed {
 public:
  explicit Managed(std::size_t count) : count_(count) {
    check(cudaMallocManaged(&elements_, count * sizeof(Element)));
  }
  template <typename ValueAt>
  Managed(std::size_t count, ValueAt valueAt) : Managed(count) {
    for (std::size_t index = 0; index < count; ++index) elements_[index] = valueAt(index);
  }
  Managed(const Managed&) = delete;
  Managed& operator=(const Managed&) = delete;
  ~Managed() { check(cudaFree(elements_)); }

  operator Element*() const { return elements_; }
  std::vector<Element> copy() const { return {elements_, elements_ + count_}; }

  // Waits for the kernels, and holds each element against `expectedAt(index)`.
  template <typename ExpectedAt>
  Outcome compare(ExpectedAt expectedAt, double tolerance = 0) const {
    finishKernels();
    const std::string_view bytes(reinterpret_cast<const char*>(elements_), count_ * sizeof(Element));
    Outcome outcome{.values = count_, .digest = std::hash<std::string_view>{}(bytes)};
    for (std::size_t index = 0; index < count_; ++index) {
      const double error = static_cast<double>(elements_[index]) - static_cast<double>(expectedAt(index));
      outcome.wrong += !(std::abs(error) <= tolerance);
    }
    return outcome;
  }

 private:
  Element* elements_ = nullptr;
  std::size_t count_;
};

// Zeros that stay on the devices until the program ends.
template <typename Element = float>
Element* resident(std::size_t count) {
  Element* elements = nullptr;
  check(cudaMalloc(&elements, count * sizeof(Element)));
  check(cudaMemset(elements, 0, count * sizeof(Element)));
  return elements;
}

// Each step is `launch(from, to, n)` on the result of the one before.
inline Step backAndForth(std::size_t count, int n, void (*launch)(const float*, float*, int)) {
  return [=, from = resident(count), to = resident(count)]() mutable {
    launch(from, to, n);
    std::swap(from, to);
  };
}

// Runs `step(from, to)` back and forth between two arrays. Returns the one that was written last.
template <typename Array, typename Step>
Array& alternate(Array& first, Array& second, int steps, Step step) {
  Array* from = &first;
  Array* to = &second;
  for (int done = 0; done < steps; ++done, std::swap(from, to)) step(*from, *to);
  return *from;
}

}  // namespace adsm::kernels
