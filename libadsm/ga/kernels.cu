// Indices are affine in the thread's coordinates, so that adsm finds exact footprints and splits each launch.
#include <algorithm>
#include <bit>
#include <vector>

#include "libadsm/ga/loops.hpp"

namespace adsm::ga {
namespace {

constexpr unsigned threads = 256;
constexpr int foldsPerThread = 32;

template <Map map, typename Value>
__global__ void mapElements(Loops loops, Value alpha, Value beta) {
  const long x = long{blockIdx.x} * blockDim.x + threadIdx.x, y = long{blockIdx.y} * blockDim.y + threadIdx.y,
             z = blockIdx.z;
  if (x >= loops.count.x || y >= loops.count.y) return;
  loops.operands[0].at<Value>(x, y, z) =
      evaluate<map>([&](int input) { return loops.operands[input].at<Value>(x, y, z); }, alpha, beta);
}

// A thread block covers `tile`, and each of its threads walks through that by `step`.
template <Fold fold, typename Value>
__global__ void foldElements(Loops loops, Triple tile, Triple step, Folded<Value>* results) {
  __shared__ Folded<Value> partial[threads];
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  Folded<Value> own{};
#pragma unroll 1
  for (int turn = 0; turn < foldsPerThread; ++turn) {
    const long x = blockIdx.x * tile.x + turn * step.x + threadIdx.x,
               y = blockIdx.y * tile.y + turn * step.y + threadIdx.y;
    if (x < loops.count.x && y < loops.count.y)
      own = combine(fold, own, foldOne<fold, Value>(loops, x, y, blockIdx.z));
  }
  partial[thread] = own;
#pragma unroll 1
  for (unsigned half = threads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (thread < half) partial[thread] = combine(fold, partial[thread], partial[thread + half]);
  }
  if (thread == 0) results[(long{blockIdx.z} * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x] = partial[0];
}

constexpr int side = 16, perThread = 4, productTile = side * perThread;

template <typename Value>
__global__ void multiplyTiles(Loops loops, Value alpha) {
  __shared__ Value left[side][productTile + 1], right[side][productTile];
  const long column = long{blockIdx.x} * productTile, row = long{blockIdx.y} * productTile;
  Value sums[perThread][perThread]{};
  for (long inner = 0; inner < loops.count.z; inner += side) {
    for (int part = 0; part < productTile; part += side) {
      const long y = row + part + threadIdx.y, x = column + part + threadIdx.x;
      const bool inLeft = y < loops.count.y && inner + threadIdx.x < loops.count.z;
      const bool inRight = x < loops.count.x && inner + threadIdx.y < loops.count.z;
      left[threadIdx.x][part + threadIdx.y] =
          inLeft ? loops.operands[1].at<Value>(0, y, inner + threadIdx.x) : Value{};
      right[threadIdx.y][part + threadIdx.x] =
          inRight ? loops.operands[2].at<Value>(x, 0, inner + threadIdx.y) : Value{};
    }
    __syncthreads();
#pragma unroll 1
    for (int z = 0; z < side; ++z) {
      for (int y = 0; y < perThread; ++y) {
        for (int x = 0; x < perThread; ++x)
          sums[y][x] = sums[y][x] + left[z][y * side + threadIdx.y] * right[z][x * side + threadIdx.x];
      }
    }
    __syncthreads();
  }
  for (int y = 0; y < perThread; ++y) {
    for (int x = 0; x < perThread; ++x) {
      const long atX = column + x * side + threadIdx.x, atY = row + y * side + threadIdx.y;
      if (atX >= loops.count.x || atY >= loops.count.y) continue;
      Value& element = loops.operands[0].at<Value>(atX, atY, 0);
      element = element + alpha * sums[y][x];
    }
  }
}

template <typename... Parameters>
void launch(void (*kernel)(Parameters...), Triple count, Triple tile, adsmDim3 block,
            Parameters... arguments) {
  const auto blocks = [](long elements, long each) {
    return static_cast<unsigned>((elements + each - 1) / each);
  };
  void* pointers[] = {&arguments...};
  check(adsmLaunch(reinterpret_cast<const void*>(kernel),
                   {blocks(count.x, tile.x), blocks(count.y, tile.y), blocks(count.z, tile.z)}, block,
                   pointers, 0, nullptr));
}

adsmDim3 blockOfWidth(long width) {
  const auto x = static_cast<unsigned>(std::bit_ceil(std::min<unsigned long>(width, threads)));
  return {x, threads / x, 1};
}

void mapOnDevices(Map which, const Loops& loops, Scalar alpha, Scalar beta) {
  // A square block reads and writes whole cache lines of a transposition.
  const bool transposes =
      inputsOf(which) != 0 && loops.count.y >= side && loops.operands[inputsOf(which)].strides.y == 1;
  const adsmDim3 block = blockOfWidth(transposes ? side : loops.count.x);
  withType(loops.type, [&]<typename Value>(Value) {
    withConstant<Map::median>(which, [&](auto map) {
      launch(mapElements<decltype(map)::value, Value>, loops.count, {block.x, block.y, 1}, block, loops,
             alpha.as<Value>(), beta.as<Value>());
    });
  });
}

Folded<Scalar> foldOnDevices(Fold which, const Loops& loops) {
  const adsmDim3 block = blockOfWidth(loops.count.x);
  const bool downwards = loops.count.y / block.y >= loops.count.x / block.x;
  const Triple step{downwards ? 0 : block.x, downwards ? block.y : 0, 0};
  const Triple tile{block.x + step.x * (foldsPerThread - 1), block.y + step.y * (foldsPerThread - 1), 1};
  const long blocks =
      (loops.count.x + tile.x - 1) / tile.x * ((loops.count.y + tile.y - 1) / tile.y) * loops.count.z;
  return withType(loops.type, [&]<typename Value>(Value) {
    adsmSpan results{nullptr, blocks * sizeof(Folded<Value>)};
    check(adsmAlloc(&results.ptr, results.bytes));
    withConstant<Fold::smallest>(which, [&](auto fold) {
      launch(foldElements<decltype(fold)::value, Value>, loops.count, tile, block, loops, tile, step,
             static_cast<Folded<Value>*>(results.ptr));
    });
    std::vector<Folded<Value>> partial(blocks);
    check(adsmHostRead(partial.data(), &results, 1));
    check(adsmFree(results.ptr));
    Folded<Value> all{};
    for (const Folded<Value>& next : partial) all = combine(which, all, next);
    return Folded<Scalar>{Scalar::of(all.value), all.count};
  });
}

void multiplyOnDevices(const Loops& loops, Scalar alpha) {
  withType(loops.type, [&]<typename Value>(Value) {
    if constexpr (!std::is_integral_v<Value>) {
      launch(multiplyTiles<Value>, loops.count, {productTile, productTile, loops.count.z}, {side, side, 1},
             loops, alpha.as<Value>());
    }
  });
}

}  // namespace

const Processor onDevices{mapOnDevices, foldOnDevices, multiplyOnDevices};

}  // namespace adsm::ga
