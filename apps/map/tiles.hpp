// Kernels whose threads all run the same inner loop. A thread block takes that loop in chunks, and first
// loads into shared memory what several of its threads would read, or what they would read without
// coalescing.
#pragma once

#include <array>

#include "apps/map/thread_code.hpp"

namespace adsm::map {

struct TiledBody {
  Code code;
  std::array<int, 3> block{}, tile{};  // threads, and points, of a thread block
  std::set<std::string> tiledArrays;
};

// None if the kernel has no such loop, or would not gain. A second has smaller tiles, for problems that would
// have too few of the first's.
std::vector<TiledBody> writeTiled(const ThreadCode& thread);

}  // namespace adsm::map
