#pragma once

#include <adsm/protocol.h>

#include <string>

namespace adsm::runtime {

// Whether a valid value of ADSM_PROTOCOL is a path, and not a built-in protocol's name.
inline bool isPlugIn(const std::string& protocol) {
  return protocol.find('/') != std::string::npos || protocol.ends_with(".so");
}

// Throws adsm::Error, with the cause and the way out.
const adsmProtocol& loadPlugIn(const std::string& path);

}  // namespace adsm::runtime
