// The calls on CUDA arrays, texture objects and surface objects.
#include "libadsm/vgpu/device/array.hpp"

#include <algorithm>
#include <cstring>

#include "libadsm/vgpu/device/calls.hpp"
#include "libadsm/vgpu/device/handles.hpp"
#include "libadsm/vgpu/device/machine.hpp"
#include "libadsm/vgpu/engine/texture.h"

namespace adsm::vgpu::device {
namespace {

struct Format {
  CUarray_format name;
  std::uint32_t kind, bytes;
};

constexpr Format formats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, adsmChannelUnsigned, 1},
    {CU_AD_FORMAT_SIGNED_INT8, adsmChannelSigned, 1},
    {CU_AD_FORMAT_UNSIGNED_INT16, adsmChannelUnsigned, 2},
    {CU_AD_FORMAT_SIGNED_INT16, adsmChannelSigned, 2},
    {CU_AD_FORMAT_UNSIGNED_INT32, adsmChannelUnsigned, 4},
    {CU_AD_FORMAT_SIGNED_INT32, adsmChannelSigned, 4},
    {CU_AD_FORMAT_HALF, adsmChannelFloat, 2},
    {CU_AD_FORMAT_FLOAT, adsmChannelFloat, 4},
};

auto& arrays() {
  return immortal<HandleTable<CUarray, const Array>>("array");
}

// Texture and surface objects, each the buffer that holds its adsmTexture.
auto& objects() {
  return immortal<HandleTable<CUtexObject, const Region>>("texture or surface object",
                                                          CUDA_ERROR_INVALID_VALUE);
}

// One texel, somewhere.
adsmTexture texelOf(CUarray_format name, unsigned channels) {
  const auto* format = std::ranges::find(formats, name, &Format::name);
  require(format != std::end(formats), "virtual GPUs have only plain integer and floating-point formats",
          CUDA_ERROR_NOT_SUPPORTED);
  require(channels == 1 || channels == 2 || channels == 4, "a texel has 1, 2 or 4 channels");
  return {
      .channelKind = format->kind, .channelBytes = format->bytes, .channels = channels, .extent = {1, 1, 1}};
}

std::uint64_t texelBytes(const adsmTexture& texture) {
  return texture.channelBytes * texture.channels;
}

void requireLegalExtent(const CUDA_ARRAY3D_DESCRIPTOR& array) {
  using namespace properties;
  const auto within = [&](std::size_t width, std::size_t height, std::size_t depth) {
    require(array.Width >= 1 && array.Width <= width && array.Height <= height && array.Depth <= depth,
            "the array is empty or past the device's limits");
  };
  const bool layered = (array.Flags & CUDA_ARRAY3D_LAYERED) != 0,
             cube = (array.Flags & CUDA_ARRAY3D_CUBEMAP) != 0;
  if (layered || cube) {
    within(textureLayerExtent, textureLayerExtent, textureLayers);
    require(array.Depth != 0, "the array has no layers");
    require(!cube || (array.Width == array.Height && (layered ? array.Depth % 6 == 0 : array.Depth == 6)),
            "a cube has six square faces");
  } else if (array.Depth != 0) {
    within(textureVolumeExtent, textureVolumeExtent, textureVolumeExtent);
    require(array.Height != 0, "an array with a depth needs a height");
  } else {
    within(textureWidth, textureHeight, 0);
  }
  require((array.Flags & CUDA_ARRAY3D_TEXTURE_GATHER) == 0 || (array.Height != 0 && array.Depth == 0),
          "only a 2-D array can be gathered from");
}

adsmTexture layoutOf(const Array& array) {
  adsmTexture texture = texelOf(array.description.Format, array.description.NumChannels);
  texture.data = array.storage->address;
  texture.rowBytes = array.rowBytes;
  texture.sliceBytes = array.rowBytes * array.rows;
  texture.extent[0] = array.description.Width;
  texture.extent[1] = array.rows;
  texture.extent[2] = array.slices;
  return texture;
}

adsmTexture layoutOf(const CUDA_RESOURCE_DESC& resource) {
  using namespace properties;
  require(resource.flags == 0, "the flags must be 0");
  if (resource.resType == CU_RESOURCE_TYPE_ARRAY) return layoutOf(*arrayOf(resource.res.array.hArray));
  adsmTexture texture{};
  if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
    const auto& linear = resource.res.linear;
    texture = texelOf(linear.format, linear.numChannels);
    const std::uint64_t width = linear.sizeInBytes / texelBytes(texture);
    require(width >= 1 && width <= textureLinearWidth, "the texture is empty or past the device's limit");
    texture.data = linear.devPtr;
    texture.extent[0] = width;
  } else {
    require(resource.resType == CU_RESOURCE_TYPE_PITCH2D, "virtual GPUs have no mipmaps",
            CUDA_ERROR_NOT_SUPPORTED);
    const auto& plane = resource.res.pitch2D;
    texture = texelOf(plane.format, plane.numChannels);
    require(
        plane.width >= 1 && plane.width <= textureWidth && plane.height >= 1 && plane.height <= textureHeight,
        "the texture is empty or past the device's limits");
    require(plane.pitchInBytes % texturePitchAlignment == 0 &&
                plane.pitchInBytes >= plane.width * texelBytes(texture),
            "the pitch is misaligned or smaller than a row");
    texture.data = plane.devPtr;
    texture.rowBytes = plane.pitchInBytes;
    texture.extent[0] = plane.width;
    texture.extent[1] = plane.height;
  }
  require(texture.data != 0 && texture.data % textureAlignment == 0,
          "a texture's memory must be aligned to 512 bytes");
  return texture;
}

void setSampling(adsmTexture& texture, const CUDA_TEXTURE_DESC& sampling) {
  static_assert(int{CU_TR_ADDRESS_MODE_WRAP} == adsmAddressWrap &&
                int{CU_TR_ADDRESS_MODE_CLAMP} == adsmAddressClamp &&
                int{CU_TR_ADDRESS_MODE_MIRROR} == adsmAddressMirror &&
                int{CU_TR_ADDRESS_MODE_BORDER} == adsmAddressBorder);
  texture.normalisedCoordinates = (sampling.flags & CU_TRSF_NORMALIZED_COORDINATES) != 0 ? 1 : 0;
  for (int axis = 0; axis < 3; ++axis) {
    const auto mode = static_cast<std::uint32_t>(sampling.addressMode[axis]);
    require(mode <= adsmAddressBorder, "no such address mode");
    // Wrapping and mirroring need normalised coordinates.
    texture.addressMode[axis] = texture.normalisedCoordinates != 0 || mode == adsmAddressBorder
                                    ? mode
                                    : std::uint32_t{adsmAddressClamp};
  }
  texture.linearFilter = sampling.filterMode == CU_TR_FILTER_MODE_LINEAR ? 1 : 0;
  require(texture.linearFilter == 0 || texture.channelKind == adsmChannelFloat || texture.normalisedRead != 0,
          "only floating-point results can be filtered");
  std::memcpy(texture.border, sampling.borderColor, sizeof texture.border);
}

std::uint64_t publish(const adsmTexture& texture, const Context& context) {
  Buffer buffer = machine().memory.allocateInternal(context.device, sizeof texture, true);
  const std::uint64_t address = buffer->address;
  std::memcpy(onCpu(address), &texture, sizeof texture);
  return objects().add(std::move(buffer), address);
}

}  // namespace

std::shared_ptr<const Array> arrayOf(CUarray handle) {
  return arrays().at(handle);
}

CUresult calls::Array3DCreate(CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* description) {
  const Context& context = currentContext();
  CUarray& result = output(handle);
  Array array = {.description = input(description)};
  constexpr unsigned known =
      CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_TEXTURE_GATHER;
  require((description->Flags & ~known) == 0, "virtual GPUs lack that kind of array",
          CUDA_ERROR_NOT_SUPPORTED);
  requireLegalExtent(*description);
  array.rowBytes = description->Width * texelBytes(texelOf(description->Format, description->NumChannels));
  array.rows = std::max<std::size_t>(description->Height, 1);
  array.slices = std::max<std::size_t>(description->Depth, 1);
  array.storage =
      machine().memory.allocateInternal(context.device, array.rowBytes * array.rows * array.slices, false);
  result = arrays().add(std::make_shared<Array>(std::move(array)));
  return CUDA_SUCCESS;
}

CUresult calls::ArrayDestroy(CUarray handle) {
  drainBeforeFreeing(arrayOf(handle)->storage->address);
  arrays().remove(handle);
  return CUDA_SUCCESS;
}

CUresult calls::TexObjectCreate(CUtexObject* object, const CUDA_RESOURCE_DESC* resource,
                                const CUDA_TEXTURE_DESC* sampling, const CUDA_RESOURCE_VIEW_DESC* view) {
  const Context& context = currentContext();
  CUtexObject& result = output(object);
  require(view == nullptr, "virtual GPUs have no resource views", CUDA_ERROR_NOT_SUPPORTED);
  require((input(sampling).flags & (CU_TRSF_SRGB | CU_TRSF_SEAMLESS_CUBEMAP)) == 0,
          "virtual GPUs have neither sRGB nor seamless cube maps", CUDA_ERROR_NOT_SUPPORTED);
  adsmTexture texture = layoutOf(input(resource));
  texture.magic = adsmTextureMagic;
  const bool narrowIntegers = texture.channelKind != adsmChannelFloat && texture.channelBytes < 4;
  texture.normalisedRead = narrowIntegers && (sampling->flags & CU_TRSF_READ_AS_INTEGER) == 0 ? 1 : 0;
  if (resource->resType == CU_RESOURCE_TYPE_LINEAR) {
    std::ranges::fill(texture.addressMode, adsmAddressBorder);  // and that border is 0
  } else {
    setSampling(texture, *sampling);
  }
  result = publish(texture, context);
  return CUDA_SUCCESS;
}

CUresult calls::TexObjectDestroy(CUtexObject object) {
  drainBeforeFreeing(objects().at(object)->address);
  objects().remove(object);
  return CUDA_SUCCESS;
}

CUresult calls::SurfObjectCreate(CUsurfObject* object, const CUDA_RESOURCE_DESC* resource) {
  const Context& context = currentContext();
  CUsurfObject& result = output(object);
  require(input(resource).resType == CU_RESOURCE_TYPE_ARRAY, "a surface must be an array");
  const std::shared_ptr<const Array> array = arrayOf(resource->res.array.hArray);
  require((array->description.Flags & CUDA_ARRAY3D_SURFACE_LDST) != 0,
          "the array was not created for surfaces");
  adsmTexture surface = layoutOf(*array);
  surface.magic = adsmSurfaceMagic;
  result = publish(surface, context);
  return CUDA_SUCCESS;
}

CUresult calls::SurfObjectDestroy(CUsurfObject object) {
  return TexObjectDestroy(object);
}

}  // namespace adsm::vgpu::device
