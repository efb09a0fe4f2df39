// Expected values follow from the formulas in the CUDA programming guide's chapter on texture fetching.
#include <array>
#include <numeric>

#include "tests/conformance/support.hpp"

namespace adsm::test {
namespace {

using Floats = std::vector<float>;
using Point = std::array<float, 4>;  // x, y, z and a layer; or a texel

Floats ramp(std::size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

CUDA_MEMCPY3D wholeArray(const CUDA_ARRAY3D_DESCRIPTOR& shape, std::size_t bytes) {
  const std::size_t rows = std::max<std::size_t>(shape.Height, 1),
                    slices = std::max<std::size_t>(shape.Depth, 1);
  const std::size_t rowBytes = bytes / rows / slices;
  return {.srcMemoryType = CU_MEMORYTYPE_HOST,
          .srcPitch = rowBytes,
          .srcHeight = rows,
          .dstMemoryType = CU_MEMORYTYPE_ARRAY,
          .WidthInBytes = rowBytes,
          .Height = rows,
          .Depth = slices};
}

template <typename Channel>
CUDA_RESOURCE_DESC arrayOf(const CUDA_ARRAY3D_DESCRIPTOR& shape, const std::vector<Channel>& values) {
  CUDA_MEMCPY3D copy = wholeArray(shape, values.size() * sizeof(Channel));
  copy.srcHost = values.data();
  ok(cu().Array3DCreate(&copy.dstArray, &shape));
  ok(cu().Memcpy3DAsync(&copy, nullptr));
  ok(cu().StreamSynchronize(nullptr));
  return {CU_RESOURCE_TYPE_ARRAY, {.array = {copy.dstArray}}};
}

// Holds 0, 1, 2 and so on.
CUDA_RESOURCE_DESC rampArray(std::size_t width, std::size_t height, std::size_t depth, unsigned flags = 0) {
  return arrayOf({width, height, depth, CU_AD_FORMAT_FLOAT, 1, flags},
                 ramp(width * std::max<std::size_t>(height, 1) * std::max<std::size_t>(depth, 1)));
}

CUtexObject textureOf(const CUDA_RESOURCE_DESC& resource, CUfilter_mode filter = CU_TR_FILTER_MODE_POINT,
                      CUaddress_mode mode = CU_TR_ADDRESS_MODE_CLAMP, unsigned flags = 0) {
  const CUDA_TEXTURE_DESC sampling = {
      .addressMode = {mode, mode, mode}, .filterMode = filter, .flags = flags};
  CUtexObject texture = 0;
  ok(cu().TexObjectCreate(&texture, &resource, &sampling, nullptr));
  return texture;
}

std::vector<Point> sampleTexels(const char* name, CUtexObject texture, std::vector<Point> points) {
  const std::size_t bytes = points.size() * sizeof(Point);
  const CUdeviceptr buffer = allocate(bytes);
  write(buffer, points.data(), bytes);
  ok(launch(kernel(name), {1, static_cast<unsigned>(points.size())}, buffer, buffer, texture));
  ok(cu().MemcpyDtoHAsync(points.data(), buffer, bytes, nullptr));
  ok(cu().StreamSynchronize(nullptr));
  return points;
}

Floats sample(const char* name, CUtexObject texture, const std::vector<Point>& points) {
  Floats values;
  for (const Point& texel : sampleTexels(name, texture, points)) values.push_back(texel[0]);
  return values;
}

TEST(Textures, FetchIntegersFromLinearMemory) {
  const CUdeviceptr memory = upload({0xfffe0005, 0x7fff8000});
  const CUtexObject texture =
      textureOf({CU_RESOURCE_TYPE_LINEAR, {.linear = {memory, CU_AD_FORMAT_SIGNED_INT16, 1, 8}}},
                CU_TR_FILTER_MODE_POINT, CU_TR_ADDRESS_MODE_CLAMP, CU_TRSF_READ_AS_INTEGER);
  EXPECT_EQ(sample("fetchLinear", texture, {{0}, {1}, {2}, {3}}), (Floats{5, -2, -32768, 32767}));
  EXPECT_EQ(cu().TexObjectDestroy(texture), CUDA_SUCCESS);
}

TEST(Textures, ReadPitchedMemory) {
  const CUdeviceptr memory = allocate(1024);
  write(memory, ramp(256).data(), 1024);
  const CUtexObject texture =
      textureOf({CU_RESOURCE_TYPE_PITCH2D, {.pitch2D = {memory, CU_AD_FORMAT_FLOAT, 1, 3, 2, 512}}});
  EXPECT_EQ(sample("sample2d", texture, {{1.5, 0.5}, {0, 1}, {7, 7}}), (Floats{1, 128, 130}));
}

TEST(Textures, FollowEachAddressMode) {
  const CUDA_RESOURCE_DESC array = arrayOf({4, 0, 0, CU_AD_FORMAT_FLOAT, 1, 0}, Floats{1, 2, 3, 4});
  const auto around = [&](CUaddress_mode mode) {
    return sample("sample1d", textureOf(array, CU_TR_FILTER_MODE_POINT, mode, CU_TRSF_NORMALIZED_COORDINATES),
                  {{-0.375}, {-0.125}, {0.375}, {1.125}, {1.375}, {2.375}});
  };
  EXPECT_EQ(around(CU_TR_ADDRESS_MODE_CLAMP), (Floats{1, 1, 2, 4, 4, 4}));
  EXPECT_EQ(around(CU_TR_ADDRESS_MODE_WRAP), (Floats{3, 4, 2, 1, 2, 2}));
  EXPECT_EQ(around(CU_TR_ADDRESS_MODE_MIRROR), (Floats{2, 1, 2, 4, 3, 2}));
  EXPECT_EQ(around(CU_TR_ADDRESS_MODE_BORDER), (Floats{0, 0, 2, 0, 0, 0}));
}

TEST(Textures, FilterBetweenTexelCentres) {
  const CUfilter_mode linear = CU_TR_FILTER_MODE_LINEAR;
  EXPECT_EQ(sample("sample1d", textureOf(rampArray(4, 0, 0), linear), {{0}, {0.5}, {1}, {2.75}, {9}}),
            (Floats{0, 0, 0.5, 2.25, 3}));
  EXPECT_EQ(sample("sample2d", textureOf(rampArray(4, 4, 0), linear), {{1.75, 2}}), Floats{1.25 + 4 * 1.5});
  EXPECT_EQ(sample("sampleLevel", textureOf(rampArray(4, 4, 0), linear), {{1.75, 2}}),
            Floats{1.25 + 4 * 1.5});
  EXPECT_EQ(sample("sample3d", textureOf(rampArray(2, 2, 2), linear), {{1, 0.75, 1.25}}),
            Floats{0.5 + 2 * 0.25 + 4 * 0.75});
  const CUtexObject wrapped =
      textureOf(rampArray(4, 0, 0), linear, CU_TR_ADDRESS_MODE_WRAP, CU_TRSF_NORMALIZED_COORDINATES);
  EXPECT_EQ(sample("sample1d", wrapped, {{0}}), Floats{1.5});
}

TEST(Textures, ConvertNarrowChannelsToFloats) {
  const auto texel = [](CUarray_format format, const auto& channels) {
    return sampleTexels("sample2dChannels", textureOf(arrayOf({1, 1, 0, format, 4, 0}, channels)),
                        {{0, 0}})[0];
  };
  const Point bytes = texel(CU_AD_FORMAT_UNSIGNED_INT8, std::vector<std::uint8_t>{0, 255, 51, 0});
  EXPECT_EQ(bytes[1], 1);
  EXPECT_NEAR(bytes[2], 0.2, 1e-6);
  EXPECT_EQ(texel(CU_AD_FORMAT_SIGNED_INT16, std::vector<std::int16_t>{-32768, -32767, 0, 32767}),
            (Point{-1, -1, 0, 1}));
  EXPECT_EQ(texel(CU_AD_FORMAT_HALF, std::vector<std::uint16_t>{0x3c00, 0xc100, 0x3400, 0x7bff}),
            (Point{1, -2.5, 0.25, 65504}));
}

TEST(Textures, NeverFilterBetweenLayers) {
  const CUfilter_mode linear = CU_TR_FILTER_MODE_LINEAR;
  EXPECT_EQ(
      sample("sampleLayered1d", textureOf(rampArray(2, 0, 3, CUDA_ARRAY3D_LAYERED), linear), {{1, 0, 0, 2}}),
      Floats{4.5});
  EXPECT_EQ(
      sample("sampleLayered2d", textureOf(rampArray(2, 2, 3, CUDA_ARRAY3D_LAYERED), linear), {{1, 1, 0, 1}}),
      Floats{5.5});
}

TEST(Textures, ChooseACubesFaceByTheLongestAxis) {
  const auto cube = [](std::size_t faces, unsigned flags) {
    return textureOf(rampArray(2, 2, faces, CUDA_ARRAY3D_CUBEMAP | flags), CU_TR_FILTER_MODE_POINT,
                     CU_TR_ADDRESS_MODE_CLAMP, CU_TRSF_NORMALIZED_COORDINATES);
  };
  // By the guide's table, each of these has s > 0 and t < 0: the face's second texel.
  EXPECT_EQ(sample("sampleCube", cube(6, 0),
                   {{2, 1, -1}, {-2, 1, 1}, {1, 2, -1}, {1, -2, 1}, {1, 1, 2}, {-1, 1, -2}}),
            (Floats{1, 5, 9, 13, 17, 21}));
  EXPECT_EQ(sample("sampleLayeredCube", cube(12, CUDA_ARRAY3D_LAYERED), {{-2, 1, 1, 1}}), Floats{24 + 5});
}

TEST(Textures, GatherTheFourTexelsOfAFilter) {
  const CUtexObject texture = textureOf(rampArray(4, 4, 0, CUDA_ARRAY3D_TEXTURE_GATHER));
  EXPECT_EQ(sampleTexels("gather", texture, {{2, 1}})[0], (Point{5, 6, 2, 1}));
}

TEST(Surfaces, AreWrittenAndReadWithinTheirBounds) {
  const CUDA_RESOURCE_DESC array = rampArray(3, 2, 0, CUDA_ARRAY3D_SURFACE_LDST);
  CUsurfObject surface = 0;
  ok(cu().SurfObjectCreate(&surface, &array));
  void* arguments[] = {&surface};
  ok(cu().LaunchKernel(kernel("storeSurface"), 1, 1, 1, 3, 2, 1, 0, nullptr, arguments, nullptr));
  EXPECT_EQ(sampleTexels("loadSurface", surface, {{1, 1}, {3, 0}, {-1, 5}}),
            (std::vector<Point>{{11, 11}, {0, 2}, {0, 10}}));
  Floats row(2);
  const CUDA_MEMCPY2D copy = {.srcXInBytes = 4,
                              .srcY = 1,
                              .srcMemoryType = CU_MEMORYTYPE_ARRAY,
                              .srcArray = array.res.array.hArray,
                              .dstMemoryType = CU_MEMORYTYPE_HOST,
                              .dstHost = row.data(),
                              .dstPitch = 8,
                              .WidthInBytes = 8,
                              .Height = 1};
  ok(cu().Memcpy2DAsync(&copy, nullptr));
  ok(cu().StreamSynchronize(nullptr));
  EXPECT_EQ(row, (Floats{11, 12}));
  ok(cu().SurfObjectDestroy(surface));
  ok(cu().ArrayDestroy(array.res.array.hArray));
}

TEST(Arrays, OfAnImpossibleShapeAreRefused) {
  const CUDA_ARRAY3D_DESCRIPTOR shapes[] = {{0, 0, 0, CU_AD_FORMAT_FLOAT, 1, 0},
                                            {4, 4, 0, CU_AD_FORMAT_FLOAT, 5, 0},
                                            {4, 2, 6, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_CUBEMAP}};
  CUarray array = nullptr;
  for (const auto& shape : shapes) EXPECT_EQ(cu().Array3DCreate(&array, &shape), CUDA_ERROR_INVALID_VALUE);
}

}  // namespace
}  // namespace adsm::test
