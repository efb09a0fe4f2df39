// Writes the C that checks a region at run time and launches its kernels.
#pragma once

#include "apps/map/cuda.hpp"

namespace adsm::map {

struct HostText {
  std::string prototype, definition;
  // These go around the original statements, which then run only if the kernels do not. Each is part of a
  // line.
  std::string before, after;
};

// `counters` are those whose final values the program may read.
HostText writeHost(const Model& model, const Mapping& mapping, const std::vector<KernelText>& kernels,
                   const std::vector<const Variable*>& counters, const std::string& name);

// What the functions above need before them, and the module that holds the file's PTX.
std::string hostPrelude();
std::string hostModule(const std::string& file, const std::string& ptx);

std::string stringLiteral(const std::string& text);

}  // namespace adsm::map
