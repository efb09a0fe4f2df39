#include <cstring>
#include <random>

#include "tests/opencl/support.hpp"

namespace {

using Memory = OpenCl;
constexpr size_t count = 1 << 14, bytes = count * sizeof(int);

// Random commands on a buffer and a part of it, beside the same on a vector.
class RandomCommands : public OpenCl, public testing::WithParamInterface<cl_mem_flags> {
 protected:
  size_t below(size_t limit) { return random() % limit; }

  void step(cl_mem buffer, int* expected, size_t size) {
    const size_t first = below(size - 64), length = 1 + below(size - first), at = 4 * first,
                 extent = 4 * length;
    const int value = static_cast<int>(below(1000));
    Ints data(length, value);
    switch (below(7)) {
      case 0:
        ASSERT_OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, at, extent, data.data(), 0, nullptr, nullptr));
        return void(std::fill_n(expected + first, length, value));
      case 1:
        ASSERT_OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, at, extent, data.data(), 0, nullptr, nullptr));
        ASSERT_OK(clFinish(queue));
        ASSERT_EQ(data, Ints(expected + first, expected + first + length));
        return;
      case 2:
        ASSERT_OK(clEnqueueFillBuffer(queue, buffer, &value, sizeof value, at, extent, 0, nullptr, nullptr));
        return void(std::fill_n(expected + first, length, value));
      case 3:
        if (length > first) return;
        ASSERT_OK(clEnqueueCopyBuffer(queue, buffer, buffer, 0, at, extent, 0, nullptr, nullptr));
        return void(std::copy_n(expected, length, expected + first));
      case 4: return useMapped(buffer, expected + first, at, length);
      default:
        ASSERT_OK(run(with(kernel, buffer, value), {(length + 63) / 64 * 64 - (length > 64 ? 64 : 0)}, {64},
                      {first}));
        for (size_t index = 0; index < (length + 63) / 64 * 64 - (length > 64 ? 64 : 0); ++index)
          expected[first + index] = static_cast<int>(2U * expected[first + index] + value);
    }
  }

  void useMapped(cl_mem buffer, int* expected, size_t at, size_t length) {
    const cl_map_flags choices[] = {CL_MAP_READ, CL_MAP_READ | CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION};
    const cl_map_flags flags = choices[below(3)];
    auto* mapped = static_cast<int*>(
        clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, at, 4 * length, 0, nullptr, nullptr, &status));
    ASSERT_OK(status);
    if (flags != CL_MAP_WRITE_INVALIDATE_REGION) {
      ASSERT_EQ(std::memcmp(mapped, expected, 4 * length), 0);
    }
    for (size_t index = 0; flags != CL_MAP_READ && index < length; ++index)
      mapped[index] = expected[index] = static_cast<int>(index);
    ASSERT_OK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, nullptr, nullptr));
  }

  std::mt19937 random{7};
  cl_kernel kernel = nullptr;
};

TEST_P(RandomCommands, GiveWhatAVectorDoes) {
  static Ints host;
  Ints expected = host = sequence(count, itself);
  cl_mem whole = makeBuffer(bytes, GetParam(), host.data());
  cl_mem part = makePart(whole, 4096, bytes / 2);
  kernel = makeKernel(
      "kernel void k(global uint* v, uint term) { size_t i = get_global_id(0); v[i] = 2 * v[i] + term; }");
  for (int round = 0; round < 150 && !HasFailure(); ++round) {
    step(whole, expected.data(), count);
    step(part, expected.data() + 1024, count / 2);
  }
  EXPECT_EQ(read(whole), expected);
}
INSTANTIATE_TEST_SUITE_P(Memory, RandomCommands,
                         testing::Values(CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR,
                                         CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR));

TEST_F(Memory, AMapOfHostMemoryIsThatMemory) {
  Ints host = sequence(count + 1, itself);
  cl_mem buffer = makeBuffer(bytes, CL_MEM_USE_HOST_PTR, &host[1]);
  ASSERT_OK(run(with(makeKernel(doubleAndAdd), buffer, 1), {count}));
  void* mapped =
      clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 40, 400, 0, nullptr, nullptr, &status);
  EXPECT_EQ(mapped, &host[11]);
  EXPECT_EQ(host[11], 23);
  EXPECT_EQ(ask<cl_uint>(clGetMemObjectInfo, buffer, CL_MEM_MAP_COUNT), 1);
  EXPECT_EQ(ask<void*>(clGetMemObjectInfo, makePart(buffer, 1024, 4), CL_MEM_HOST_PTR), &host[257]);
  ASSERT_OK(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, nullptr, nullptr));
  ASSERT_OK(clFinish(queue));
  EXPECT_EQ(ask<cl_uint>(clGetMemObjectInfo, buffer, CL_MEM_MAP_COUNT), 0);
}

TEST_F(Memory, FillsTakePatternsOfEverySize) {
  std::array<unsigned char, 128> pattern{};
  for (size_t index = 0; index < pattern.size(); ++index) pattern[index] = index + 1;
  for (size_t size = 1; size <= pattern.size(); size *= 2) {
    Ints expected(count, -1);
    cl_mem buffer = makeBuffer(expected);
    ASSERT_OK(
        clEnqueueFillBuffer(queue, buffer, pattern.data(), size, 3 * size, 401 * size, 0, nullptr, nullptr));
    for (size_t index = 3; index < 404; ++index)
      std::memcpy(reinterpret_cast<char*>(expected.data()) + index * size, pattern.data(), size);
    EXPECT_EQ(read(buffer), expected) << size;
  }
}

TEST_F(Memory, RectanglesFollowTheirPitches) {
  const Ints source = sequence(count, itself);
  cl_mem first = makeBuffer(Ints(count)), second = makeBuffer(Ints(count));
  const size_t region[] = {20, 4, 3}, onHost[] = {4, 1, 0}, inFirst[] = {8, 2, 1}, inSecond[] = {0, 3, 2},
               zero[3] = {};
  ASSERT_OK(clEnqueueWriteBufferRect(queue, first, CL_FALSE, inFirst, onHost, region, 64, 640, 40, 400,
                                     source.data(), 0, nullptr, nullptr));
  ASSERT_OK(run(with(makeKernel(doubleAndAdd), first, 0), {count}));
  ASSERT_OK(clEnqueueCopyBufferRect(queue, first, second, inFirst, inSecond, region, 64, 640, 128, 1024, 0,
                                    nullptr, nullptr));
  Ints packed(60);
  ASSERT_OK(clEnqueueReadBufferRect(queue, second, CL_TRUE, inSecond, zero, region, 128, 1024, 0, 0,
                                    packed.data(), 0, nullptr, nullptr));
  EXPECT_EQ(packed, sequence(60, [](int i) { return 2 * (11 + i % 5 + i / 5 % 4 * 10 + i / 20 * 100); }));
  const Ints all = read(second);
  EXPECT_EQ(std::count(all.begin(), all.end(), 0), count - 60);
}

TEST_F(Memory, InterleavedRectanglesOfOneBufferDoNotOverlap) {
  cl_mem buffer = makeBuffer(sequence(count, itself));
  const size_t region[] = {256, 128, 1}, left[3] = {}, right[] = {256, 0, 0}, middle[] = {252, 0, 0};
  EXPECT_EQ(clEnqueueCopyBufferRect(queue, buffer, buffer, left, middle, region, 512, 0, 512, 0, 0, nullptr,
                                    nullptr),
            CL_MEM_COPY_OVERLAP);
  ASSERT_OK(run(with(makeKernel(doubleAndAdd), buffer, 0), {count}));
  ASSERT_OK(clEnqueueCopyBufferRect(queue, buffer, buffer, left, right, region, 512, 0, 512, 0, 0, nullptr,
                                    nullptr));
  EXPECT_EQ(read(buffer), sequence(count, [](int i) { return 2 * (i & ~64); }));
}

TEST_F(Memory, MigrationKeepsTheContents) {
  cl_mem buffer = makeBuffer(sequence(count, itself));
  ASSERT_OK(clEnqueueMigrateMemObjects(queue, 1, &buffer, 0, 0, nullptr, nullptr));
  ASSERT_OK(run(with(makeKernel(doubleAndAdd), buffer, 0), {count}));
  ASSERT_OK(clEnqueueMigrateMemObjects(queue, 1, &buffer, CL_MIGRATE_MEM_OBJECT_HOST, 0, nullptr, nullptr));
  EXPECT_EQ(read(buffer), sequence(count, [](int i) { return 2 * i; }));
}

TEST_F(Memory, ABufferLastsAsLongAsItsPartsAndCommands) {
  ONLY_ON_ADSM();
  Ints calls;
  cl_mem whole = clCreateBuffer(context, 0, bytes, nullptr, nullptr), copy = makeBuffer(bytes / 2);
  clSetMemObjectDestructorCallback(
      whole, [](cl_mem, void* list) { static_cast<Ints*>(list)->push_back(1); }, &calls);
  clSetMemObjectDestructorCallback(
      whole, [](cl_mem, void* list) { static_cast<Ints*>(list)->push_back(2); }, &calls);
  const cl_buffer_region region{1024, bytes / 2};
  cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr);
  ASSERT_OK(clReleaseMemObject(whole));
  EXPECT_EQ(ask<cl_mem>(clGetMemObjectInfo, part, CL_MEM_ASSOCIATED_MEMOBJECT), whole);

  cl_event gate = makeGate();
  const int seven = 7;
  ASSERT_OK(clEnqueueFillBuffer(queue, part, &seven, 4, 0, bytes / 2, 1, &gate, nullptr));
  ASSERT_OK(clEnqueueCopyBuffer(queue, part, copy, 0, 0, bytes / 2, 0, nullptr, nullptr));
  ASSERT_OK(clReleaseMemObject(part));
  EXPECT_EQ(calls, Ints());
  ASSERT_OK(clSetUserEventStatus(gate, CL_COMPLETE));
  ASSERT_OK(clFinish(queue));
  EXPECT_EQ(calls, Ints({2, 1}));
  EXPECT_EQ(read(copy), Ints(count / 2, 7));
}

TEST_F(Memory, KernelsFollowPointersStoredInSharedVirtualMemory) {
  struct Node {
    Node* next;
    cl_long value;
  };
  constexpr size_t lists = 512;
  auto* heads = static_cast<Node*>(clSVMAlloc(context, CL_MEM_READ_WRITE, lists * sizeof(Node), 0));
  auto* tails =
      static_cast<Node*>(clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, lists * sizeof(Node), 128));
  ASSERT_OK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, heads, lists * sizeof(Node), 0, nullptr, nullptr));
  for (size_t index = 0; index < lists; ++index) {
    heads[index] = {&tails[lists - 1 - index], 1000};
    tails[index] = {nullptr, static_cast<cl_long>(index)};
  }
  ASSERT_OK(clEnqueueSVMUnmap(queue, heads, 0, nullptr, nullptr));
  cl_kernel kernel = makeKernel(R"(
    typedef struct Node { global struct Node* next; long value; } Node;
    kernel void k(global Node* heads) { global Node* head = heads + get_global_id(0); head->next->value += head->value; })");
  ASSERT_OK(clSetKernelArgSVMPointer(kernel, 0, heads + 64));
  ASSERT_OK(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof(void*), &tails));
  ASSERT_OK(run(kernel, {lists - 64}, {32}));
  ASSERT_OK(clFinish(queue));
  for (size_t index = 0; index < lists; ++index)
    ASSERT_EQ(tails[index].value, index + (index < lists - 64 ? 1000 : 0));
  clSVMFree(context, heads);
  ASSERT_OK(
      clEnqueueSVMFree(queue, 1, reinterpret_cast<void**>(&tails), nullptr, nullptr, 0, nullptr, nullptr));
  ASSERT_OK(clFinish(queue));
}

TEST_F(Memory, SharedVirtualMemoryIsFilledCopiedAndWrapped) {
  auto* shared = static_cast<int*>(clSVMAlloc(context, CL_MEM_READ_WRITE, bytes, 0));
  const int three = 3;
  Ints values = sequence(count, itself);
  ASSERT_OK(clEnqueueSVMMemFill(queue, shared, &three, 4, bytes, 0, nullptr, nullptr));
  ASSERT_OK(clEnqueueSVMMemcpy(queue, CL_FALSE, shared, values.data(), bytes / 2, 0, nullptr, nullptr));
  cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, bytes, shared, nullptr);
  ASSERT_OK(run(with(makeKernel(doubleAndAdd), buffer, 1), {count}));
  ASSERT_OK(clEnqueueSVMMemcpy(queue, CL_TRUE, values.data(), shared, bytes, 0, nullptr, nullptr));
  EXPECT_EQ(values, sequence(count, [](size_t i) { return i < count / 2 ? 2 * i + 1 : 7; }));
  ASSERT_OK(clReleaseMemObject(buffer));
  clSVMFree(context, shared);
}

}  // namespace
