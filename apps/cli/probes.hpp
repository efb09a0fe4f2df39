// Questions whose answers take foreign code, which therefore runs in a child.
#pragma once

#include <string>

#include "os/supervisor.hpp"

namespace adsm::cli {

// Throws, with the cause, unless the runtime would load it.
void requirePlugIn(os::Supervisor& supervisor, const std::string& path);

int countRealGpus(os::Supervisor& supervisor);  // throws if a driver is there and fails

}  // namespace adsm::cli
