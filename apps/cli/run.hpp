#pragma once

#include <map>
#include <string>

#include "apps/cli/layout.hpp"
#include "os/command.hpp"

namespace adsm::cli {

// Puts the flags' values in the environment, by variable name. Throws if they, or the variables that were set
// already, are not valid.
void exportSettings(const std::map<std::string, std::string>& flags);

// Sets the environment up so that the program gets adsm in place of a shared cudart. Throws, with the way
// out, for a program that cannot be taken over.
void takeOverCudart(const Layout& layout, const std::string& program);

// Makes adsm the only OpenCL platform, if it was built with that feature.
void takeOverOpencl(const Layout& layout);

// Sets the environment up so that the program, and those that it starts, get libadsm-malloc.
void preloadMalloc(const Layout& layout);

}  // namespace adsm::cli
