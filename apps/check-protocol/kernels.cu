// The kernels of random programs. Each is a function of one index, so the model runs it in a plain loop.
#include "apps/check-protocol/kernels.hpp"

namespace adsm::check {

#define BODY static __host__ __device__ void at

struct Fill {
  BODY(const Operands& on, int i) { on.to[i] = on.salt + i; }
};

struct Increment {
  BODY(const Operands& on, int i) { on.to[i] += 1 + on.salt; }
};

struct Map {
  BODY(const Operands& on, int i) { on.to[i] = on.from[i] * 3 + on.salt; }
};

struct Update {
  BODY(const Operands& on, int i) { on.to[i] = on.to[i] * 5 + on.from[i] + on.salt; }
};

struct Reverse {
  BODY(const Operands& on, int i) { on.to[i] = on.from[on.count - 1 - i] ^ on.salt; }
};

struct Stencil {
  BODY(const Operands& on, int i) {
    if (i < on.width || i >= on.count - on.width) return;
    on.to[i] = on.from[i - on.width] + on.from[i] * 7 + on.from[i + on.width];
  }
};

struct Column {
  BODY(const Operands& on, int i) {
    if (i < on.count / on.width) on.to[i * on.width] = on.from[i] + on.salt;
  }
};

struct Transpose {
  BODY(const Operands& on, int i) {
    const int height = on.count / on.width;
    if (i < height * on.width) on.to[i % on.width * height + i / on.width] = on.from[i] + 1;
  }
};

struct OneByte {
  BODY(const Operands& on, int i) { reinterpret_cast<std::uint8_t*>(on.to)[4 * i + 1] = on.salt + i; }
};

struct WhereOdd {
  BODY(const Operands& on, int i) {
    if (on.from[i] % 2 != 0) on.to[i] = on.salt;
  }
};

struct Gather {
  BODY(const Operands& on, int i) { on.to[i] = on.from[(on.from[i] + i) % on.count] + 1; }
};

// Threads that hit the same word write the same value.
struct Scatter {
  BODY(const Operands& on, int i) { on.to[(on.from[i] + 3 * i) % on.count] = on.salt; }
};

struct Histogram {
  BODY(const Operands& on, int i) {
    Word* bin = &on.to[(on.from[i] + i / 3) % on.count];
#ifdef __CUDA_ARCH__
    atomicAdd(bin, on.salt);
#else
    *bin += on.salt;
#endif
  }
};

#undef BODY

template <typename Body>
__global__ void oncePerThread(Operands on) {
  const int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < on.count) Body::at(on, i);
}

template <typename Body>
__global__ void gridStride(Operands on) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < on.count; i += gridDim.x * blockDim.x) {
    Body::at(on, i);
  }
}

// Its pointers are stored in shared memory, by the host or by `store`.
template <typename Body>
__global__ void throughMemory(const Operands* on) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < on->count) Body::at(*on, i);
}

static __global__ void store(Operands* place, Operands value) {
  *place = value;
}

const KernelCode& codeOf(std::size_t kernel) {
  static const KernelCode table[] = {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are names
#define ADSM_KERNEL(name, form, Body, ...) {reinterpret_cast<const void*>(form<Body>), Body::at},
#include "apps/check-protocol/kernels.def"
#undef ADSM_KERNEL
  };
  return table[kernel];
}

const void* storingKernel() {
  return reinterpret_cast<const void*>(store);
}

}  // namespace adsm::check
