#include "libadsm/runtime/lending.hpp"

#include "libadsm/api/boundary.hpp"
#include "os/interpose/interpose.hpp"

using adsm::api::guarded;
namespace runtime = adsm::runtime;

int adsmMayBeShared(const void* ptr, size_t bytes) {
  return adsm::os::mayBeGuarded(ptr, bytes) ? 1 : 0;
}

adsmError_t adsmHostRead(void* packed, const adsmSpan* spans, size_t count) {
  return guarded([&] {
    if (count != 0) runtime::readSpans(ADSM_REQUIRED(packed), {ADSM_REQUIRED(spans), count});
  });
}

adsmError_t adsmHostWrite(const adsmSpan* spans, size_t count, const void* packed) {
  return guarded([&] {
    if (count != 0) runtime::writeSpans({ADSM_REQUIRED(spans), count}, ADSM_REQUIRED(packed));
  });
}

adsmError_t adsmExport(adsmMemoryHandle* handle, const void* ptr) {
  return guarded([&] { *ADSM_REQUIRED(handle) = runtime::exportAllocation(ptr); });
}

adsmError_t adsmImport(void** view, const adsmMemoryHandle* handle) {
  return guarded([&] {
    *ADSM_REQUIRED(view) = nullptr;
    *view = runtime::importAllocation(*ADSM_REQUIRED(handle));
  });
}

adsmError_t adsmImportClose(void* view, const adsmMemoryHandle* handle) {
  return guarded([&] { runtime::closeImport(ADSM_REQUIRED(view), *ADSM_REQUIRED(handle)); });
}

adsmError_t adsmLend(const void* ptr, adsmLoanCallback change, void* user) {
  return guarded([&] { runtime::lend(ptr, change, user); });
}
