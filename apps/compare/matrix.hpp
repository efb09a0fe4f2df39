#pragma once

#include <map>
#include <string>
#include <vector>

#include "apps/compare/compare.hpp"
#include "libadsm/runtime/settings.hpp"
#include "os/supervisor.hpp"

namespace adsm::compare {

struct Configuration {
  std::string protocol;  // a name, or a path as the user wrote it
  std::string devices;
  std::uint64_t blockSize = 0;
  std::optional<std::uint64_t> rollingSize;  // 0 is auto; none for a protocol that has no use for it

  std::map<std::string, std::string> variables() const;
  bool operator==(const Configuration&) const = default;
};

// Every distinct combination of the lists. Throws for a value that is not valid.
std::vector<Configuration> matrixOf(const Options& options, os::Supervisor& supervisor);

std::string chosenModel();  // empty if there is none

}  // namespace adsm::compare
