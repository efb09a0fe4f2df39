#pragma once

#include <string>

namespace adsm::os {

unsigned usableProcessors();  // those that this thread may run on

// Makes a C compiler use all of this processor's instructions.
#if defined(__x86_64__)
inline constexpr const char* nativeCodeOption = "-march=native";
#else
inline constexpr const char* nativeCodeOption = "-mcpu=native";
#endif

// Differs between any two processors that cannot run each other's native code.
const std::string& processorIdentity();

}  // namespace adsm::os
