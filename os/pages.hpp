// What every kind of mapping shares: page sizes, protection and huge pages.
#pragma once

#include <cstdint>

namespace adsm::os {

enum class Protection : std::uint8_t { none, read, readWrite };

std::uint64_t pageBytes();
inline constexpr std::uint64_t hugePageBytes = std::uint64_t{2} << 20;

int protectionFlags(Protection protection);  // for mmap and mprotect

// Addresses with no access and no memory: exactly at `address`, in place of whatever is there, if `replace`,
// and otherwise there if it is free. Null if the system refuses.
void* reserveAddresses(void* address, std::uint64_t bytes, bool replace = false);

// Backs one aligned huge page of readable shared memory with a huge page, keeping its content. False where
// the system cannot.
bool makeHugePage(void* frame);

}  // namespace adsm::os
