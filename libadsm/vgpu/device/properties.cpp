// The calls that describe a device.
#include "libadsm/vgpu/device/properties.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "libadsm/vgpu/device/calls.hpp"
#include "libadsm/vgpu/device/machine.hpp"

namespace adsm::vgpu::device {
namespace {

using namespace properties;

struct Attribute {
  CUdevice_attribute name;
  unsigned value;
};

// All others are 0.
#define ADSM_ATTRIBUTE(name, value) {CU_DEVICE_ATTRIBUTE_##name, value}
constexpr Attribute attributes[] = {
    ADSM_ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR, architecture / 10),
    ADSM_ATTRIBUTE(COMPUTE_CAPABILITY_MINOR, architecture % 10),
    ADSM_ATTRIBUTE(WARP_SIZE, warpThreads),
    ADSM_ATTRIBUTE(MAX_THREADS_PER_BLOCK, threadsPerBlock),
    ADSM_ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR, threadsPerMultiprocessor),
    ADSM_ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR, blocksPerMultiprocessor),
    ADSM_ATTRIBUTE(MAX_BLOCK_DIM_X, blockExtent[0]),
    ADSM_ATTRIBUTE(MAX_BLOCK_DIM_Y, blockExtent[1]),
    ADSM_ATTRIBUTE(MAX_BLOCK_DIM_Z, blockExtent[2]),
    ADSM_ATTRIBUTE(MAX_GRID_DIM_X, gridExtent[0]),
    ADSM_ATTRIBUTE(MAX_GRID_DIM_Y, gridExtent[1]),
    ADSM_ATTRIBUTE(MAX_GRID_DIM_Z, gridExtent[2]),
    ADSM_ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK, sharedBytesByDefault),
    ADSM_ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, sharedBytes),
    ADSM_ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, sharedBytes),
    ADSM_ATTRIBUTE(MAX_REGISTERS_PER_BLOCK, 65536),
    ADSM_ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536),
    ADSM_ATTRIBUTE(TOTAL_CONSTANT_MEMORY, constantBytes),
    ADSM_ATTRIBUTE(MAX_PITCH, maxPitch),
    ADSM_ATTRIBUTE(CLOCK_RATE, 1000000),
    ADSM_ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH, memoryBusBits),
    ADSM_ATTRIBUTE(L2_CACHE_SIZE, 1 << 20),
    ADSM_ATTRIBUTE(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 2),
    ADSM_ATTRIBUTE(ASYNC_ENGINE_COUNT, 2),
    ADSM_ATTRIBUTE(GPU_OVERLAP, 1),
    ADSM_ATTRIBUTE(CONCURRENT_KERNELS, 1),
    ADSM_ATTRIBUTE(CAN_MAP_HOST_MEMORY, 1),
    ADSM_ATTRIBUTE(UNIFIED_ADDRESSING, 1),
    ADSM_ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED, 1),
    ADSM_ATTRIBUTE(GLOBAL_L1_CACHE_SUPPORTED, 1),
    ADSM_ATTRIBUTE(LOCAL_L1_CACHE_SUPPORTED, 1),
    ADSM_ATTRIBUTE(COMPUTE_PREEMPTION_SUPPORTED, 1),
    ADSM_ATTRIBUTE(COOPERATIVE_LAUNCH, 1),
    ADSM_ATTRIBUTE(HOST_REGISTER_SUPPORTED, 1),
    ADSM_ATTRIBUTE(READ_ONLY_HOST_REGISTER_SUPPORTED, 1),
    ADSM_ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1),
    ADSM_ATTRIBUTE(MEM_SYNC_DOMAIN_COUNT, 1),
    ADSM_ATTRIBUTE(TEXTURE_ALIGNMENT, textureAlignment),
    ADSM_ATTRIBUTE(SURFACE_ALIGNMENT, textureAlignment),
    ADSM_ATTRIBUTE(TEXTURE_PITCH_ALIGNMENT, texturePitchAlignment),
    ADSM_ATTRIBUTE(CAN_TEX2D_GATHER, 1),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE1D_LINEAR_WIDTH, textureLinearWidth),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_WIDTH, textureWidth),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT, textureHeight),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_PITCH, 2097120),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE2D_GATHER_WIDTH, textureLayerExtent),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE2D_GATHER_HEIGHT, textureLayerExtent),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE1D_WIDTH, textureWidth),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE2D_WIDTH, textureWidth),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE2D_HEIGHT, textureHeight),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE3D_WIDTH, textureVolumeExtent),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE3D_HEIGHT, textureVolumeExtent),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE3D_DEPTH, textureVolumeExtent),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE1D_LAYERED_WIDTH, textureLayerExtent),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE1D_LAYERED_LAYERS, textureLayers),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE2D_LAYERED_WIDTH, textureLayerExtent),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE2D_LAYERED_HEIGHT, textureLayerExtent),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURE2D_LAYERED_LAYERS, textureLayers),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURECUBEMAP_WIDTH, textureLayerExtent),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH, textureLayerExtent),
    ADSM_ATTRIBUTE(MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS, textureLayers / 6 * 6),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACE1D_WIDTH, textureWidth),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACE2D_WIDTH, textureWidth),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACE2D_HEIGHT, textureHeight),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACE3D_WIDTH, textureVolumeExtent),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACE3D_HEIGHT, textureVolumeExtent),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACE3D_DEPTH, textureVolumeExtent),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACE1D_LAYERED_WIDTH, textureLayerExtent),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACE1D_LAYERED_LAYERS, textureLayers),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACE2D_LAYERED_WIDTH, textureLayerExtent),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACE2D_LAYERED_HEIGHT, textureLayerExtent),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACE2D_LAYERED_LAYERS, textureLayers),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACECUBEMAP_WIDTH, textureLayerExtent),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH, textureLayerExtent),
    ADSM_ATTRIBUTE(MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS, textureLayers / 6 * 6),
};
#undef ADSM_ATTRIBUTE

// No real machine has this PCI domain, so nothing mistakes a virtual GPU for a card that it has.
constexpr unsigned pciDomain = 0xad5e;

// That of a bus which moves the profile's bytes, or else those of a current GPU, twice in a cycle.
int memoryKilohertz() {
  const double bytesPerNs = machine().timing ? machine().timing->profile.memoryBytesPerNs : 1000;
  return static_cast<int>(std::clamp<double>(1e6 * bytesPerNs * 8 / 2 / memoryBusBits, 1, largestInt));
}

int attributeOf(CUdevice_attribute name, unsigned device) {
  switch (name) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return static_cast<int>(machine().multiprocessors());
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return memoryKilohertz();
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID: return pciDomain;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
    case CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID: return static_cast<int>(device);
    case CU_DEVICE_ATTRIBUTE_NUMA_ID:
    case CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID: return -1;
    default: {
      const auto* found = std::ranges::find(attributes, name, &Attribute::name);
      return found != std::end(attributes) ? static_cast<int>(found->value) : 0;
    }
  }
}

}  // namespace

CUresult calls::DeviceGet(CUdevice* device, int ordinal) {
  output(device) = static_cast<CUdevice>(machine().ordinal(ordinal));
  return CUDA_SUCCESS;
}

CUresult calls::DeviceGetCount(int* count) {
  output(count) = static_cast<int>(machine().contexts.size());
  return CUDA_SUCCESS;
}

CUresult calls::DeviceGetName(char* name, int length, CUdevice device) {
  machine().ordinal(device);
  require(length > 0, "there is no room for the name");
  std::snprintf(&output(name), length, "%s", "adsm virtual GPU");
  return CUDA_SUCCESS;
}

CUresult calls::DeviceGetUuid(CUuuid* uuid, CUdevice device) {
  output(uuid) = {"adsm-virtual-"};
  uuid->bytes[sizeof uuid->bytes - 1] = static_cast<char>(machine().ordinal(device));
  return CUDA_SUCCESS;
}

CUresult calls::DeviceGetPCIBusId(char* text, int length, CUdevice device) {
  const unsigned bus = machine().ordinal(device);
  require(length > 0, "there is no room for the identifier");
  std::snprintf(&output(text), length, "%04X:%02X:00.0", pciDomain, bus);
  return CUDA_SUCCESS;
}

CUresult calls::DeviceGetAttribute(int* value, CUdevice_attribute name, CUdevice device) {
  const unsigned ordinal = machine().ordinal(device);
  require(name > 0 && name < CU_DEVICE_ATTRIBUTE_MAX, "no such attribute");
  output(value) = attributeOf(name, ordinal);
  return CUDA_SUCCESS;
}

CUresult calls::DeviceTotalMem(std::size_t* bytes, CUdevice device) {
  output(bytes) = machine().memory.storeOf(machine().ordinal(device)).capacity;
  return CUDA_SUCCESS;
}

CUresult calls::DeviceCanAccessPeer(int* possible, CUdevice device, CUdevice peer) {
  const bool distinct = machine().ordinal(device) != machine().ordinal(peer);
  output(possible) = distinct && machine().configuration.peerAccess != 0 ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult calls::DeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute name, CUdevice device,
                                      CUdevice peer) {
  require(device != peer, "the devices are the same", CUDA_ERROR_INVALID_DEVICE);
  DeviceCanAccessPeer(value, device, peer);
  if (name == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED) return CUDA_SUCCESS;
  // A peer link that is much faster than the host's is taken to be an NVLink.
  const Timing* timing = machine().timing.get();
  if (name != CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED || timing == nullptr ||
      timing->profile.peerBytesPerNs < 2 * timing->profile.uploadBytesPerNs)
    *value = 0;
  return CUDA_SUCCESS;
}

}  // namespace adsm::vgpu::device
