// PTX that nvcc seldom or never writes.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/analysis/harness.hpp"

namespace adsm::analysis {
namespace {

using Knowledge = Access::Knowledge;
using testing::ElementsAre;
using testing::HasSubstr;

// `body` starts with the pointers in %out and %in, the thread's index in %i and its own int's address in
// %own.
ptx::Module moduleOf(const std::string& body, const std::string& functions = "") {
  return ptx::parse(".version 8.0\n.target sm_90\n.address_size 64\n" + functions + R"(
.visible .entry kernel(.param .u64 out, .param .u64 in, .param .u32 a, .param .u32 b, .param .u32 c) {
  .reg .b64 %out, %in, %own, %w; .reg .b32 %i, %a, %x, %y; .reg .pred %p, %q;
  ld.param.u64 %out, [out]; ld.param.u64 %in, [in]; ld.param.u32 %a, [a];
  mov.u32 %i, %tid.x; mad.wide.u32 %own, %i, 4, %out;
)" + body + "\n}");
}

Footprint analyse(const std::string& body, int a = 0, const std::string& functions = "") {
  return footprintOf(moduleOf(body, functions), {"kernel", {1}, {8}, {a}}, {});
}

KernelTraits traitsOf(const std::string& body, const std::string& functions = "") {
  const ptx::Module module = moduleOf(body, functions);
  return KernelAnalysis(module, *module.findFunction("kernel")).traits();
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

Runs outInts(std::uint64_t begin, std::uint64_t end) {
  return {{outArray + 4 * begin, outArray + 4 * end}};
}

const std::string storeOwn = "st.global.u32 [%own], 1;";

TEST(Unusual, AnUnknownInstructionSpoilsEachRegisterThatItNames) {
  EXPECT_EQ(analyse("frob.b64 %w, %own;" + storeOwn).accesses.at(0).knowledge, Knowledge::unknownBase);
  EXPECT_EQ(mustWrite(analyse("frob.b32 %x, %y;" + storeOwn)), outInts(0, 8));
  EXPECT_THAT(traitsOf("frob.b32 %x, %y;").unsplittable, HasSubstr("frob.b32"));
}

TEST(Unusual, AnUnknownInstructionWithAnAddressMayDoAnything) {
  const Access access = analyse("frob.b32 %x, [%own];").accesses.at(0);
  EXPECT_TRUE(access.knowledge == Knowledge::unknownBase && access.reads && access.writes);
}

TEST(Unusual, ALoopWithTwoEntriesIsUnknown) {
  const Footprint footprint = analyse("setp.eq.u32 %p, %i, 0; @%p bra B; A: " + storeOwn +
                                      " B: add.u32 %i, %i, 1; setp.lt.u32 %p, %i, 4; @%p bra A;");
  ASSERT_EQ(footprint.accesses.size(), 1);
  EXPECT_EQ(footprint.accesses[0].knowledge, Knowledge::unknownBase);
}

TEST(Unusual, GuardsOnStoresExitsAndMovesCount) {
  EXPECT_EQ(mustWrite(analyse("setp.lt.u32 %p|%q, %i, 3; @%q " + storeOwn)), outInts(3, 8));
  EXPECT_EQ(mayWrite(analyse("setp.lt.u32 %p, %i, 3; @!%p exit; " + storeOwn)), outInts(0, 3));
  EXPECT_EQ(mustWrite(analyse("setp.lt.u32 %p, %i, 3; @%p add.u64 %own, %own, 32; " + storeOwn)),
            outInts(3, 11));
}

// As clang writes `for (int i = ...; i < a; i += get_global_size(0))`.
TEST(Unusual, ACounterOf32BitsMayTakeAStepOf64) {
  const std::string loop =
      "cvt.u64.u32 %w, %i; L: cvt.s64.s32 %w, %w; mad.lo.u64 %own, %w, 4, %out;" + storeOwn +
      "add.u64 %w, %w, 0x100000008; cvt.u32.u64 %x, %w; setp.lt.s32 %p, %x, %a; @%p bra L;";
  EXPECT_EQ(mustWrite(analyse(loop, 100)), outInts(0, 100));
  EXPECT_EQ(mayWrite(analyse(loop, 100)), outInts(0, 100));
}

TEST(Unusual, ABranchTableSharesOutTheThreads) {
  const std::string body = "T: .branchtargets A, B; shr.u32 %x, %i, 2; brx.idx %x, T; A: ret; B: " + storeOwn;
  EXPECT_EQ(mustWrite(analyse(body)), outInts(4, 8));
}

TEST(Unusual, ACalleeThatExitsEndsTheThread) {
  const std::string callee =
      ".func stop(.reg .b32 %n) { .reg .pred %r; setp.gt.u32 %r, %n, 4; @%r exit; ret; }";
  const Footprint footprint = analyse("call stop, (%i);" + storeOwn, 0, callee);
  EXPECT_EQ(mayWrite(footprint), outInts(0, 5));
  EXPECT_EQ(mustWrite(footprint), outInts(0, 5));
}

TEST(Unusual, AnIndirectCallMayRunAnyFunctionWhoseAddressIsTaken) {
  const std::string callee = ".func poke(.reg .b64 %at) { st.u32 [%at], 1; exit; }";
  const Footprint footprint = analyse(
      "P: .callprototype _ (.reg .b64 _); mov.u64 %w, poke; call %w, (%in), P;" + storeOwn, 0, callee);
  ASSERT_EQ(footprint.accesses.size(), 2);
  EXPECT_EQ(footprint.accesses[0].knowledge, Knowledge::unknownBase);
  EXPECT_TRUE(mustWrite(footprint).empty());
}

TEST(Unusual, ACounterThatWrapsPastItsBoundGoesOn) {
  // %x goes 2^31 - 16, 2^31 - 8, then wraps below the bound of 2^31 - 1, so the loop does not end after two
  // rounds.
  const Footprint footprint =
      analyse("mov.u32 %x, 0x7ffffff0; L: " + storeOwn +
                  "add.u64 %own, %own, 32; add.u32 %x, %x, 8; setp.lt.s32 %p, %x, %a; @%p bra L;",
              0x7fffffff);
  EXPECT_EQ(footprint.accesses.at(0).knowledge, Knowledge::unknownOffset);
  EXPECT_THAT(footprint.accesses.at(0).bases, ElementsAre(outArray));
}

TEST(Unusual, ACountdownThatMissesZeroIsNotBounded) {
  const std::string body =
      "L: " + storeOwn + "add.u64 %own, %own, 32; add.u32 %a, %a, -4; setp.ne.u32 %p, %a, 0; @%p bra L;";
  EXPECT_EQ(mustWrite(analyse(body, 12)), outInts(0, 24));
  EXPECT_EQ(analyse(body, 13).accesses.at(0).knowledge, Knowledge::unknownOffset);
}

TEST(Unusual, ADivisionByZeroGivesAnyValue) {
  const std::string body = "rem.u32 %x, %i, %a; mad.wide.u32 %own, %x, 4, %out;" + storeOwn;
  EXPECT_EQ(mustWrite(analyse(body, 3)), outInts(0, 3));
  EXPECT_EQ(mayWrite(analyse(body, 0)), outInts(0, 1ULL << 32));
  EXPECT_TRUE(mustWrite(analyse(body, 0)).empty());
}

TEST(Unusual, ALoadedOffsetKeepsTheBaseUnlessAPointerIsSubtracted) {
  const std::string load = "ld.global.u64 %w, [%in];", store = "add.u64 %own, %own, %w;" + storeOwn;
  const Access offset = analyse(load + store).accesses.at(1);
  EXPECT_EQ(offset.knowledge, Knowledge::unknownOffset);
  EXPECT_THAT(offset.bases, ElementsAre(outArray));
  EXPECT_EQ(analyse(load + "sub.u64 %w, %w, %out;" + store).accesses.at(1).knowledge, Knowledge::unknownBase);
}

TEST(Unusual, TheLowBitsOfASharedAddressAreJustANumber) {
  const std::string body = ".shared .b8 s[8]; cvta.shared.u64 %own, s; ld.global.u64 %w, [%in];";
  EXPECT_EQ(analyse(body + "add.u64 %own, %own, %w; st.u32 [%own], 1;").accesses.size(), 1);
  EXPECT_EQ(
      analyse(body + "and.b64 %own, %own, 12; add.u64 %own, %own, %w; st.u32 [%own], 1;").accesses.size(), 2);
}

TEST(Unusual, AnAsynchronousCopyReadsItsSource) {
  EXPECT_EQ(mayRead(analyse("cp.async.ca.shared.global [%x], [%own], 4; cp.async.wait_all;")), outInts(0, 8));
}

TEST(Unusual, HugeKernelsAreAnsweredWithinTheBudget) {
  const std::string mix = "xor.b32 %i, %i, %a; mad.lo.u32 %i, %i, %i, %a;";
  const Footprint deep = analyse(repeated(mix, 20'000) + "mad.wide.u32 %own, %i, 4, %out;" + storeOwn, 3);
  EXPECT_EQ(mayWrite(deep), outInts(0, 1ULL << 32));

  const std::string exitOnData = "ld.shared.u32 %x, [%y]; setp.eq.u32 %p, %x, 0; @%p ret;";
  EXPECT_EQ(analyse(repeated(exitOnData, 5000) + storeOwn).accesses.at(0).knowledge, Knowledge::unknownBase);
}

TEST(Unusual, AMatrixStoreWritesItsLines) {
  const std::string store =
      "wmma.store.d.sync.aligned.col.m32n8k16.global.f32 [%out], {%x,%x,%x,%x,%x,%x,%x,%x}";
  Runs columns;
  for (std::uint64_t column = 0; column < 8; ++column)
    columns.push_back(outInts(100 * column, 100 * column + 32)[0]);
  EXPECT_EQ(mayWrite(analyse(store + ", %a;", 100)), columns);
  EXPECT_EQ(mayWrite(analyse(store + ";")), outInts(0, 256));
  const std::string load =
      "wmma.load.b.sync.aligned.row.m32n8k16.global.f16 {%x,%x,%x,%x,%x,%x,%x,%y}, [%out], 8;";
  EXPECT_EQ(mayRead(analyse(load)), outInts(0, 16 * 8 / 2));
  EXPECT_EQ(analyse("wmma.load.a.sync.aligned.row.m8n8k32.global.s4 {%x}, [%out];").accesses.at(0).knowledge,
            Knowledge::unknownBase);
}

TEST(Unusual, ALaneIsTheThreadsPlaceInItsWarp) {
  const ptx::Module module = moduleOf(R"(
    mov.u32 %y, %tid.y; setp.ne.u32 %p, %y, 2; @%p ret;
    mov.u32 %x, %laneid; mad.wide.u32 %w, %x, 4, %out; st.global.u32 [%w], 1;)");
  EXPECT_EQ(mustWrite(footprintOf(module, {"kernel", {1}, {20, 3}}, {})), outInts(8, 28));
}

TEST(Traits, ATextureArgumentIsOnlySampled) {
  const std::string fetch = "tex.1d.v4.u32.s32 {%x, %y, _, _}, [%in, {%i}];";
  EXPECT_THAT(traitsOf(fetch + fetch + storeOwn).textureArguments, ElementsAre(8));
  for (const char* spoiler :
       {"st.global.u64 [%own], %in;", "ld.param.u64 %w, [in];", "ld.param.u32 %x, [in+4];", "mov.u64 %w, in;",
        "add.u64 %in, %in, 1;", "@%p ld.param.u64 %in, [out];",
        "ld.global.u64 %w, [%own]; txq.width.b32 %x, [%w];", "sust.b.1d.b32.trap [%in, {%i}], {%x};"}) {
    EXPECT_THAT(traitsOf(spoiler + fetch).textureArguments, ElementsAre()) << spoiler;
  }
  const std::string callee = ".func sample() { .reg .b64 %h; .reg .b32 %n; txq.width.b32 %n, [%h]; ret; }";
  EXPECT_THAT(traitsOf("call sample;" + fetch, callee).textureArguments, ElementsAre());
}

TEST(Traits, SayWhyAGridMustStayWhole) {
  for (const std::string name : {"%smid", "%nsmid", "%envreg1", "%clusterid.x"}) {
    EXPECT_THAT(traitsOf("mov.u32 %x, " + name + ";").unsplittable, HasSubstr(name));
  }
  EXPECT_THAT(traitsOf("barrier.cluster.arrive;").unsplittable, HasSubstr("cluster"));
  const std::string callee = ".func where() { .reg .b32 %n; mov.u32 %n, %ctaid.x; ret; }";
  EXPECT_THAT(traitsOf("call where;", callee).unsplittable, HasSubstr("%ctaid.x"));
  EXPECT_EQ(traitsOf("mov.u32 %x, %ctaid.x;", callee).unsplittable, "");
}

TEST(Traits, OnlyWhatReachesBeyondAThreadBlockCommunicates) {
  EXPECT_TRUE(traitsOf("membar.gl;").communicates);
  EXPECT_TRUE(traitsOf("ld.acquire.gpu.u32 %x, [%own];").communicates);
  EXPECT_FALSE(
      traitsOf("membar.cta; atom.shared.add.u32 %x, [%y], 1; ld.volatile.shared.u32 %x, [%y];").communicates);
}

TEST(Traits, ATextureFetchIsNoAccess) {
  const std::string fetch = "tex.1d.v4.u32.s32 {%x, %y, _, _}, [%in, {%i}];";
  EXPECT_TRUE(traitsOf(fetch).usesTextures);
  EXPECT_TRUE(analyse(fetch).accesses.empty());
}

}  // namespace
}  // namespace adsm::analysis
