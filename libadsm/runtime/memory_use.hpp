// Where memory is: the query of the API, and the report of ADSM_MEMORY_REPORT.
#pragma once

#include <adsm/adsm.h>

#include <string>

namespace adsm::runtime {

adsmMemoryUse memoryUse(const void* pointer);  // of its allocation; of the process, if it is null
void writeMemoryReport();
std::string readableSize(std::uint64_t bytes);  // "1.5M"

}  // namespace adsm::runtime
