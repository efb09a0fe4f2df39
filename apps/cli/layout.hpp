#pragma once

#include <filesystem>

namespace adsm::cli {

// Where the rest of adsm is. All is relative to this program, so an installed tree may be moved.
struct Layout {
  std::filesystem::path headers;        // holds adsm/adsm.h
  std::filesystem::path library;        // holds libadsm.so
  std::filesystem::path linkerAliases;  // makes -lcudart and -lcudart_static mean libadsm
  std::filesystem::path cudart;         // holds adsm's libcudart.so.13
  std::filesystem::path malloc;         // holds libadsm-malloc.so
  std::filesystem::path doctor;         // the program behind `adsm doctor`

  static Layout find();
};

}  // namespace adsm::cli
