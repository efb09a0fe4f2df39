#pragma once

#include <string>

namespace adsm::runtime {

// ADSM_STATS with %p and %r filled in, and made absolute, so that a later chdir does not move it.
std::string statisticsPath(const std::string& pattern);
void writeStatistics();

}  // namespace adsm::runtime
