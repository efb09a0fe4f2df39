// Finds the largest loop nests of a file that can be mapped, and writes their code.
#pragma once

#include "apps/map/host.hpp"

namespace adsm::map {

struct Region {
  Location at;
  HostText host;
};

struct MappedUnit {
  std::vector<Region> regions;  // in the order of the text
  std::string cuda;
  std::string report;
};

struct MapOptions {
  Arithmetic arithmetic;
  double budget = 3;     // seconds of CPU time for a nest
  std::string obstacle;  // if not empty, why nothing can be mapped
};

MappedUnit mapUnit(const Unit& unit, const MapOptions& options);

// The regions' host functions, and the whole preprocessed file with them.
std::string hostFunctions(const MappedUnit& mapped);
std::string rewrite(const Unit& unit, const MappedUnit& mapped, const std::string& file,
                    const std::string& ptx);

}  // namespace adsm::map
