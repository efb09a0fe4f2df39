// What a program may say about where its work and its data should be. No hint changes a result.
#pragma once

#include <adsm/adsm.h>
#include <cuda.h>

#include <cstdint>

namespace adsm::runtime {

// `devices` has a bit for each; 0 takes the hint back.
void confineThread(std::uint32_t devices);
void confineStream(CUstream stream, std::uint32_t devices);
void setLayout(const void* pointer, adsmLayout_t layout, std::size_t blockBytes);

struct Stream;
// For a launch of this thread in this stream; 0 if there is no hint.
std::uint32_t hintedDevices(const Stream& stream);

}  // namespace adsm::runtime
