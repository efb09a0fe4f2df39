#include <numeric>

#include "tests/opencl/support.hpp"

namespace {

using Kernels = OpenCl;

constexpr const char* describeItem = R"(
  __attribute__((noinline)) size_t place(uint d) { return get_global_id(d) - get_global_offset(d); }
  kernel void k(global int* out, global int* facts) {
    size_t index = (place(2) * get_global_size(1) + place(1)) * get_global_size(0) + place(0);
    int consistent = 1;
    for (uint d = 0; d < get_work_dim(); ++d) {
      consistent &= place(d) == get_group_id(d) * get_local_size(d) + get_local_id(d);
      consistent &= get_global_size(d) == get_num_groups(d) * get_local_size(d);
    }
    out[index] += consistent * (1 + get_global_id(0) + 3 * get_global_id(1) + 5 * get_global_id(2));
    if (index == 0) vstore4((int4)(get_work_dim(), get_local_size(0), get_local_size(1), get_local_size(2)), 0, facts);
  })";

TEST_F(Kernels, EveryWorkItemRunsOnceAndKnowsItsPlace) {
  struct Range {
    Sizes global, local, offset;
  };
  cl_kernel kernel = makeKernel(describeItem);
  for (Range range : {Range{{4096}, {64}, {7}}, Range{{1009}, {}, {0}}, Range{{96, 50}, {}, {3, 900}},
                      Range{{12, 10, 18}, {4, 5, 3}, {1, 2, 3}}, Range{{1, 1, 640}, {}, {0, 0, 5}},
                      Range{{2, 70000}, {2, 1}, {0, 1}}, Range{{1, 2, 66000}, {1, 1, 1}, {0, 0, 0}}}) {
    const int dimensions = std::ssize(range.global);
    const size_t items = std::reduce(range.global.begin(), range.global.end(), size_t{1}, std::multiplies());
    cl_mem out = makeBuffer(Ints(items)), facts = makeBuffer(16);
    ASSERT_OK(run(with(kernel, out, facts), range.global, range.local, range.offset));
    range.global.resize(3, 1);
    range.offset.resize(3, 0);
    EXPECT_TRUE(read(out) == sequence(items,
                                      [&](size_t i) {
                                        const size_t row = i / range.global[0];
                                        return 1 + i % range.global[0] + range.offset[0] +
                                               3 * (row % range.global[1] + range.offset[1]) +
                                               5 * (row / range.global[1] + range.offset[2]);
                                      }))
        << items;
    const Ints told = read(facts);
    EXPECT_EQ(told[0], dimensions);
    if (!range.local.empty()) {
      EXPECT_EQ(told[1], range.local[0]);
    } else if (isAdsm && items != 1009) {
      EXPECT_GE(told[1] * told[2] * told[3], 64) << items;
    }
  }
}

TEST_F(Kernels, AnEmptyRangeSucceeds) {
  cl_mem buffer = makeBuffer(Ints{5});
  ASSERT_OK(run(with(makeKernel(doubleAndAdd), buffer, 1), {0}));
  EXPECT_EQ(read(buffer), Ints{5});
}

TEST_F(Kernels, ArgumentsOfEveryKindArrive) {
  struct Record {
    cl_char tag;
    cl_double weight;
    cl_short items[5];
  };
  cl_kernel kernel = makeKernel(R"(
    typedef struct { char tag; double weight; short items[5]; } Record;
    kernel void k(global int* out, char a, ushort b, long c, float3 d, uchar3 e, double16 f, Record g, short2 h,
                  global int* none, char16 j) {
      int i = get_global_id(0);
      int all[] = {a, b, c >> 32, d.z, e.z, f.sf, g.tag, g.weight, h.y, none == 0, j.sd};
      out[i] = i < 11 ? all[i] : g.items[i - 11];
    })");
  cl_double16 wide{};
  wide.s[15] = 7;
  cl_char16 small{};
  small.s[13] = -13;
  cl_mem out = makeBuffer(64);
  ASSERT_OK(run(with(kernel, out, cl_char{-2}, cl_ushort{65000}, cl_long{4} << 32, cl_float3{{0, 0, 5}},
                     cl_uchar3{{0, 0, 206}}, wide, Record{-8, 9, {1, 2, 3, 4, 5}}, cl_short2{{1, -10}},
                     cl_mem{}, small),
                {16}));
  EXPECT_EQ(read(out), Ints({-2, 65000, 4, 5, 206, 7, -8, 9, -10, 1, -13, 1, 2, 3, 4, 5}));
}

TEST_F(Kernels, LocalArgumentsAndArraysLieApart) {
  cl_kernel kernel = makeKernel(R"(
    int mirrored(local const int* values) { return values[get_local_size(0) - 1 - get_local_id(0)]; }
    kernel void k(global int* out, local char* odd, local int* restrict ints, local double4* wide) {
      local short own[67];
      int l = get_local_id(0), g = get_global_id(0);
      odd[l] = l; ints[l] = g; wide[l] = 2 * g; own[l] = -l;
      barrier(CLK_LOCAL_MEM_FENCE);
      out[g] = odd[l ^ 1] + own[l ^ 1] + mirrored(ints) + wide[l ^ 2].w + (size_t)wide % 32;
    })");
  cl_mem out = makeBuffer(4096 * 4);
  ASSERT_OK(run(with(kernel, out, Local{65}, Local{64 * 4 + 4}, Local{64 * 32}), {4096}, {64}));
  EXPECT_EQ(read(out), sequence(4096, [](int g) { return (g ^ 63) + 2 * (g ^ 2); }));
  EXPECT_GE(ask<cl_ulong>(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_LOCAL_MEM_SIZE),
            65 + 260 + 2048);
}

TEST_F(Kernels, ConstantArgumentsAndTablesMix) {
  cl_kernel kernel = makeKernel(R"(
    constant int primes[] = {2, 3, 5, 7, 11, 13, 17, 19};
    constant char* constant words[] = {"ab", "cd"};
    int sum(constant int* table, int i) { int4 four = vload4(i & 1, table); return four.x + four.w; }
    kernel void k(global int* out, constant int* given) {
      constant int own[] = {100, 200};
      int i = get_global_id(0);
      out[i] = sum(i & 2 ? primes : given, i) + own[i & 1] + words[i & 1][1] + given[i];
    })");
  cl_mem out = makeBuffer(4 * 4096), given = makeBuffer(sequence(4096, itself));
  for (int factor = 1; factor <= 2; ++factor) {
    ASSERT_OK(run(with(kernel, out, given), {4096}));
    EXPECT_EQ(read(out), sequence(4096, [&](int i) {
                return Ints{3 * factor, 11 * factor, 9, 30}[i & 3] + (i % 2 != 0 ? 200 + 'd' : 100 + 'b') +
                       i * factor;
              }));
    ASSERT_OK(run(with(makeKernel(doubleAndAdd), given, 0), {4096}));
  }
}

TEST_F(Kernels, AtomicsCountEveryWorkItem) {
  cl_kernel kernel = makeKernel(R"(
    #pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
    #pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
    kernel void k(global int* out) {
      local int count;
      local long wide;
      global long* longs = (global long*)(out + 12);
      int i = get_global_id(0);
      if (get_local_id(0) == 0) count = wide = 0;
      barrier(CLK_LOCAL_MEM_FENCE);
      atomic_inc(&count); atom_sub(&wide, 2L);
      barrier(CLK_LOCAL_MEM_FENCE);
      if (get_local_id(0) == 0) atomic_add(out, count), atom_add(out + 1, (int)wide);
      atomic_sub(out + 2, 3); atomic_dec(out + 3); atomic_min(out + 4, -i); atomic_max((global uint*)out + 5, i - 2u);
      atomic_or(out + 6, i); atomic_xor(out + 7, i == 9 ? 5 : 0); atomic_and(out + 8, 0); atomic_xchg((global float*)out + 9, 0.0f);
      for (int old = 0, seen; (seen = atomic_cmpxchg(out + 10, old, old + 1)) != old;) old = seen;
      mem_fence(CLK_GLOBAL_MEM_FENCE);
      atom_add(longs, 1L << 32); atom_min(longs + 1, -(long)i); atom_max((global ulong*)longs + 2, i - 1UL);
      atom_inc(longs + 3); atom_or(longs + 4, (long)i << 32); atom_cmpxchg(longs + 5, 0L, 9L);
    })");
  cl_mem out = makeBuffer(Ints(24));
  ASSERT_OK(run(with(kernel, out), {1024}, {32}));
  EXPECT_EQ(read(out), Ints({1024, -2048, -3072, -1024, -1023, -1, 1023, 5, 0, 0,    1024, 0,
                             0,    1024,  -1023, -1,    -1,    -1, 1024, 0, 0, 1023, 9,    0}));
}

TEST_F(Kernels, AsynchronousCopiesMoveAGroupsData) {
  cl_kernel kernel = makeKernel(R"(
    kernel void k(global int3* out, global const int3* in) {
      local int3 tile[50];
      size_t group = get_group_id(0);
      prefetch(in, 1);
      event_t copied = async_work_group_strided_copy(tile, in + group, 50, get_num_groups(0), 0);
      wait_group_events(1, &copied);
      copied = async_work_group_copy(out + 50 * group, tile, 50, 0);
      wait_group_events(1, &copied);
    })");
  cl_mem out = makeBuffer(16 * 50 * 8), in = makeBuffer(sequence(4 * 50 * 8, [](int i) { return i / 4; }));
  ASSERT_OK(run(with(kernel, out, in), {8 * 4, 3}, {4, 3}));
  const Ints result = read(out);
  for (int i = 0; i < 50 * 8; ++i) ASSERT_EQ(result[4 * i + 2], i % 50 * 8 + i / 50);
}

TEST_F(Kernels, AKernelMayCallAnotherAndPlainInlineFunctions) {
  ONLY_ON_ADSM();
  cl_mem out = makeBuffer(Ints(256));
  cl_kernel kernel = makeKernel(R"(
    inline int id(void) { return get_global_id(0); }
    static int twice(int x) { return 2 * x; }
    kernel void inner(global int* out, local int* scratch) { scratch[0] = 1; out[id()] += twice(id()); }
    kernel void k(global int* out) { local int own[1]; inner(out, own); inner(out, own); })",
                                "-cl-opt-disable -g");
  ASSERT_OK(run(with(kernel, out), {256}));
  EXPECT_EQ(read(out), sequence(256, [](int i) { return 4 * i; }));
}

TEST_F(Kernels, ARequiredGroupSizeIsUsedAndEnforced) {
  cl_mem out = makeBuffer(Ints(24));
  cl_kernel kernel = with(makeKernel(R"(
    __attribute__((reqd_work_group_size(6, 1, 1))) __attribute__((vec_type_hint(uint4)))
    kernel void k(global int* out) { out[get_global_id(0)] = get_local_id(0); })"),
                          out);
  EXPECT_EQ(run(kernel, {24}, {12}), CL_INVALID_WORK_GROUP_SIZE);
  ASSERT_OK(run(kernel, {24}, isAdsm ? Sizes{} : Sizes{6}));
  EXPECT_EQ(read(out), sequence(24, [](int i) { return i % 6; }));
  EXPECT_EQ((ask<std::array<size_t, 3>>(clGetKernelWorkGroupInfo, kernel, device,
                                        CL_KERNEL_COMPILE_WORK_GROUP_SIZE)[0]),
            6);
  if (!isAdsm) return;
  EXPECT_EQ(askText(clGetKernelInfo, kernel, CL_KERNEL_ATTRIBUTES),
            "reqd_work_group_size(6,1,1) vec_type_hint(uint4)");
}

TEST_F(Kernels, PrintfKnowsVectorsAndSizes) {
  cl_kernel kernel = makeKernel(R"(
    kernel void k(int n) {
      printf("%d %5.2f %s %c %lu %#x 100%%\n", n, 1.5f, "a, (b", 'q', 1UL << 40, 255);
      printf("%v4hld|%.1v2hlf|%v3hhd|%v2hhu|%v2lx|%hhd\n", (int4)(n, 2, 3, 4), (float2)(0.5f, 2), (char3)(-1, 2, 3),
             (uchar2)(200, 1), (ulong2)(1UL << 36, 10), (char)-3);
      printf("%v16hd %v16hd %v2hd\n", (short16)(1), (short16)(2), (short2)(3));
      printf("plain\n");
    })");
  testing::internal::CaptureStdout();
  EXPECT_OK(clEnqueueTask(queue, with(kernel, -7), 0, nullptr, nullptr));
  EXPECT_OK(clFinish(queue));
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            "-7  1.50 a, (b q 1099511627776 0xff 100%\n-7,2,3,4|0.5,2.0|-1,2,3|200,1|1000000000,a|-3\n"
            "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1 2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2 3,3\nplain\n");
}

TEST_F(Kernels, PrintfTakesAFormatThatIsChosenOrPassed) {
  ONLY_ON_ADSM();
  cl_kernel kernel = makeKernel(R"(
    void say(constant char* format, float2 x) { printf(format, x); }
    kernel void k(int n) { printf(n > 0 ? "up %d\n" : "down %d\n", n); say("%.0v2hlf\n", n); })",
                                "-w");
  testing::internal::CaptureStdout();
  EXPECT_OK(run(with(kernel, -7), {1}));
  EXPECT_OK(clFinish(queue));
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "down -7\n-7,-7\n");
}

TEST_F(Kernels, VersionThreeOfTheLanguageHasItsCoreFunctions) {
  cl_kernel kernel = makeKernel(R"(
    kernel void k(global int* out, global atomic_int* sums) {
      work_group_barrier(CLK_LOCAL_MEM_FENCE);
      atomic_fetch_add_explicit(sums + get_group_id(1), 1, memory_order_relaxed, memory_scope_work_group);
      out[get_global_linear_id()] = get_local_linear_id() + ctz(8 << get_global_id(0)) + __OPENCL_C_VERSION__;
    })",
                                "-cl-std=CL3.0");
  cl_mem out = makeBuffer(4 * 32), sums = makeBuffer(Ints(4));
  ASSERT_OK(run(with(kernel, out, sums), {4, 8}, {4, 2}));
  EXPECT_EQ(read(out), sequence(32, [](int i) { return i % 8 + 3 + i % 4 + 300; }));
  EXPECT_EQ(read(sums), Ints(4, 8));
}

TEST_F(Kernels, VersionTwoOfTheLanguageHasGenericPointersAndItsAtomics) {
  ONLY_ON_ADSM();
  cl_kernel kernel = makeKernel(R"(
    int second(const int* values) { return vload2(0, values).y; }
    kernel void k(global int* out, global atomic_int* sums) {
      local atomic_int arrived;
      int own[2] = {0, 5}, expected = 0;
      atomic_init(&arrived, 0);
      work_group_barrier(CLK_LOCAL_MEM_FENCE);
      if (atomic_fetch_add(&arrived, 1) == 0) atomic_fetch_add_explicit(sums, second(own) + second(out), memory_order_relaxed);
      if (atomic_compare_exchange_strong(sums + 1, &expected, 7)) atomic_fetch_max(sums + 2, atomic_load(sums + 1));
    })",
                                "-cl-std=CL2.0 -g");
  cl_mem sums = makeBuffer(Ints(3));
  ASSERT_OK(run(with(kernel, makeBuffer(Ints{0, 100}), sums), {256}, {64}));
  EXPECT_EQ(read(sums), Ints({4 * 105, 7, 7}));
}

TEST_F(Kernels, ACloneKeepsItsArgumentsAndEachTellsOfItsParameters) {
  cl_mem buffer = makeBuffer(Ints{1});
  cl_kernel kernel =
      with(makeKernel("kernel void k(global int* restrict out, unsigned term, local volatile float2* l,"
                      " constant int* c) { *out += term; }",
                      "-cl-kernel-arg-info"),
           buffer, 5, Local{8}, buffer);
  EXPECT_EQ(askText(clGetKernelArgInfo, kernel, 1, CL_KERNEL_ARG_NAME), "term");
  EXPECT_EQ(askText(clGetKernelArgInfo, kernel, 1, CL_KERNEL_ARG_TYPE_NAME), "uint");
  EXPECT_EQ(askText(clGetKernelArgInfo, kernel, 2, CL_KERNEL_ARG_TYPE_NAME), "float2*");
  EXPECT_EQ(ask<cl_uint>(clGetKernelArgInfo, kernel, 3, CL_KERNEL_ARG_ADDRESS_QUALIFIER),
            CL_KERNEL_ARG_ADDRESS_CONSTANT);
  EXPECT_EQ(ask<cl_ulong>(clGetKernelArgInfo, kernel, 0, CL_KERNEL_ARG_TYPE_QUALIFIER),
            CL_KERNEL_ARG_TYPE_RESTRICT);
  cl_kernel clone = clCloneKernel(kernel, &status);
  with(kernel, buffer, 100);
  ASSERT_OK(run(clone, {1}));
  ASSERT_OK(clReleaseKernel(clone));
  EXPECT_EQ(read(buffer), Ints{6});
}

}  // namespace
