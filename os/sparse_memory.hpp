#pragma once

#include <cstddef>
#include <cstdint>

namespace adsm::os {

// Private memory that reads as zero, and costs only the pages that are written. Null if there are no
// addresses left. Core dumps leave out all but that of `mapSparseAt`.
// None of these uses malloc.
std::byte* mapSparse(std::uint64_t bytes);
bool mapSparseAt(std::byte* start, std::uint64_t bytes);  // in place of what the caller has there
void unmapSparse(std::byte* start, std::uint64_t bytes);
// Gives whole pages back to the system; they read as zero afterwards.
void discard(void* start, std::uint64_t bytes);
void preferHugePages(void* start, std::uint64_t bytes);

}  // namespace adsm::os
