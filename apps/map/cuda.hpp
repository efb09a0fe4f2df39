// Writes the CUDA file.
#pragma once

#include <array>

#include "apps/map/schedule.hpp"

namespace adsm::map {

struct KernelText {
  struct Variant {
    std::string name;
    std::array<int, 3> block{}, tile{};  // as in adsmMapVariant
  };

  std::vector<Variant> variants;  // one or two, with the same parameters
  std::string definition;
  std::string description;             // for the report
  std::vector<std::string> hostLoops;  // their counters' names

  // After the first point of each axis and the host's counters, it takes these.
  std::vector<const Input*> inputs;
  std::vector<int> arrays;  // each temporary is followed by its strides but the last
};

KernelText writeKernel(const Model& model, const Kernel& kernel, const std::string& name,
                       const Arithmetic& arithmetic);
std::string writeCallee(const Model& model, const Function& function, const Arithmetic& arithmetic);
// What the file begins with, given the rest of it.
std::string cudaPrelude(const std::string& kernels);

}  // namespace adsm::map
