// Ordinary CUDA that must stay right when it is split, and must be split wherever there are several devices.
#include "tests/cudart/support.cuh"

namespace {

// Counts the launches that are split during its life.
class Splits {
 public:
  void expect(std::uint64_t launches) const {
    const adsmStats now = currentStats();
    EXPECT_EQ(now.splitLaunches - before_, now.deviceCount > 1 ? launches : 0);
  }

 private:
  std::uint64_t before_ = currentStats().splitLaunches;
};

__global__ void addTwo(int* sum, const int* left, const int* right, int size) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < size) sum[index] = left[index] + right[index];
}

TEST(Split, ArgumentsMayBeOneArrayOrPartsOfOne) {
  const Ramp values(cudaMemoryTypeManaged);
  const Splits splits;
  constexpr int half = count / 2;
  addTwo<<<blocks, threads>>>(values, values, values, count);
  addTwo<<<blocks, threads>>>(values, values + half, values, half);
  EXPECT_EQ(download(values, half), ramp(4, 2 * half, half));
  EXPECT_EQ(download(values + half, half), ramp(2, 2 * half, half));
  splits.expect(2);
}

constexpr int width = 1024;

// Like many stencils, it loads its neighbours before it looks at where it is.
__global__ void addRowsAround(int* sum, const int* values, int size) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  int above = 0, below = 0;
  asm volatile("ld.s32 %0, [%1];" : "=r"(above) : "l"(values + index - width));
  asm volatile("ld.s32 %0, [%1];" : "=r"(below) : "l"(values + index + width));
  sum[index] = (index >= width ? above : 0) + (index + width < size ? below : 0);
}

TEST(Split, ADiscardedReadJustOutsideAnArrayIsHarmless) {
  constexpr int size = 1 << 20;  // so that the arrays end where chunks of device memory do
  int *values = nullptr, *sum = nullptr;
  for (int** array : {&values, &sum}) ASSERT_CUDA(cudaMalloc(array, size * sizeof(int)));
  EXPECT_CUDA(cudaMemcpy(values, ramp(1, 0, size).data(), size * sizeof(int), cudaMemcpyDefault));
  const Splits splits;
  addRowsAround<<<size / threads, threads>>>(sum, values, size);
  EXPECT_EQ(download(sum, width), ramp(1, width, width));
  EXPECT_TRUE(download(sum + width, size - 2 * width) == ramp(2, 2 * width, size - 2 * width));
  EXPECT_EQ(download(sum + size - width, width), ramp(1, size - 2 * width, width));
  splits.expect(1);
  for (int* array : {values, sum}) EXPECT_CUDA(cudaFree(array));
}

class Texture {
 public:
  explicit Texture(const cudaResourceDesc& resource) {
    const cudaTextureDesc sampling{};
    EXPECT_CUDA(cudaCreateTextureObject(&handle_, &resource, &sampling, nullptr));
  }
  ~Texture() { EXPECT_CUDA(cudaDestroyTextureObject(handle_)); }
  Texture(const Texture&) = delete;
  Texture& operator=(const Texture&) = delete;
  operator cudaTextureObject_t() const { return handle_; }

 private:
  cudaTextureObject_t handle_ = 0;
};

// One row for each thread block.
class Plane {
 public:
  Plane() {
    const cudaChannelFormatDesc channels = cudaCreateChannelDesc<int>();
    EXPECT_CUDA(
        cudaMallocArray(&resource.res.array.array, &channels, threads, blocks, cudaArraySurfaceLoadStore));
  }
  ~Plane() { EXPECT_CUDA(cudaFreeArray(resource.res.array.array)); }
  Plane(const Plane&) = delete;
  Plane& operator=(const Plane&) = delete;

  void fill(const int* values, cudaStream_t stream = nullptr) const {
    EXPECT_CUDA(
        cudaMemcpyToArrayAsync(resource.res.array.array, 0, 0, values, bytes, cudaMemcpyDefault, stream));
  }

  cudaResourceDesc resource{cudaResourceTypeArray};
};

__global__ void sampleBackwards(int* result, cudaTextureObject_t texture) {
  result[blockIdx.x * threads + threadIdx.x] =
      tex2D<int>(texture, threads - 1 - threadIdx.x, blocks - 1 - blockIdx.x);
}

__global__ void fillSurface(cudaSurfaceObject_t surface, int value) {
  surf2Dwrite(value, surface, threadIdx.x * sizeof(int), blockIdx.x);
}

TEST(Split, EveryDeviceSamplesAnArraysLatestContent) {
  const Ramp source, result;
  const Plane plane;
  const Texture texture(plane.resource);
  const Splits splits;
  plane.fill(source);
  sampleBackwards<<<blocks, threads>>>(result, texture);
  EXPECT_EQ(download(result), ramp(-1, count - 1));

  plane.fill(result);
  sampleBackwards<<<blocks, threads>>>(result, texture);
  const std::uint64_t moved = currentStats().deviceToDeviceBytes;
  sampleBackwards<<<blocks, threads>>>(result, texture);
  EXPECT_EQ(currentStats().deviceToDeviceBytes, moved);
  EXPECT_EQ(download(result), ramp());

  cudaSurfaceObject_t surface = 0;
  ASSERT_CUDA(cudaCreateSurfaceObject(&surface, &plane.resource));
  fillSurface<<<blocks, threads>>>(surface, 7);
  sampleBackwards<<<blocks, threads>>>(result, texture);
  EXPECT_EQ(download(result), ramp(0, 7));
  EXPECT_CUDA(cudaDestroySurfaceObject(surface));
  splits.expect(4);
}

TEST(Split, ALaunchThatRacesWithACopyToItsArrayLeavesNoStaleReplica) {
  const Ramp source, raced, result;
  const Plane plane;
  const Texture texture(plane.resource);
  const Stream copying(cudaStreamNonBlocking), sampling(cudaStreamNonBlocking);
  EXPECT_CUDA(cudaDeviceSynchronize());
  plane.fill(source, copying);
  sampleBackwards<<<blocks, threads, 0, sampling>>>(raced, texture);
  EXPECT_CUDA(cudaDeviceSynchronize());
  sampleBackwards<<<blocks, threads>>>(result, texture);
  EXPECT_EQ(download(result), ramp(-1, count - 1));
}

TEST(Split, EveryDeviceSamplesPitchedMemoryAsKernelsLeftIt) {
  const Ramp source, result;
  cudaResourceDesc resource{cudaResourceTypePitch2D};
  resource.res.pitch2D = {source, cudaCreateChannelDesc<int>(), threads, blocks, threads * sizeof(int)};
  const Texture texture(resource);
  const Splits splits;
  for (const int factor : {2, 4}) {
    multiplyAdd<<<blocks, threads>>>(source, 2, 0);
    sampleBackwards<<<blocks, threads>>>(result, texture);
    EXPECT_EQ(download(result), ramp(-factor, factor * (count - 1)));
  }
  splits.expect(4);
}

__global__ void compareHandle(int* result, cudaTextureObject_t texture, const cudaTextureObject_t* stored) {
  result[blockIdx.x * threads + threadIdx.x] = tex2D<int>(texture, 1, 0) + (texture == *stored);
}

TEST(Split, AKernelThatLooksAtAHandleSeesTheProgramsOwn) {
  const Ramp source, result;
  const Plane plane;
  const Texture texture(plane.resource);
  plane.fill(source);
  const cudaTextureObject_t handle = texture;
  EXPECT_CUDA(cudaMemcpy(source, &handle, sizeof handle, cudaMemcpyDefault));
  compareHandle<<<blocks, threads>>>(result, texture, reinterpret_cast<cudaTextureObject_t*>(&source[0]));
  EXPECT_EQ(download(result), ramp(0, 2));
}

}  // namespace
