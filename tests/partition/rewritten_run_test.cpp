// What rewritten kernels do when they run.
#include <gmock/gmock.h>

#include <array>
#include <numeric>

#include "libadsm/ptx/image.hpp"
#include "tests/partition/windowed_device.hpp"
#include "tests/ptx/support.hpp"

namespace adsm::partition {
namespace {

using test::WindowedDevice;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<int> countingFrom(int first, std::size_t count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// A kernel `k` with three 64-bit parameters, which it has in the registers a, b and c.
WindowedDevice deviceWith(const std::string& body, const std::string& variables = "") {
  return WindowedDevice(ptx::parse(test::withHeader(variables + R"(
    .entry k(.param .u64 first, .param .u64 second, .param .u64 third) {
      .reg .b64 a, b, c, d, e, f, g; .reg .b32 x, y; .reg .pred p;
      ld.param.u64 a, [first]; ld.param.u64 b, [second]; ld.param.u64 c, [third];)" +
                                                    body + "}")));
}

class Compiled : public testing::TestWithParam<const char*> {
 protected:
  WindowedDevice device{ptx::parse(test::sample(GetParam()))};
};
INSTANTIATE_TEST_SUITE_P(Rewritten, Compiled,
                         testing::Values("kernels.ptx", "kernels_debug.ptx", "kernels_sm100.ptx"));

TEST_P(Compiled, BoxesOfAGridStrideLoopMakeUpTheWhole) {
  const auto x = device.allocate(std::vector<float>(100, 3)), y = device.allocate(std::vector<float>(100, 1));
  ASSERT_EQ(device.run({"saxpy", {1}, {8}, SubGrid{{0, 0, 0}, {3}}}, 100, 2.F, x.address, y.address), "");
  for (int i = 0; i < 100; ++i) EXPECT_EQ(y.elements[i], i % 24 < 8 ? 7 : 1) << i;
  ASSERT_EQ(device.run({"saxpy", {2}, {8}, SubGrid{{1, 0, 0}, {3}}}, 100, 2.F, x.address, y.address), "");
  EXPECT_THAT(y.values(), testing::Each(7));
}

TEST_P(Compiled, ABoxSeesTheOriginalGridOnEveryAxis) {
  const ptx::Dim3 grid{3, 4, 5}, untouched{9, 9, 9};
  const auto blocks = device.allocate(std::vector(60, untouched)),
             grids = device.allocate(std::vector(60, untouched));
  ASSERT_EQ(
      device.run({"recordPlace", {2, 2, 2}, {1}, SubGrid{{1, 2, 3}, grid}}, blocks.address, grids.address),
      "");
  for (std::uint32_t i = 0; i < 60; ++i) {
    const ptx::Dim3 block{i % 3, i / 3 % 4, i / 12};
    const bool inBox = block.x >= 1 && block.y >= 2 && block.z >= 3;
    EXPECT_EQ(blocks.elements[i], inBox ? block : untouched) << i;
    EXPECT_EQ(grids.elements[i], inBox ? grid : untouched) << i;
  }
}

TEST_P(Compiled, PointersInAStructWorkInsideAndOutsideTheArena) {
  const auto in = device.allocate(countingFrom(5, 11));
  std::vector<int> outside(11);
  const struct {
    std::uint64_t in;
    int count;
    int* out;
  } views{in.address, 11, outside.data()};
  ASSERT_EQ(device.run({"copyViews"}, views), "");
  EXPECT_EQ(outside, countingFrom(5, 11));
}

TEST_P(Compiled, StoredPointersAreHostAddressesThatCalleesCanFollow) {
  const auto nodes = device.allocate(std::vector<std::array<std::uint64_t, 2>>(10));
  const auto sum = device.allocate<long>({0});
  ASSERT_EQ(device.run({"linkNodes", {2}, {5}}, nodes.address, 10), "");
  EXPECT_EQ(nodes.elements[3][0], nodes.at(4));
  ASSERT_EQ(device.run({"sumList"}, nodes.address, sum.address), "");
  EXPECT_EQ(sum.elements[0], 45);
}

TEST_P(Compiled, NoTranslatedAddressCanBeObserved) {
  const auto inside = device.allocate<int>({0});
  const auto facts = device.allocate(std::vector<long>(4));
  int outside = 8;
  const auto address = reinterpret_cast<std::uint64_t>(&outside);
  ASSERT_EQ(device.run({"observePointers"}, inside.address, address, facts.address), "");
  EXPECT_EQ(inside.elements[0], 8);
  EXPECT_THAT(facts.values(), ElementsAre(static_cast<long>(address - inside.address) / 4,
                                          inside.address < address, inside.at(1), 1));
}

TEST_P(Compiled, AGenericAccessReachesEverySpace) {
  const auto inside = device.allocate<int>({1, 0});
  int outside = 2;
  ASSERT_EQ(device.run({"incrementInEverySpace"}, inside.address, &outside, 1), "");
  EXPECT_THAT(inside.values(), ElementsAre(2, 302));
  EXPECT_EQ(outside, 3);
}

TEST_P(Compiled, VariablesHaveTheirOneCopyInTheArena) {
  const auto out = device.allocate(std::vector<long>(6));
  const auto table = device.variable<int>("table");
  device.variable<int>("weights").elements[1] = 100;
  ASSERT_EQ(device.run({"useVariables"}, out.address, 1), "");
  EXPECT_THAT(out.values(), ElementsAre(2000, 30, 40, 20, 'e', table.at(3)));
  EXPECT_THAT(table.values(), ElementsAre(10, 20, 30, 41));
  EXPECT_THAT(device.variable<int>("counter").values(), ElementsAre(7));
}

TEST_P(Compiled, APointerToAConstantIsItsHostAddress) {
  const auto out = device.allocate<std::uint64_t>({0});
  ASSERT_EQ(device.run({"publishConstant"}, out.address), "");
  EXPECT_EQ(out.elements[0], device.variable<int>("weights").at(1));
}

TEST_P(Compiled, OneKernelCallsTheFunctionsThatAnotherStored) {
  const auto shapes = device.allocate(std::vector<std::uint64_t>(4)),
             operation = device.allocate<std::uint64_t>({0});
  const auto out = device.allocate<int>({0, 0});
  ASSERT_EQ(device.run({"makeShapes"}, shapes.address, operation.address), "");
  ASSERT_EQ(device.run({"measureShapes", {1}, {2}}, shapes.address, operation.address, out.address), "");
  EXPECT_THAT(out.values(), ElementsAre(-36 + 2000, -7 - 1000));

  operation.elements[0] = 0;
  EXPECT_NE(device.run({"measureShapes", {1}, {2}}, shapes.address, operation.address, out.address), "");
}

TEST_P(Compiled, PrintfReadsFormatsAndStringsInTheArena) {
  const auto allocateText = [&](std::string_view text) {
    return device.allocate(std::vector(text.data(), text.data() + text.size() + 1));
  };
  const auto format = allocateText("%03d <%4s>\n"), text = allocateText("word");
  testing::internal::CaptureStdout();
  const std::string failure = device.run({"printStrings"}, format.address, text.address);
  const std::string output = testing::internal::GetCapturedStdout();
  EXPECT_EQ(failure, "");
  std::ostringstream expected;
  expected << "a   2.5 word 1099511627776 3 % literal 0x" << std::hex << text.address << "\n007 < ord>\n";
  EXPECT_EQ(output, expected.str());
}

TEST_P(Compiled, ARangeCheckPassesAllOfItsBoundsAndNothingElse) {
  const auto in = device.allocate(countingFrom(0, 16)), index = device.allocate<int>({0}),
             out = device.allocate(std::vector<int>(4));
  const auto gather = [&](int element, Bounds bounds) {
    index.elements[0] = element;
    return device.run({.kernel = "gather", .bounds = {out.bounds(), bounds, index.bounds()}}, in.address,
                      index.address, out.address);
  };
  EXPECT_EQ(gather(0, in.bounds()), "");
  EXPECT_EQ(gather(3, in.bounds()), "");
  EXPECT_EQ(out.values(), countingFrom(12, 4));
  EXPECT_EQ(device.missReport().tag, 0);

  EXPECT_NE(gather(-1, in.bounds()), "");
  EXPECT_EQ(device.missReport().tag, WindowedDevice::tag);
  EXPECT_EQ(device.missReport().address, in.at(-4));
  EXPECT_EQ(out.values(), countingFrom(12, 4));

  EXPECT_NE(gather(3, {in.address, in.at(16) - 1}), "");
  EXPECT_THAT(device.missReport().address, testing::AllOf(testing::Ge(in.at(12)), testing::Lt(in.at(16))));
}

TEST(Rewritten, ARangeCheckHeedsGuardsAndLetsOtherMemoryPass) {
  WindowedDevice device = deviceWith("setp.eq.u64 p, c, 0; @!p st.global.u32 [a+4], 1; st.u32 [b], 2;");
  const auto inside = device.allocate<int>({0, 0});
  int outside = 0;
  const WindowedDevice::Launch launch{.kernel = "k", .bounds = {{inside.address, inside.at(1)}}};
  EXPECT_EQ(device.run(launch, inside.address, &outside, 0UL), "");
  EXPECT_EQ(outside, 2);
  EXPECT_NE(device.run(launch, inside.address, &outside, 1UL), "");
  EXPECT_EQ(device.missReport().address, inside.at(1));
}

// Each body stores 1 at `b` by way of a pointer to other memory, which must not decide where the store goes.
TEST(Rewritten, ADistanceBetweenPointersIsNotTakenForAnOffset) {
  for (const char* route : {
           "cvta.to.global.u64 d, a; cvta.to.global.u64 e, b; sub.s64 e, e, d; add.s64 f, d, e;",
           "cvta.to.global.u64 d, a; sub.s64 e, b, a; add.s64 f, d, e;",
           "cvta.to.global.u64 d, a; sub.s64 e, d, c; add.s64 f, b, e;",
           "cvta.to.global.u64 d, a; neg.s64 e, c; add.s64 e, e, b; add.s64 f, d, e;",
           "cvta.to.global.u64 d, a; sub.s64 e, b, a; add.s64 g, e, 0; add.s64 f, d, g;",
           "sub.s64 e, b, a; add.s64 f, a, e;",
           "sub.s64 d, a, c; shr.u64 e, b, 2; shl.b64 e, e, 2; add.s64 f, d, e;",
           R"(sub.s64 d, a, c; mov.b64 {x, y}, b; cvt.u64.u32 e, y; shl.b64 e, e, 32; cvt.u64.u32 f, x;
              or.b64 e, e, f; add.s64 f, d, e;)",
           "cvta.to.global.u64 f, a; setp.ne.u64 p, a, 0; @p mov.u64 f, b;",
           "cvta.to.global.u64 f, b; setp.eq.u64 p, a, 0; @p cvta.to.global.u64 f, a;",
           "cvta.to.global.u64 d, a; cvta.to.global.u64 e, b; setp.eq.u64 p, a, 0; selp.b64 f, d, e, p;",
       }) {
    WindowedDevice device = deviceWith(std::string(route) + "st.global.u32 [f], 1;");
    const auto inside = device.allocate<int>({0});
    int outside = 0;
    EXPECT_EQ(device.run({"k"}, inside.address, &outside, inside.address), "") << route;
    EXPECT_EQ(std::pair(inside.elements[0], outside), std::pair(0, 1)) << route;
    EXPECT_EQ(device.run({"k"}, &outside, inside.address, &outside), "") << route;
    EXPECT_EQ(inside.elements[0], 1) << route;
  }
}

TEST(Rewritten, ConstantAddressesConvertBothWays) {
  WindowedDevice device = deviceWith(R"(
    mov.u64 d, left; mov.u64 e, right; setp.eq.u64 p, c, 0; selp.b64 d, d, e, p; add.s64 d, d, 4;
    cvta.const.u64 d, d; st.global.u64 [a], d;
    mov.u64 e, left; add.s64 e, e, 8; cvta.const.u64 e, e; st.global.u64 [a+8], e;
    cvta.to.const.u64 f, d; ld.const.u32 x, [f]; st.global.u32 [b], x;
    isspacep.const p, d; selp.u32 x, 1, 0, p; st.global.u32 [b+4], x;)",
                                     ".const .u32 left[2] = {1, 2}, right[2] = {3, 4};");
  const auto pointers = device.allocate<std::uint64_t>({0, 0});
  const auto out = device.allocate<int>({0, 0});
  ASSERT_EQ(device.run({"k"}, pointers.address, out.address, 1UL), "");
  EXPECT_THAT(pointers.values(),
              ElementsAre(device.variable<int>("right").at(1), device.variable<int>("left").at(2)));
  EXPECT_THAT(out.values(), ElementsAre(4, 1));
}

TEST(Rewritten, RunsWhenConstantsFillTheirBank) {
  WindowedDevice device =
      deviceWith("ld.const.u32 x, [full+65532]; st.global.u32 [a], x; st.global.u32 [other+4], x;",
                 ".const .align 4 .b8 full[65536]; .global .u32 other[2];");
  const auto out = device.allocate<int>({0});
  device.variable<int>("full").elements.back() = 6;
  ASSERT_EQ(device.run({"k"}, out.address, 0UL, 0UL), "");
  EXPECT_EQ(out.elements[0], 6);
  EXPECT_THAT(device.variable<int>("other").values(), ElementsAre(0, 6));
}

TEST(Rewritten, AnAssertionMayHaveItsTextInTheArena) {
  WindowedDevice device = deviceWith(R"(
    .param .b64 text, one; .param .b32 line; st.param.b64 [text], a; st.param.b64 [one], 1; st.param.b32 [line], 3;
    call __assertfail, (text, text, line, text, one);)",
                                     ".extern .func __assertfail(.param .b64 m, .param .b64 f, .param .b32 "
                                     "l, .param .b64 g, .param .b64 s);");
  const auto text = device.allocate<char>({'q', 'z', 'q', '\0'});
  testing::internal::CaptureStderr();
  const std::string failure = device.run({"k"}, text.address, 0UL, 0UL);
  EXPECT_THAT(failure + testing::internal::GetCapturedStderr(), HasSubstr("qzq"));
}

TEST(Rewritten, SeparatelyCompiledFilesKeepTheirOwnStatics) {
  WindowedDevice device(
      ptx::link({ptx::parse(test::sample("caller.ptx")), ptx::parse(test::sample("callee.ptx"))}));
  const auto out = device.allocate<int>({3});
  ASSERT_EQ(device.run({"callAcrossFiles"}, out.address), "");
  EXPECT_EQ(out.elements[0], 3 * 2 * 2 * 10 + 500 + 10 + 1);
}

TEST(Rewritten, AnAsynchronousCopyIsCheckedForTheBytesThatItReads) {
  WindowedDevice device(ptx::parse(test::sample("modern.ptx")));
  const auto in = device.allocate(countingFrom(0, 256)), out = device.allocate(std::vector<int>(128));
  const auto copy = [&](Bounds firstHalf, unsigned bytes) {
    const std::vector<Bounds> bounds{firstHalf, {in.at(128), in.at(256)}, out.bounds()};
    return device.run({"copyAsynchronously", {1}, {32}, {}, bounds}, in.address, out.address, bytes);
  };
  EXPECT_EQ(copy({in.address, in.at(125)}, 4), "");
  EXPECT_EQ(out.elements[0], 252);
  EXPECT_EQ(copy({}, 0), "");
  EXPECT_NE(copy({in.address, in.at(125)}, 8), "");
  EXPECT_EQ(device.missReport().address, in.at(124));
}

}  // namespace
}  // namespace adsm::partition
