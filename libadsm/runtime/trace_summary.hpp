// What a trace adds up to: time by kernel, traffic by cause, and the allocations' stories.
#pragma once

#include <string>

#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {

std::string traceSummaryAsJson(Context& context);  // members of an object, each after a comma
std::string traceSummaryAsText(Context& context);

}  // namespace adsm::runtime
