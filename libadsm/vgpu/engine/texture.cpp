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

constexpr int weightBits = 8;  // GPUs keep this many of a coordinate's fraction
constexpr std::int64_t wholeWeight = 1 << weightBits;

// Where a place falls in a texture, before address modes apply: a texel, and the weight of the next along
// each axis.
struct Position {
  Index first{}, weights{};
  std::int64_t slice = 0;  // a layer or a face
};

const adsmTexture* descriptorAt(const adsmTexturePlace& place, std::uint32_t magic) {
  if (place.handle % alignof(adsmTexture) != 0) return nullptr;
  const auto* texture = reinterpret_cast<const adsmTexture*>(place.handle + place.displacement);
  return texture->magic == magic ? texture : nullptr;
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

template <typename Value>
Value load(const char* bytes) {
  Value value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

std::uint32_t readNarrowChannel(const adsmTexture& texture, const char* bytes) {
  const std::uint32_t bits =
      texture.channelBytes == 1 ? load<std::uint8_t>(bytes) : load<std::uint16_t>(bytes);
  if (texture.channelKind == adsmChannelFloat) return std::bit_cast<std::uint32_t>(fromHalf(bits));
  const bool isSigned = texture.channelKind == adsmChannelSigned;
  const std::uint32_t unused = 32 - 8 * texture.channelBytes;
  const std::int32_t value =
      isSigned ? static_cast<std::int32_t>(bits << unused) >> unused : static_cast<std::int32_t>(bits);
  if (texture.normalisedRead == 0) return value;
  const auto largest = static_cast<float>(~0U >> (isSigned ? unused + 1 : unused));
  return std::bit_cast<std::uint32_t>(std::max(static_cast<float>(value) / largest, -1.0F));
}

// The index of the texel that stands in for one outside, or -1 for the border.
std::int64_t applyAddressMode(std::int64_t index, std::int64_t extent, std::uint32_t mode) {
  if (mode == adsmAddressBorder) return -1;
  if (mode == adsmAddressClamp) return index < 0 ? 0 : extent - 1;
  const std::int64_t period = mode == adsmAddressWrap ? extent : 2 * extent;
  const std::int64_t phase = (index % period + period) % period;
  return phase < extent ? phase : period - 1 - phase;
}

template <int axes>
void readTexel(const adsmTexture& texture, const adsmTexturePlace& place, std::int64_t slice, Index index,
               Texel& texel) {
#pragma GCC unroll 8
  for (int axis = 0; axis < axes; ++axis) {
    if (static_cast<std::uint64_t>(index[axis]) < texture.extent[axis]) continue;
    index[axis] = applyAddressMode(index[axis], texture.extent[axis], texture.addressMode[axis]);
    if (index[axis] >= 0) continue;
    texel = std::to_array(texture.border);
    return;
  }
  const char* bytes = bytesAt(
      texture, place, {index[0] * texture.channels * texture.channelBytes, index[1], index[2] + slice});
  texel = {};
  for (std::uint32_t channel = 0; channel < texture.channels; ++channel, bytes += texture.channelBytes) {
    texel[channel] =
        texture.channelBytes == 4 ? load<std::uint32_t>(bytes) : readNarrowChannel(texture, bytes);
  }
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

// std::floor is a library call on x86-64's baseline.
std::int64_t floorOf(double value) {
  const auto truncated = static_cast<std::int64_t>(value);
  return truncated - static_cast<std::int64_t>(static_cast<double>(truncated) > value);
}

// `between`: among the centres of the texels around it, and not in the nearest one.
template <int axes>
Position locate(const adsmTexture& texture, const adsmTexturePlace& place, bool between) {
  Position position = {.slice = place.layer};
  const auto given = [&](int axis) -> double {
    const std::uint32_t bits = place.coordinates[axis];
    return place.floatCoordinates != 0 ? std::bit_cast<float>(bits) : static_cast<std::int32_t>(bits) + 0.5;
  };
  const bool cube = place.shape == adsmShapeCube || place.shape == adsmShapeLayeredCube;
  std::array<double, 3> onFace{};
  if (cube) {
    onFace = {given(0), given(1), given(2)};
    const std::int64_t lastCube = std::max(texture.extent[2] / 6, 1U) - 1;
    position.slice = 6 * std::min(position.slice, lastCube) + projectOnCube(onFace);
  }
  position.slice = std::min<std::int64_t>(position.slice, texture.extent[2] - 1);
  const bool normalised = cube || (texture.normalisedCoordinates != 0 && place.floatCoordinates != 0);
  constexpr double farthest = 1e15;  // keeps indices in range, and exact
#pragma GCC unroll 8
  for (int axis = 0; axis < axes; ++axis) {
    double coordinate = cube ? onFace[axis] : given(axis);
    if (normalised) coordinate *= texture.extent[axis];
    if (!(std::abs(coordinate) <= farthest))
      coordinate = std::isnan(coordinate) ? 0 : std::copysign(farthest, coordinate);
    const std::int64_t steps =
        between ? floorOf((coordinate - 0.5) * wholeWeight + 0.5) : floorOf(coordinate) * wholeWeight;
    position.first[axis] = (steps >> weightBits) + place.offset[axis];
    position.weights[axis] = steps & (wholeWeight - 1);
  }
  return position;
}

template <int axes>
void filter(const adsmTexture& texture, const adsmTexturePlace& place, const Position& position,
            Texel& texel) {
  std::array<double, 4> sums{};
#pragma GCC unroll 8
  for (int corner = 0; corner < 1 << axes; ++corner) {
    Index index = position.first;
    std::int64_t weight = 1;
#pragma GCC unroll 8
    for (int axis = 0; axis < axes; ++axis) {
      const int step = corner >> axis & 1;
      index[axis] += step;
      weight *= step != 0 ? position.weights[axis] : wholeWeight - position.weights[axis];
    }
    if (weight == 0) continue;  // an infinite neighbour must not make it NaN
    readTexel<axes>(texture, place, position.slice, index, texel);
#pragma GCC unroll 8
    for (int channel = 0; channel < 4; ++channel) {
      sums[channel] += static_cast<double>(weight) * std::bit_cast<float>(texel[channel]);
    }
  }
#pragma GCC unroll 8
  for (int channel = 0; channel < 4; ++channel) {
    texel[channel] =
        std::bit_cast<std::uint32_t>(static_cast<float>(sums[channel] / (1 << axes * weightBits)));
  }
}

// One function for each number of axes, so that the loops unroll and indices stay in registers.
template <int axes>
[[gnu::flatten]] void fetch(const adsmTexture& texture, const adsmTexturePlace& place, Texel& texel) {
  const Position position =
      locate<axes>(texture, place, texture.linearFilter != 0 && place.floatCoordinates != 0);
  if ((position.weights[0] | position.weights[1] | position.weights[2]) != 0)
    return filter<axes>(texture, place, position, texel);
  readTexel<axes>(texture, place, position.slice, position.first, texel);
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
  Texel result;
  if (place->shape == adsmShape1d || place->shape == adsmShapeLayered1d) {
    fetch<1>(*texture, *place, result);
  } else if (place->shape == adsmShape3d) {
    fetch<3>(*texture, *place, result);
  } else {
    fetch<2>(*texture, *place, result);
  }
#pragma GCC unroll 8
  for (int channel = 0; channel < 4; ++channel) texel[channel] = result[channel];
  return adsmTextureDone;
}

int adsmTextureGather(const adsmTexturePlace* place, std::uint32_t channel, std::uint32_t texels[4]) {
  const adsmTexture* texture = descriptorAt(*place, adsmTextureMagic);
  if (texture == nullptr) return adsmTextureBadHandle;
  const Position position = locate<2>(*texture, *place, true);
  const auto [x, y, z] = position.first;
  const Index corners[] = {{x, y + 1, z}, {x + 1, y + 1, z}, {x + 1, y, z}, {x, y, z}};
  for (int corner = 0; corner < 4; ++corner) {
    Texel texel;
    readTexel<2>(*texture, *place, position.slice, corners[corner], texel);
    texels[corner] = texel[channel];
  }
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
