#include "libadsm/runtime/texture_replicas.hpp"

#include <cstring>

#include "libadsm/runtime/context.hpp"
#include "libadsm/trace/cause.hpp"

namespace adsm::runtime {
namespace {

// The cost model does not see arrays. Copying one costs several times as much as sampling it, so under `auto`
// that waits until its content has shown that it lasts.
constexpr unsigned samplingsPerCopy = 8;

CUtexObject handleAt(const std::byte* bytes) {
  CUtexObject handle = 0;
  std::memcpy(&handle, bytes, sizeof handle);
  return handle;
}

CUdeviceptr& addressIn(CUDA_RESOURCE_DESC& resource) {
  return resource.resType == CU_RESOURCE_TYPE_LINEAR ? resource.res.linear.devPtr
                                                     : resource.res.pitch2D.devPtr;
}

}  // namespace

bool TextureReplicas::notice(const analysis::KernelTraits& traits, std::span<const std::byte> arguments) {
  if (traits.textureArguments.empty() || !traits.unsplittable.empty()) {
    // It may write to any surface.
    if (traits.usesTextures || !traits.unsplittable.empty()) {
      for (const auto& entry : arrays_) changeArray(entry.first);
    }
    return false;
  }
  // So may foreign code.
  bool portable = !context_.hasForeignCode && !context_.mayHaveForeignWork;
  for (const std::uint32_t offset : traits.textureArguments) {
    const auto texture = textures_.find(handleAt(&arguments[offset]));
    if (texture == textures_.end()) return false;
    if (texture->second.array() == nullptr) continue;
    Array& array = arrays_.at(texture->second.array());
    array.samplings = std::min(array.samplings + 1, samplingsPerCopy);
    portable =
        portable && array.fits &&
        (array.samplings == samplingsPerCopy || context_.settings.split == partition::SplitMode::always);
  }
  return portable;
}

bool TextureReplicas::bring(const analysis::KernelTraits& traits, std::span<const std::byte> arguments,
                            int index, Stream& stream) {
  transfer::Device& device = (*context_.machine)[index];
  for (const std::uint32_t offset : traits.textureArguments) {
    CUarray original = textures_.at(handleAt(&arguments[offset])).array();
    if (original == nullptr || index == 0) continue;
    Array& array = arrays_.at(original);
    if (!array.replicas.contains(index)) {
      CUarray handle = nullptr;
      const CUresult result = device.use().Array3DCreate(&handle, &array.shape);
      array.fits = result != CUDA_ERROR_OUT_OF_MEMORY;
      if (!array.fits) return false;
      device.check(result, "replicate a CUDA array");
      array.replicas[index].handle = handle;
    }
    if (!array.replicas[index].filled) fill(original, array, device);
    stream.append(*array.replicas[index].filled, true);
  }
  return true;
}

// The directory does not know who writes the original or still samples the replica, in whatever stream.
void TextureReplicas::fill(CUarray original, Array& array, transfer::Device& device) {
  transfer::Machine& machine = *context_.machine;
  Array::Replica& replica = array.replicas[device.index()];
  const CUDA_MEMCPY3D_PEER copy{.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                                .srcArray = original,
                                .srcContext = machine[0].context(),
                                .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                .dstArray = replica.handle,
                                .dstContext = device.context(),
                                .WidthInBytes = array.shape.Width * array.elementBytes,
                                .Height = std::max<std::size_t>(array.shape.Height, 1),
                                .Depth = std::max<std::size_t>(array.shape.Depth, 1)};
  CUstream stream = device.arrivals().begin(machine.allWork());
  const std::uint64_t bytes = copy.WidthInBytes * copy.Height * copy.Depth;
  const trace::Because because(trace::cause::texture);
  const transfer::Timed timed(device.arrivals(), transfer::copyEvent(0, device.index(), bytes, {}));
  device.check(device.use().Memcpy3DPeerAsync(&copy, stream), "replicate a CUDA array");
  replica.filled = device.arrivals().end();
  countCopy(context_.counters, false, false, bytes);
}

CUtexObject TextureReplicas::replicaOf(CUtexObject handle, int index) {
  Texture& texture = textures_.at(handle);
  if (const auto known = texture.replicas.find(index); known != texture.replicas.end()) return known->second;
  CUDA_RESOURCE_DESC resource = texture.resource;
  if (texture.array() != nullptr) {
    resource.res.array.hArray = arrays_.at(texture.array()).replicas.at(index).handle;
  } else {
    addressIn(resource) += context_.coherence.window(index).offset() - context_.coherence.window(0).offset();
  }
  const transfer::Device& device = (*context_.machine)[index];
  CUtexObject replica = 0;
  device.check(device.use().TexObjectCreate(&replica, &resource, &texture.sampling, nullptr),
               "replicate a texture object");
  return texture.replicas[index] = replica;
}

TextureReplicas::Handles::Handles(Context& context, const analysis::KernelTraits& traits,
                                  std::span<std::byte> arguments, int device) {
  if (device == 0) return;
  for (const std::uint32_t offset : traits.textureArguments) {
    std::byte* place = &arguments[offset];
    const CUtexObject replica = context.textureReplicas.replicaOf(handleAt(place), device);
    originals_.emplace_back(place, handleAt(place));
    std::memcpy(place, &replica, sizeof replica);
  }
}

TextureReplicas::Handles::~Handles() {
  for (const auto& [place, handle] : originals_) std::memcpy(place, &handle, sizeof handle);
}

void TextureReplicas::addArray(CUarray handle, const CUDA_ARRAY3D_DESCRIPTOR& shape,
                               std::size_t elementBytes) {
  arrays_[handle] = {shape, elementBytes};
}

void TextureReplicas::changeArray(CUarray handle) {
  const auto array = arrays_.find(handle);
  if (array == arrays_.end()) return;
  array->second.samplings = 0;
  for (auto& entry : array->second.replicas) entry.second.filled.reset();
}

void TextureReplicas::removeArray(CUarray handle) {
  for (auto next = textures_.begin(); next != textures_.end();) {
    if (const auto texture = next++; texture->second.array() == handle) removeTexture(texture->first);
  }
  const auto array = arrays_.extract(handle);
  if (!array) return;
  for (const auto& [index, replica] : array.mapped().replicas) {
    const transfer::Device& device = (*context_.machine)[index];
    device.check(device.use().ArrayDestroy(replica.handle), "free a CUDA array");
  }
}

void TextureReplicas::addTexture(CUtexObject handle, const CUDA_RESOURCE_DESC& resource,
                                 const CUDA_TEXTURE_DESC& sampling) {
  Texture texture{resource, sampling};
  const memory::Window& window = context_.coherence.window(0);
  if (texture.array() != nullptr
          ? arrays_.contains(texture.array())
          : context_.coherence.arena().range().contains(addressIn(texture.resource) - window.offset())) {
    textures_[handle] = std::move(texture);
  }
}

void TextureReplicas::removeTexture(CUtexObject handle) {
  const auto texture = textures_.extract(handle);
  if (!texture) return;
  for (const auto& [index, replica] : texture.mapped().replicas) {
    const transfer::Device& device = (*context_.machine)[index];
    device.check(device.use().TexObjectDestroy(replica), "destroy a texture object");
  }
}

void addArray(CUarray handle, const CUDA_ARRAY3D_DESCRIPTOR& shape, std::size_t elementBytes) {
  Session()->textureReplicas.addArray(handle, shape, elementBytes);
}

void changeArray(CUarray handle) {
  Session()->textureReplicas.changeArray(handle);
}

void removeArray(CUarray handle) {
  Session(Session::Needs::memory)->textureReplicas.removeArray(handle);
}

void addTexture(CUtexObject handle, const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC& sampling) {
  Session()->textureReplicas.addTexture(handle, resource, sampling);
}

void removeTexture(CUtexObject handle) {
  Session(Session::Needs::memory)->textureReplicas.removeTexture(handle);
}

}  // namespace adsm::runtime
