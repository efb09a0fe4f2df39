// One kernel for each way to split, or not to. All take (out, in, a, b).
#define KERNEL(name) extern "C" __global__ void name(unsigned* out, unsigned* in, int a, int b)

namespace {

__device__ int column() {
  return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
}

__device__ int row() {
  return static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
}

__device__ int threads() {
  return static_cast<int>(gridDim.x * blockDim.x);
}

}  // namespace

// ---- Disjoint writes

KERNEL(scale) {
  if (const int i = column(); i < a) out[i] = in[i] * b;
}

KERNEL(stencil) {
  const int x = column(), y = row(), at = y * a + x;
  if (x > 0 && x < a - 1 && y > 0 && y < b - 1)
    out[at] = in[at - a] + in[at - 1] + in[at + 1] + 3 * in[at + a];
}

KERNEL(transpose) {
  if (const int x = column(), y = row(); x < a && y < b) out[x * b + y] = in[y * a + x];
}

// Of two matrices that follow each other in `in`, the first a by b and the second b by a.
KERNEL(product) {
  const int x = column(), y = row();
  unsigned sum = 0;
  for (int k = 0; k < b; ++k) sum += in[y * b + k] * in[a * b + k * a + x];
  out[y * a + x] = sum;
}

// ---- Loops. With a signed step, nvcc unrolls the loop and adds one for the remainder.

KERNEL(saxpy) {
  const int step = threads();
  for (int i = column(); i < a; i += step) out[i] += b * in[i];
}

KERNEL(saxpyWide) {
  for (size_t i = column(); i < static_cast<size_t>(a); i += threads()) out[i] += b * in[i];
}

KERNEL(saxpyWithBranch) {
  for (int i = column(); i < a; i += static_cast<int>(gridDim.x) * static_cast<int>(blockDim.x)) {
    if (in[i] % 3 != 0) out[i] += b * in[i];
  }
}

KERNEL(runningSumInRegister) {
  unsigned sum = 0;
  for (int i = column(); i < a; i += threads()) out[i] = sum += in[i];
}

KERNEL(runningSumInMemory) {
#pragma unroll 1
  for (int i = column() + threads(); i < a; i += threads()) out[i] = out[i - threads()] + in[i];
}

// ---- Addresses that depend on data. `b` is odd and `a` a power of two, so no two threads meet.

namespace {

__device__ unsigned shuffled(const unsigned* in, int a, int b) {
  return (in[0] + column() * b) & (a - 1);
}

}  // namespace

KERNEL(gather) {
  out[column()] = in[shuffled(in, a, b)];
}

KERNEL(scatter) {
  out[shuffled(in, a, b)] += in[column()];
}

KERNEL(scatterBytes) {
  reinterpret_cast<unsigned char*>(out)[shuffled(in, a, b)] = in[column()];
}

KERNEL(scatterVectors) {
  reinterpret_cast<uint4*>(out)[shuffled(in, a, b)] = {in[column()], 1, 2, 3};
}

KERNEL(scatterMixedWidths) {
  unsigned* word = &out[shuffled(in, a, b)];
  if (in[column()] % 2 == 0) {
    *word = in[column()];
  } else {
    *reinterpret_cast<unsigned char*>(word) = 7;
  }
}

KERNEL(readThroughPointers) {
  out[column()] = *reinterpret_cast<unsigned**>(in)[column()];
}

KERNEL(writeThroughPointers) {
  *reinterpret_cast<unsigned**>(in)[column()] = out[column()] + 1;
}

// Each thread stores a word that differs from what was there in one byte.
KERNEL(race) {
  const unsigned slot = in[column()] % a;
  out[slot] = in[slot] ^ 0xFFU << (blockIdx.x * 4 / gridDim.x * 8);
}

// ---- Atomics

KERNEL(histogram) {
  for (int i = column(); i < a; i += threads()) atomicAdd(&out[in[i] % b], 1);
}

KERNEL(statistics) {
  const unsigned value = in[column()];
  atomicAdd(&out[0], value);
  atomicMin(&out[1], value);
  atomicMax(&out[2], value);
  atomicMin(reinterpret_cast<int*>(&out[3]), static_cast<int>(value));
  atomicMax(reinterpret_cast<int*>(&out[4]), -static_cast<int>(value / 2) - 1);
  atomicAnd(&out[5], value | 0xFFFF00);
  atomicOr(&out[6], value & 0xF0F0);
  atomicXor(&out[7], value);
  atomicAdd(reinterpret_cast<unsigned long long*>(&out[8]), value);
  atomicMin(reinterpret_cast<long long*>(&out[10]), static_cast<long long>(value) << 20);
  atomicAdd(reinterpret_cast<float*>(&out[12]), static_cast<float>(value % 8));  // exact in any order
  atomicAdd(reinterpret_cast<double*>(&out[14]), value % 8);
}

// ---- Thread blocks that talk to each other

KERNEL(tickets) {
  out[1 + atomicAdd(out, 1)] = 1;
}

KERNEL(atomicThatIsRead) {
  atomicMax(out, in[column()]);
  in[column()] = out[0];
}

KERNEL(differentAtomics) {
  if (in[column()] % 2 == 0) {
    atomicAdd(out, 2);
  } else {
    atomicXor(out, 1);
  }
}

KERNEL(lookBack) {
  volatile unsigned* sums = out;
  unsigned before = 1;
  while (blockIdx.x > 0 && (before = sums[blockIdx.x - 1]) == 0) {
  }
  sums[blockIdx.x] = before + 1;
}

KERNEL(fenced) {
  out[column()] = in[column()];
  __threadfence();
  in[column()] = out[(column() + a / 2) % a];
}
