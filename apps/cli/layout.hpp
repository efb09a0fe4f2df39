#pragma once

#include <filesystem>
#include <string>

namespace adsm::cli {

// Where the rest of adsm is. All is relative to this program, so an installed tree may be moved.
struct Layout {
  std::filesystem::path headers;        // holds adsm/adsm.h
  std::filesystem::path library;        // holds libadsm.so
  std::filesystem::path linkerAliases;  // makes -lcudart and -lcudart_static mean libadsm
  std::filesystem::path cudart;         // holds adsm's libcudart.so.13
  std::filesystem::path malloc;         // holds libadsm-malloc.so
  std::filesystem::path virtualGpus;    // holds libadsm-vgpu.so
  std::filesystem::path opencl;         // holds libadsm-opencl.so, if that was built
  std::filesystem::path programs;       // see `program`
  bool isBuildTree = false;

  static Layout find();
  static Layout findFromCommand();  // in a program that `program` names
  // The program behind `adsm COMMAND`, for a command that is a program of its own.
  std::filesystem::path program(const std::string& command) const;
};

}  // namespace adsm::cli
