#pragma once

#include <span>

#include "apps/cli/layout.hpp"
#include "os/command.hpp"

namespace adsm::cli {

std::filesystem::path findNvcc();  // throws if there is none of CUDA 13

// `adsm nvcc`: the real nvcc's command line for these arguments. They may begin with `--adsm-nvcc PATH`.
os::Command nvccCommand(const Layout& layout, std::span<const std::string> arguments);

}  // namespace adsm::cli
