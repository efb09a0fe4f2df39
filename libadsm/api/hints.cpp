#include "libadsm/runtime/hints.hpp"

#include "libadsm/api/boundary.hpp"

using adsm::api::guarded;
namespace runtime = adsm::runtime;

adsmError_t adsmThreadSetDevices(uint32_t devices) {
  return guarded([&] { runtime::confineThread(devices); });
}

adsmError_t adsmStreamSetDevices(adsmStream_t stream, uint32_t devices) {
  return guarded([&] { runtime::confineStream(stream, devices); });
}

adsmError_t adsmSetLayout(const void* ptr, adsmLayout_t layout, size_t blockBytes) {
  return guarded([&] { runtime::setLayout(ADSM_REQUIRED(ptr), layout, blockBytes); });
}
