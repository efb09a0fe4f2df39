#pragma once

#include <string>

namespace adsm::runtime {

// An absolute path, with %p and %r filled in. Empty stays empty.
std::string statisticsPath(const std::string& pattern);
// At exit: writes ADSM_STATS and ADSM_TRACE, where they are set.
void writeStatistics();

}  // namespace adsm::runtime
