#pragma once

#include <ostream>
#include <string_view>

#include "libadsm/trace/sites.hpp"
#include "libadsm/trace/timeline.hpp"

namespace adsm::trace {

// In the JSON form of the Trace Event Format. `clock` goes into the name of each group of tracks, and
// `summary`, which is JSON, under the key "adsm".
void writePerfetto(std::ostream& file, const Timeline& events, Sites& sites, std::string_view clock,
                   std::string_view summary);

}  // namespace adsm::trace
