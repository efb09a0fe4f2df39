// The places in the program that allocate. Used under the runtime's lock.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "os/stack.hpp"

namespace adsm::trace {

struct Site {
  std::string line = "an unknown line";  // "heat.cu:12", or a function if there is no debugging information
  std::string calledFrom;                // the next few, for a program that allocates through a wrapper
};

class Sites {
 public:
  // Past so many different stacks, the number is 0: unknown.
  static constexpr std::size_t most = 4096;

  std::uint32_t numberOf(const os::Stack& stack);
  const Site& operator[](std::uint32_t number);  // slow at first

 private:
  std::map<os::Stack, std::uint32_t> numbers_;
  std::vector<Site> described_;
};

}  // namespace adsm::trace
