// From the settings to a protocol and to running devices.
#pragma once

#include <adsm/protocol.h>

#include <string>

#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {

const adsmProtocol& chooseProtocol(const std::string& nameOrPath);
void startModel(const Settings& settings);  // if there is one; before all that takes time
void startDevices(Context& context);

}  // namespace adsm::runtime
