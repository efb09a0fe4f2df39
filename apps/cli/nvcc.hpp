#pragma once

#include "apps/cli/layout.hpp"
#include "os/command.hpp"

namespace adsm::cli {

// `adsm nvcc`: the real nvcc's command line for these arguments.
os::Command nvccCommand(const Layout& layout, const std::vector<std::string>& arguments);

}  // namespace adsm::cli
