// Texture and surface objects. They live on the first device.
#include <algorithm>
#include <cstring>

#include "libadsm/cudart/arrays.hpp"
#include "libadsm/cudart/reset.hpp"
#include "libadsm/cudart/table.hpp"

namespace adsm::cudart {
namespace {

struct Texture {
  cudaResourceDesc resource{};
  cudaTextureDesc sampling{};
};
using Textures = Table<cudaTextureObject_t, Texture>;
using Surfaces = Table<cudaSurfaceObject_t, cudaResourceDesc>;

// The linear memory behind a resource; empty for an array.
std::span<const std::byte> memoryOf(const cudaResourceDesc& resource) {
  const auto& linear = resource.res.linear;
  const auto& pitched = resource.res.pitch2D;
  switch (resource.resType) {
    case cudaResourceTypeArray: return {};
    case cudaResourceTypeMipmappedArray: refuse("a mipmapped array");
    case cudaResourceTypeLinear:
      require(linear.devPtr != nullptr && linear.sizeInBytes != 0);
      return {static_cast<const std::byte*>(linear.devPtr), linear.sizeInBytes};
    case cudaResourceTypePitch2D:
      require(pitched.devPtr != nullptr && pitched.width != 0 && pitched.height != 0);
      return {
          static_cast<const std::byte*>(pitched.devPtr),
          (pitched.height - 1) * pitched.pitchInBytes + pitched.width * elementFormat(pitched.desc).bytes};
  }
  throw Failure{cudaErrorInvalidValue};
}

cudaChannelFormatDesc channelsIn(const cudaResourceDesc& resource) {
  if (resource.resType == cudaResourceTypeArray) return channelsOf(resource.res.array.array);
  return resource.resType == cudaResourceTypeLinear ? resource.res.linear.desc : resource.res.pitch2D.desc;
}

// `memory` is the device address of the resource's linear memory.
CUDA_RESOURCE_DESC driverResource(const cudaResourceDesc& resource, const void* memory) {
  const auto address = reinterpret_cast<CUdeviceptr>(memory);
  const ElementFormat element = elementFormat(channelsIn(resource));
  CUDA_RESOURCE_DESC result;
  std::memset(&result, 0, sizeof result);
  result.resType = static_cast<CUresourcetype>(resource.resType);
  if (resource.resType == cudaResourceTypeArray) {
    result.res.array.hArray = driverArray(resource.res.array.array);
  } else if (resource.resType == cudaResourceTypeLinear) {
    result.res.linear = {address, element.format, element.channels, resource.res.linear.sizeInBytes};
  } else {
    const auto& pitched = resource.res.pitch2D;
    result.res.pitch2D = {address,       element.format, element.channels,
                          pitched.width, pitched.height, pitched.pitchInBytes};
  }
  return result;
}

// The runtime and the driver number address and filter modes alike.
CUDA_TEXTURE_DESC driverSampling(const cudaTextureDesc& sampling, const cudaChannelFormatDesc& channels) {
  const bool integers = channels.f != cudaChannelFormatKindFloat;
  const bool asIs = sampling.readMode == cudaReadModeElementType;
  require(asIs || !integers || channels.x < 32, cudaErrorInvalidNormSetting);
  require(!(asIs && integers) || sampling.filterMode == cudaFilterModePoint, cudaErrorInvalidFilterSetting);

  CUDA_TEXTURE_DESC result{};
  std::ranges::transform(sampling.addressMode, result.addressMode,
                         [](cudaTextureAddressMode mode) { return static_cast<CUaddress_mode>(mode); });
  std::ranges::copy(sampling.borderColor, result.borderColor);
  result.filterMode = static_cast<CUfilter_mode>(sampling.filterMode);
  result.maxAnisotropy = sampling.maxAnisotropy;
  if (asIs && integers) result.flags |= CU_TRSF_READ_AS_INTEGER;
  if (sampling.normalizedCoords != 0) result.flags |= CU_TRSF_NORMALIZED_COORDINATES;
  if (sampling.sRGB != 0) result.flags |= CU_TRSF_SRGB;
  if (sampling.seamlessCubemap != 0) result.flags |= CU_TRSF_SEAMLESS_CUBEMAP;
  return result;
}

void unbind(std::span<const std::byte> memory) {
  if (!memory.empty()) runtime::unbindTexture(memory.data(), memory.size());
}

cudaTextureObject_t createTexture(const Texture& texture) {
  const std::span<const std::byte> memory = memoryOf(texture.resource);
  const cudaChannelFormatDesc channels = channelsIn(texture.resource);
  elementFormat(channels);
  const CUDA_TEXTURE_DESC sampling = driverSampling(texture.sampling, channels);
  require(memory.empty() || runtime::findAllocation(memory.data()).has_value());

  const void* address = memory.empty() ? nullptr : runtime::bindTexture(memory.data(), memory.size());
  const CUDA_RESOURCE_DESC resource = driverResource(texture.resource, address);
  const driver::Driver& driver = runtime::firstDevice().driver;
  CUtexObject handle = 0;
  const CUresult result = driver.TexObjectCreate(&handle, &resource, &sampling, nullptr);
  if (result != CUDA_SUCCESS) unbind(memory);
  driver.check(result, "create a texture object");
  runtime::addTexture(handle, resource, sampling);
  immortal<Textures>().set(handle, texture);
  return handle;
}

void destroyTexture(cudaTextureObject_t handle, const Texture& texture) {
  runtime::removeTexture(handle);
  const driver::Driver& driver = runtime::firstDevice().driver;
  driver.check(driver.TexObjectDestroy(handle), "destroy a texture object");
  unbind(memoryOf(texture.resource));
}

void destroySurface(cudaSurfaceObject_t handle) {
  const driver::Driver& driver = runtime::firstDevice().driver;
  driver.check(driver.SurfObjectDestroy(handle), "destroy a surface object");
}

}  // namespace

void resetTextures() {
  for (const auto& [handle, texture] : immortal<Textures>().takeAll()) destroyTexture(handle, texture);
  for (const auto& entry : immortal<Surfaces>().takeAll()) destroySurface(entry.first);
}

}  // namespace adsm::cudart

using namespace adsm;
using namespace adsm::cudart;

extern "C" {

cudaError_t cudaCreateTextureObject(cudaTextureObject_t* texture, const cudaResourceDesc* resource,
                                    const cudaTextureDesc* sampling, const cudaResourceViewDesc* view) {
  return call([&] {
    require(texture != nullptr);
    if (view != nullptr) refuse("a texture's resource view");
    *texture = createTexture({at(resource), at(sampling)});
  });
}

// Programs destroy objects that queued kernels still use, so both kinds wait for the device.
cudaError_t cudaDestroyTextureObject(cudaTextureObject_t texture) {
  return call([&] {
    if (texture == 0) return;
    runtime::synchronize();
    const std::optional<Texture> taken = immortal<Textures>().take(texture);
    require(taken.has_value());
    destroyTexture(texture, *taken);
  });
}

cudaError_t cudaGetTextureObjectResourceDesc(cudaResourceDesc* resource, cudaTextureObject_t texture) {
  return call([&] { at(resource) = immortal<Textures>().get(texture).resource; });
}

cudaError_t cudaGetTextureObjectTextureDesc(cudaTextureDesc* sampling, cudaTextureObject_t texture) {
  return call([&] { at(sampling) = immortal<Textures>().get(texture).sampling; });
}

cudaError_t cudaCreateSurfaceObject(cudaSurfaceObject_t* surface, const cudaResourceDesc* resource) {
  return call([&] {
    require(surface != nullptr && at(resource).resType == cudaResourceTypeArray);
    const CUDA_RESOURCE_DESC array = driverResource(*resource, nullptr);
    const driver::Driver& driver = runtime::firstDevice().driver;
    CUsurfObject handle = 0;
    driver.check(driver.SurfObjectCreate(&handle, &array), "create a surface object");
    immortal<Surfaces>().set(handle, *resource);
    *surface = handle;
  });
}

cudaError_t cudaDestroySurfaceObject(cudaSurfaceObject_t surface) {
  return call([&] {
    if (surface == 0) return;
    runtime::synchronize();
    require(immortal<Surfaces>().take(surface).has_value());
    destroySurface(surface);
  });
}

cudaError_t cudaGetSurfaceObjectResourceDesc(cudaResourceDesc* resource, cudaSurfaceObject_t surface) {
  return call([&] { at(resource) = immortal<Surfaces>().get(surface); });
}
}
