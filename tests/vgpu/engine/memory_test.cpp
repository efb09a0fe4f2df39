#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <numeric>
#include <set>

#include "libadsm/vgpu/engine/texture.h"
#include "tests/vgpu/engine/harness.hpp"

namespace adsm::vgpu::test {
namespace {

using Kind = KernelFailure::Kind;
using Words = std::vector<std::uint32_t>;

template <typename Data>
std::optional<KernelFailure> runBody(const std::string& body, bool checking, const Launch& launch,
                                     Data&& data) {
  const Loaded module = kernelOf(body);
  return module.run(module.compile("k", checking), launch, data);
}

using Memory = EitherMode;
RUN_IN_BOTH_MODES(Memory);

TEST_P(Memory, LoadsExtendAndVectorsKeepTheirOrder) {
  Words data{0x8081fe01, 2, 3, 4, 0, 0, 0, 0, 0, 0, 0, 0};
  ASSERT_TRUE(succeeds(runBody(R"(
      .local .align 16 .b8 spill[16];
      ld.volatile.global.v4.u32 {%r0, %r1, %r2, %r3}, [%data];
      st.local.v4.u32 [spill], {%r3, %r2, %r1, %r0};
      ld.local.v2.u64 {%d0, %d1}, [spill];
      st.relaxed.gpu.v2.u64 [%data+16], {%d0, %d1};
      ld.global.nc.v2.s8 {%r0, %r1}, [%data]; ld.s16 %d0, [%data+2];
      st.v2.u32 [%data+32], {%r0, %r1}; st.global.cs.u64 [%data+40], %d0;)",
                               checking(), shape(1, 1), data)));
  EXPECT_EQ(data, (Words{0x8081fe01, 2, 3, 4, 4, 3, 2, 0x8081fe01, 1, ~1U, 0xffff8081, ~0U}));
}

TEST_P(Memory, AtomicsFromAllThreadBlocksAddUp) {
  Words data{0, 0, 0, 0, 0, 0, 0x55, ~0U, 0, 0, 0, 0, 0, 0, 0, 0};
  ASSERT_TRUE(succeeds(runBody(R"(
      mov.u32 %r0, %ctaid.x; mad.lo.u32 %r0, %r0, 50, %t; sub.s32 %r1, 7, %r0;
      shl.b32 %r2, 1, %t; not.b32 %r3, %r2;
      red.global.add.u32 [%data], %r0;        atom.min.s32 %r9, [%data+4], %r1;
      red.max.u32 [%data+8], %r1;             red.inc.u32 [%data+12], 6;
      red.dec.u32 [%data+16], 6;              red.or.b32 [%data+20], %r2;
      mul.lo.u32 %r7, %r0, %r0; red.xor.b32 [%data+24], %r7;
                red.and.b32 [%data+28], %r3;
      red.add.u64 [%data+32], 0x80000000;     red.add.f64 [%data+40], 0.5;
      red.add.f32 [%data+48], 0.25;           red.add.noftz.f16x2 [%data+52], 0x3c003800;
      red.add.noftz.bf16 [%data+56], 0x3f80;
      ld.volatile.u32 %r4, [%data+60];
      AGAIN: mov.u32 %r5, %r4; add.u32 %r6, %r5, 3;
      atom.acq_rel.sys.cas.b32 %r4, [%data+60], %r5, %r6; setp.ne.u32 %p0, %r4, %r5; @%p0 bra AGAIN;)",
                               checking(), shape(40, 50), data)));
  std::uint32_t parity = 0x55;
  for (std::uint32_t thread = 0; thread < 2000; ++thread) parity ^= thread * thread;
  // A sum of ones in bfloat16 stops growing at 256.
  EXPECT_EQ(data, (Words{1999000, 7U - 1999, ~0U, 2000 % 7, 7 - 2000 % 7, ~0U, parity, 0, 0, 1000, 0,
                         0x408f4000, std::bit_cast<std::uint32_t>(500.0F), 0x67d063d0, 0x4380, 6000}));
}

TEST_P(Memory, WideAtomicsChangeBothHalvesAtOnce) {
  std::vector<std::uint64_t> data{0, 0, 5, 6, 0, 0};
  ASSERT_TRUE(succeeds(runBody(R"(
      .reg .b128 guess, next, seen;
      mov.b64 %d0, 0; mov.b64 %d1, 0;
      AGAIN: mov.b128 guess, {%d0, %d1}; add.u64 %d2, %d0, 1; add.u64 %d3, %d1, 3; mov.b128 next, {%d2, %d3};
      atom.global.cas.b128 seen, [%data], guess, next;
      mov.b64 %d4, %d0; mov.b128 {%d0, %d1}, seen; setp.ne.u64 %p0, %d0, %d4; @%p0 bra AGAIN;
      setp.ne.u64 %p0, %d2, 100; @%p0 ret;
      atom.exch.b128 seen, [%data+16], next; st.b128 [%data+32], seen;)",
                               checking(), shape(40, 50), data)));
  EXPECT_EQ(data, (std::vector<std::uint64_t>{2000, 6000, 100, 300, 5, 6}));
}

TEST_P(Memory, ExchangeInSharedMemoryLosesNoValue) {
  Words data(71);
  ASSERT_TRUE(succeeds(runBody(R"(
      .shared .b32 cell; st.shared.u32 [cell], 70; bar.sync 0;
      atom.shared.exch.b32 %r0, [cell], %t; st.u32 [%mine], %r0; bar.sync 0;
      ld.shared.u32 %r0, [cell]; st.u32 [%data+280], %r0;)",
                               checking(), shape(1, 70), data)));
  Words expected(71);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_TRUE(std::ranges::is_permutation(data, expected));
}

TEST_P(Memory, AsyncCopyFillsWhatItDoesNotRead) {
  Words data{1, 2, 3, 4};
  ASSERT_TRUE(succeeds(runBody(R"(
      .shared .align 16 .b8 cells[16];
      cp.async.cg.shared.global [cells], [%data], 16, 8; cp.async.wait_all;
      ld.shared.v4.u32 {%r0, %r1, %r2, %r3}, [cells]; st.v4.u32 [%data], {%r3, %r2, %r1, %r0};)",
                               checking(), shape(1, 1), data)));
  EXPECT_EQ(data, (Words{0, 0, 2, 1}));
}

TEST_P(Memory, FunctionsMayTakeAndGiveRegisters) {
  const Loaded module =
      kernelOf("call (%r0, %r1), divide, (%t, 3); mad.lo.u32 %r0, %r0, 10, %r1; st.u32 [%mine], %r0;",
               ".func (.reg .b32 q, .reg .b32 r) divide(.reg .b32 a, .reg .b32 b) "
               "{ div.u32 q, a, b; rem.u32 r, a, b; ret; }");
  Words data(5);
  ASSERT_TRUE(succeeds(module.run(module.compile("k", checking()), shape(1, 5), data)));
  EXPECT_EQ(data, (Words{0, 1, 2, 10, 11}));
}

// Dense loops guess that addresses go up evenly. In each of these, some do not.
TEST_P(Memory, IndicesThatOnlyLookEvenAreRight) {
  const std::pair<const char*, std::uint32_t (*)(std::uint32_t)> cases[] = {
      {"mov.u32 %r0, 0; AGAIN: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, %t; @%p0 bra AGAIN;",
       [](std::uint32_t t) { return std::max(t, 1U); }},
      {"add.u32 %r1, %t, 5; and.b32 %r0, %r1, 31;", [](std::uint32_t t) { return (t + 5) % 32; }},
      {"add.u32 %r1, %t, 9; shr.u32 %r0, %r1, 4;", [](std::uint32_t t) { return (t + 9) / 16; }},
      {"sub.u32 %r0, 63, %t;", [](std::uint32_t t) { return 63 - t; }}};
  for (const auto& [index, expected] : cases) {
    Words data(128);
    std::iota(data.begin() + 64, data.end(), 0);
    ASSERT_TRUE(succeeds(runBody(
        std::string(index) + "mad.wide.u32 %d0, %r0, 4, %data; ld.u32 %r2, [%d0+256]; st.u32 [%mine], %r2;",
        checking(), shape(1, 64), data)));
    for (std::uint32_t t = 0; t < 64; ++t) EXPECT_EQ(data[t], expected(t)) << index << t;
  }
}

TEST_P(Memory, AnIndexThatWrapsWithinAWarpIsRight) {
  constexpr std::size_t size = std::size_t{1} << 32;
  auto* bytes = static_cast<std::uint8_t*>(
      mmap(nullptr, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  ASSERT_NE(bytes, MAP_FAILED);
  ASSERT_TRUE(
      succeeds(runBody("sub.u32 %r0, %t, 5; cvt.u64.u32 %d0, %r0; add.u64 %d0, %data, %d0; st.u8 [%d0], %t;",
                       checking(), shape(1, 32), bytes)));
  for (std::uint32_t t = 0; t < 32; ++t) EXPECT_EQ(bytes[t - 5], t);
  munmap(bytes, size + 4096);
}

TEST_P(Memory, AThreadSeesItsOwnStoreThroughAnotherPointer) {
  Words data(128, 1);
  ASSERT_TRUE(succeeds(runBody(R"(
      ld.param.u64 %d0, [argument]; mov.u32 %r3, %ctaid.x; mad.wide.u32 %d0, %r3, 4, %d0;
      mad.wide.u32 %d1, %t, 8, %data; mad.wide.u32 %d2, %t, 8, %d0;
      ld.u32 %r0, [%d1]; st.u32 [%d2+4], 5; ld.u32 %r1, [%d1+4]; add.u32 %r2, %r0, %r1;
      st.u32 [%d1], 0; st.u32 [%d2], %r2; st.u32 [%d1+4], %r2;)",
                               checking(), shape(1, 64), data)));
  EXPECT_EQ(data, Words(128, 6));
}

TEST_P(Memory, TexturesAndSurfacesGetTheirOperands) {
  std::vector<float> texels{0, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22, 23, 30, 31, 32, 33};
  adsmTexture texture{adsmTextureMagic,
                      adsmChannelFloat,
                      4,
                      1,
                      deviceAddress(texels.data()),
                      16,
                      32,
                      {4, 2, 2},
                      {adsmAddressClamp, adsmAddressClamp, adsmAddressClamp}};
  adsmTexture surface = texture;
  surface.magic = adsmSurfaceMagic;
  struct {
    std::uint64_t texture, surface;
    float results[4];
    std::uint32_t width;
  } data{deviceAddress(&texture), deviceAddress(&surface)};
  const std::string handles = "ld.u64 %d0, [%data]; ld.u64 %d1, [%data+8];";
  ASSERT_TRUE(succeeds(runBody(handles + R"(
      tex.2d.v4.f32.f32 {%r0, %r1, %r2, %r3}, [%d0, {2.5, 1.5}]; st.f32 [%data+16], %r0;
      tex.level.a2d.v4.f32.f32 {%r0, %r1, %r2, %r3}, [%d0, {1, 0.5, 0.5, 0.0}], 0.0, {1, 1}; st.f32 [%data+20], %r0;
      tld4.r.2d.v4.f32.f32 {%r0, %r1, %r2, %r3}, [%d0, {1.0, 1.0}]; st.f32 [%data+24], %r1;
      suld.b.3d.v2.b32.trap {%r0, %r1}, [%d1, {8, 0, 1, 0}]; st.f32 [%data+28], %r1;
      sust.b.2d.b32.trap [%d1, {4, 0}], {%r0};
      txq.width.b32 %r0, [%d0]; st.u32 [%data+32], %r0;)",
                               checking(), shape(1, 1), &data)));
  EXPECT_EQ(std::vector(data.results, data.results + 4), (std::vector<float>{12, 31, 11, 23}));
  EXPECT_EQ(texels[1], 22);
  EXPECT_EQ(data.width, 4);
  EXPECT_TRUE(
      failsWith(runBody(handles + "sust.b.1d.b32.trap [%d1, {16}], {%t};", checking(), shape(1, 1), &data),
                Kind::illegalAddress, "surface access is out of range"));
}

class Recorder : public AccessObserver {
 public:
  bool allow(const MemoryAccess& access) override {
    const std::lock_guard lock(mutex_);
    accesses.push_back(access);
    return access.address != forbidden;
  }

  std::vector<MemoryAccess> accesses;
  std::uint64_t forbidden = 0;

 private:
  std::mutex mutex_;
};

TEST(Checking, TheObserverSeesGlobalAccessesAndNoOthers) {
  Recorder recorder;
  Words data(8);
  Launch launch{.observer = &recorder};
  const std::string body = R"(
      .shared .b32 cell; .local .b32 spill;
      cvta.shared.u64 %d0, cell; cvta.local.u64 %d1, spill; st.u32 [%d0], 1; st.u32 [%d1], 1;
      ld.v2.u32 {%r0, %r1}, [%data+8]; red.global.add.u32 [%data], 1; st.global.u8 [%data+17], 1;)";
  ASSERT_TRUE(succeeds(runBody(body, true, launch, data)));
  using Access = MemoryAccess::Kind;
  std::vector<std::tuple<int, int, Access>> seen;
  seen.reserve(recorder.accesses.size());
  for (const MemoryAccess& access : recorder.accesses) {
    seen.emplace_back(access.address - deviceAddress(data.data()), access.size, access.kind);
  }
  EXPECT_EQ(seen, (decltype(seen){{8, 8, Access::read}, {0, 4, Access::atomic}, {17, 1, Access::write}}));

  recorder.forbidden = deviceAddress(data.data());
  EXPECT_TRUE(failsWith(runBody(body, true, launch, data), Kind::illegalAddress, "atomic access of 4 bytes"));
  EXPECT_EQ(data[0], 1);
}

TEST(Checking, MisalignedAndOutOfRangeAccessesFail) {
  Words data(8);
  const auto run = [&](const std::string& body) {
    return runBody(".shared .b32 cells[4]; .local .b32 spill[4];" + body, true, shape(1, 5), data);
  };
  EXPECT_TRUE(failsWith(run("ld.v2.u32 {%r0, %r1}, [%mine];"), Kind::misalignedAddress, "thread (1,0,0)"));
  EXPECT_TRUE(failsWith(run("mov.u32 %r0, cells; mad.lo.u32 %r0, %t, 4, %r0; st.shared.u32 [%r0], 0;"),
                        Kind::illegalAddress,
                        "thread (4,0,0): out-of-range write of 4 bytes at shared address 0x10"));
  EXPECT_TRUE(
      failsWith(run("cvta.shared.u64 %d0, cells; ld.u32 %r0, [%d0+-4];"), Kind::illegalAddress, "shared"));
  EXPECT_TRUE(failsWith(run("st.local.u32 [spill+4096], 0;"), Kind::illegalAddress, "local"));
}

TEST(Checking, SharedAndLocalMemoryStartPoisonedInEachThreadBlock) {
  Words data(2, ~0U);
  ASSERT_TRUE(succeeds(runBody(R"(
      .shared .b32 cell; .local .b32 spill;
      ld.shared.u32 %r0, [cell]; red.and.b32 [%data], %r0; st.shared.u32 [cell], 0;
      ld.local.u32 %r0, [spill]; red.and.b32 [%data+4], %r0; st.local.u32 [spill], 0;)",
                               true, shape(100, 1), data)));
  EXPECT_EQ(data, Words(2, 0xfbfbfbfb));
}

TEST(Checking, TheSeedDecidesWhichThreadBlocksStartFirst) {
  const Loaded module = kernelOf("red.add.u32 [%data], 1;");
  const Kernel kernel = module.compile("k", true);
  std::set<std::uint32_t> firsts;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    Recorder recorder;
    std::uint32_t count = 0;
    ASSERT_TRUE(succeeds(module.run(kernel, {.grid = {333}, .observer = &recorder, .seed = seed}, &count)));
    Words order;
    for (const MemoryAccess& access : recorder.accesses) order.push_back(access.threadBlock.x);
    firsts.insert(order.front());
    EXPECT_EQ(std::set(order.begin(), order.end()).size(), 333);
    EXPECT_EQ(count, 333);
  }
  EXPECT_GE(firsts.size(), 5);
  EXPECT_GT(*firsts.rbegin(), 100);
}

}  // namespace
}  // namespace adsm::vgpu::test
