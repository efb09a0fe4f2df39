// What a communication library needs: exact reads and writes, and loans of the host's copy to other
// processes. <adsm/adsm.h> describes each call.
#pragma once

#include <adsm/adsm.h>

#include <span>

namespace adsm::runtime {

void readSpans(void* packed, std::span<const adsmSpan> spans);
void writeSpans(std::span<const adsmSpan> spans, const void* packed);

adsmMemoryHandle exportAllocation(const void* pointer);
void* importAllocation(const adsmMemoryHandle& handle);
void closeImport(void* view, const adsmMemoryHandle& handle);
void lend(const void* pointer, adsmLoanCallback change, void* user);

}  // namespace adsm::runtime
