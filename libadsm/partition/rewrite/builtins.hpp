// The driver's functions that read through their arguments: vprintf and __assertfail.
#pragma once

#include "libadsm/partition/rewrite/origins.hpp"

namespace adsm::partition {

// The positions of the calls in a function that may hand such a function an address in the arena.
std::vector<bool> callsNeedingWrapper(const ptx::Module& module, const ptx::Function& function,
                                      const Origins& origins);

// A wrapper has the function's signature, translates what it will read, and calls it.
std::string wrapperName(const ptx::Function& builtin);
ptx::Module wrapperModule(const ptx::Function& builtin);

}  // namespace adsm::partition
