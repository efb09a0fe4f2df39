// Questions whose answers take foreign code, which therefore runs in a child.
#pragma once

#include <string>

#include "apps/cli/layout.hpp"
#include "os/supervisor.hpp"

namespace adsm::cli {

// These throw, with the cause, unless the runtime would load it.
void requirePlugIn(os::Supervisor& supervisor, const std::string& path);
void requireModel(os::Supervisor& supervisor, const Layout& layout, const std::string& profile);

int countRealGpus(os::Supervisor& supervisor);  // throws if a driver is there and fails

}  // namespace adsm::cli
