// The GPU that each virtual one resembles: compute capability 7.5, with few multiprocessors, because all
// thread blocks of a cooperative launch run at once.
#pragma once

#include <array>
#include <cstdint>

namespace adsm::vgpu::device::properties {

constexpr unsigned maxDevices = 16;
constexpr unsigned architecture = 75;
constexpr unsigned multiprocessors = 4;
constexpr unsigned warpThreads = 32;
constexpr unsigned threadsPerBlock = 1024;
constexpr unsigned threadsPerMultiprocessor = 1024;
constexpr unsigned blocksPerMultiprocessor = 16;
constexpr unsigned registersPerThread = 32;
constexpr unsigned sharedBytesByDefault = 48 << 10;
constexpr unsigned sharedBytes = 64 << 10;
constexpr unsigned constantBytes = 64 << 10;
constexpr unsigned memoryBusBits = 4000;
constexpr unsigned largestInt = 0x7fffffff;
constexpr unsigned maxPitch = largestInt;
constexpr std::array<unsigned, 3> blockExtent = {1024, 1024, 64};
constexpr std::array<unsigned, 3> gridExtent = {largestInt, 65535, 65535};
constexpr int greatestPriority = -5;
constexpr std::uint64_t granularity = 2 << 20;

constexpr unsigned textureAlignment = 512;
constexpr unsigned texturePitchAlignment = 32;
constexpr unsigned textureLinearWidth = 1 << 28;
constexpr unsigned textureWidth = 131072;
constexpr unsigned textureHeight = 65536;
constexpr unsigned textureVolumeExtent = 16384;
constexpr unsigned textureLayerExtent = 32768;
constexpr unsigned textureLayers = 2048;

}  // namespace adsm::vgpu::device::properties
