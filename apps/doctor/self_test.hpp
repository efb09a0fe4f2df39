#pragma once

#include <adsm/adsm.h>

#include <span>
#include <stdexcept>
#include <string>

namespace adsm::doctor {

inline void check(adsmError_t error) {
  if (error != adsmSuccess) throw std::runtime_error(adsmGetErrorString(error));
}

struct SelfTest {
  const char* name;
  // Says what it saw, or throws. `maySplit`: there are several devices, and the settings let a launch use
  // them.
  std::string (*run)(bool maySplit);
};

std::span<const SelfTest> selfTests();

}  // namespace adsm::doctor
