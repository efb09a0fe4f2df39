// Sampling, as the CUDA programming guide's chapter on texture fetching defines it.
#include "libadsm/vgpu/engine/texture.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace {

using Texel = std::array<std::uint32_t, 4>;  // the bits of each channel's result
using Index = std::array<std::int64_t, 3>;

// Where a place falls in a texture, in texels, before address modes apply.
struct Position {
  int axes = 0;
  std::array<double, 3> coordinates{};
  std::int64_t slice = 0;  // a layer or a face
};

const adsmTexture* descriptorAt(const adsmTexturePlace& place, std::uint32_t magic) {
  if (place.handle % alignof(adsmTexture) != 0) return nullptr;
  const auto* texture = reinterpret_cast<const adsmTexture*>(place.handle + place.displacement);
  return texture->magic == magic ? texture : nullptr;
}

int axesOf(std::uint32_t shape) {
  return shape == adsmShape3d ? 3 : shape == adsmShape1d || shape == adsmShapeLayered1d ? 1 : 2;
}

char* bytesAt(const adsmTexture& texture, const adsmTexturePlace& place, const Index& byteRowAndSlice) {
  const auto [byte, row, slice] = byteRowAndSlice;
  return reinterpret_cast<char*>(texture.data + place.displacement + byte + row * texture.rowBytes +
                                 slice * texture.sliceBytes);
}

float fromHalf(std::uint32_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31), fraction = static_cast<int>(bits & 1023);
  float magnitude =
      std::ldexp(static_cast<float>(exponent == 0 ? 2 * fraction : 1024 + fraction), exponent - 25);
  if (exponent == 31) {
    magnitude =
        fraction == 0 ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

std::uint32_t readChannel(const adsmTexture& texture, const char* bytes) {
  std::uint32_t bits = 0;
  for (std::uint32_t byte = 0; byte < texture.channelBytes; ++byte) {
    bits |= std::uint32_t{static_cast<unsigned char>(bytes[byte])} << (8 * byte);
  }
  if (texture.channelBytes == 4) return bits;
  if (texture.channelKind == adsmChannelFloat) return std::bit_cast<std::uint32_t>(fromHalf(bits));
  const bool isSigned = texture.channelKind == adsmChannelSigned;
  const std::uint32_t unused = 32 - 8 * texture.channelBytes;
  const std::int32_t value =
      isSigned ? static_cast<std::int32_t>(bits << unused) >> unused : static_cast<std::int32_t>(bits);
  if (texture.normalisedRead == 0) return value;
  const auto largest = static_cast<float>(~0U >> (isSigned ? unused + 1 : unused));
  return std::bit_cast<std::uint32_t>(std::max(static_cast<float>(value) / largest, -1.0F));
}

// The index of the texel that stands in for this one, or -1 for the border.
std::int64_t applyAddressMode(std::int64_t index, std::int64_t extent, std::uint32_t mode) {
  if (index >= 0 && index < extent) return index;
  if (mode == adsmAddressBorder) return -1;
  if (mode == adsmAddressClamp) return index < 0 ? 0 : extent - 1;
  const std::int64_t period = mode == adsmAddressWrap ? extent : 2 * extent;
  const std::int64_t phase = (index % period + period) % period;
  return phase < extent ? phase : period - 1 - phase;
}

Texel texelAt(const adsmTexture& texture, const adsmTexturePlace& place, const Position& position,
              Index index) {
  for (int axis = 0; axis < position.axes; ++axis) {
    index[axis] = applyAddressMode(index[axis], texture.extent[axis], texture.addressMode[axis]);
    if (index[axis] < 0) return std::to_array(texture.border);
  }
  const char* bytes =
      bytesAt(texture, place,
              {index[0] * texture.channels * texture.channelBytes, index[1], index[2] + position.slice});
  Texel texel{};
  for (std::uint32_t channel = 0; channel < texture.channels; ++channel) {
    texel[channel] = readChannel(texture, bytes + channel * texture.channelBytes);
  }
  return texel;
}

// Turns a direction into normalised coordinates on a face, and returns the face.
int projectOnCube(std::array<double, 3>& coordinates) {
  const auto [x, y, z] = coordinates;
  const int axis = std::abs(z) >= std::max(std::abs(x), std::abs(y)) ? 2 : std::abs(y) >= std::abs(x) ? 1 : 0;
  const int face = 2 * axis + (coordinates[axis] < 0 ? 1 : 0);
  const double across[] = {-z, z, x, x, x, -x}, down[] = {-y, -y, z, -z, -y, -y};
  const double length = std::abs(coordinates[axis]);
  coordinates = {(across[face] / length + 1) / 2, (down[face] / length + 1) / 2, 0};
  return face;
}

Position locate(const adsmTexture& texture, const adsmTexturePlace& place) {
  Position position = {.axes = axesOf(place.shape), .slice = place.layer};
  for (int axis = 0; axis < 3; ++axis) {
    const std::uint32_t bits = place.coordinates[axis];
    position.coordinates[axis] =
        place.floatCoordinates != 0 ? std::bit_cast<float>(bits) : static_cast<std::int32_t>(bits) + 0.5;
  }
  const bool cube = place.shape == adsmShapeCube || place.shape == adsmShapeLayeredCube;
  if (cube) {
    const std::int64_t lastCube = std::max(texture.extent[2] / 6, 1U) - 1;
    position.slice = 6 * std::min(position.slice, lastCube) + projectOnCube(position.coordinates);
  }
  position.slice = std::min<std::int64_t>(position.slice, texture.extent[2] - 1);
  const bool normalised = cube || (texture.normalisedCoordinates != 0 && place.floatCoordinates != 0);
  constexpr double farthest = 1e15;  // keeps indices in range, and exact
  for (int axis = 0; axis < position.axes; ++axis) {
    double& coordinate = position.coordinates[axis];
    if (std::isnan(coordinate)) coordinate = 0;
    coordinate = std::clamp(coordinate * (normalised ? texture.extent[axis] : 1), -farthest, farthest) +
                 place.offset[axis];
  }
  return position;
}

// The texels around a position: the first, and the weight of the next along each axis.
struct Neighbourhood {
  explicit Neighbourhood(const Position& position) {
    constexpr double steps = 256;  // GPUs keep eight bits of a weight's fraction
    for (int axis = 0; axis < position.axes; ++axis) {
      const double rounded = std::floor((position.coordinates[axis] - 0.5) * steps + 0.5) / steps;
      first[axis] = static_cast<std::int64_t>(std::floor(rounded));
      weights[axis] = rounded - std::floor(rounded);
    }
  }

  Index first{};
  std::array<double, 3> weights{};
};

Texel filter(const adsmTexture& texture, const adsmTexturePlace& place, const Position& position) {
  const Neighbourhood around(position);
  std::array<double, 4> sums{};
  for (int corner = 0; corner < 1 << position.axes; ++corner) {
    Index index = around.first;
    double weight = 1;
    for (int axis = 0; axis < position.axes; ++axis) {
      const int step = corner >> axis & 1;
      index[axis] += step;
      weight *= step != 0 ? around.weights[axis] : 1 - around.weights[axis];
    }
    if (weight == 0) continue;  // an infinite neighbour must not make it NaN
    const Texel texel = texelAt(texture, place, position, index);
    for (int channel = 0; channel < 4; ++channel)
      sums[channel] += weight * std::bit_cast<float>(texel[channel]);
  }
  Texel result{};
  std::ranges::transform(sums, result.begin(),
                         [](double sum) { return std::bit_cast<std::uint32_t>(static_cast<float>(sum)); });
  return result;
}

// Leaves `address` null if the access is to be skipped.
int reachSurface(const adsmTexturePlace& place, std::uint32_t outOfRange, std::uint32_t bytes,
                 char*& address) {
  const adsmTexture* surface = descriptorAt(place, adsmSurfaceMagic);
  if (surface == nullptr) return adsmTextureBadHandle;
  if (place.coordinates[0] % bytes != 0) return adsmTextureMisaligned;
  const Index wanted = {
      static_cast<std::int32_t>(place.coordinates[0]), static_cast<std::int32_t>(place.coordinates[1]),
      static_cast<std::int32_t>(place.shape == adsmShape3d ? place.coordinates[2] : place.layer)};
  const Index last = {(static_cast<std::int64_t>(surface->rowBytes / bytes) - 1) * bytes,
                      surface->extent[1] - 1, surface->extent[2] - 1};
  if (last[0] < 0) return adsmTextureOutOfRange;
  Index inside{};
  for (int axis = 0; axis < 3; ++axis) inside[axis] = std::clamp<std::int64_t>(wanted[axis], 0, last[axis]);
  if (inside != wanted && outOfRange == adsmSurfaceTrap) return adsmTextureOutOfRange;
  if (inside == wanted || outOfRange == adsmSurfaceClamp) address = bytesAt(*surface, place, inside);
  return adsmTextureDone;
}

}  // namespace

int adsmTextureFetch(const adsmTexturePlace* place, std::uint32_t texel[4]) {
  const adsmTexture* texture = descriptorAt(*place, adsmTextureMagic);
  if (texture == nullptr) return adsmTextureBadHandle;
  const Position position = locate(*texture, *place);
  if (texture->linearFilter != 0 && place->floatCoordinates != 0) {
    std::ranges::copy(filter(*texture, *place, position), texel);
    return adsmTextureDone;
  }
  Index nearest{};
  for (int axis = 0; axis < position.axes; ++axis) {
    nearest[axis] = static_cast<std::int64_t>(std::floor(position.coordinates[axis]));
  }
  std::ranges::copy(texelAt(*texture, *place, position, nearest), texel);
  return adsmTextureDone;
}

int adsmTextureGather(const adsmTexturePlace* place, std::uint32_t channel, std::uint32_t texels[4]) {
  const adsmTexture* texture = descriptorAt(*place, adsmTextureMagic);
  if (texture == nullptr) return adsmTextureBadHandle;
  const Position position = locate(*texture, *place);
  const auto [x, y, z] = Neighbourhood(position).first;
  const Index corners[] = {{x, y + 1, z}, {x + 1, y + 1, z}, {x + 1, y, z}, {x, y, z}};
  for (int corner = 0; corner < 4; ++corner)
    texels[corner] = texelAt(*texture, *place, position, corners[corner])[channel];
  return adsmTextureDone;
}

int adsmSurfaceLoad(const adsmTexturePlace* place, std::uint32_t outOfRange, void* value,
                    std::uint32_t bytes) {
  char* address = nullptr;
  const int result = reachSurface(*place, outOfRange, bytes, address);
  if (address != nullptr) {
    std::memcpy(value, address, bytes);
  } else {
    std::memset(value, 0, bytes);
  }
  return result;
}

int adsmSurfaceStore(const adsmTexturePlace* place, std::uint32_t outOfRange, const void* value,
                     std::uint32_t bytes) {
  char* address = nullptr;
  const int result = reachSurface(*place, outOfRange, bytes, address);
  if (address != nullptr) std::memcpy(address, value, bytes);
  return result;
}
