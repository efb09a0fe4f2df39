// What the rewriter writes, judged by ptxas.
#include "libadsm/partition/rewrite.hpp"

#include <gmock/gmock.h>

#include <algorithm>

#include "libadsm/ptx/image.hpp"
#include "tests/ptx/support.hpp"

namespace adsm::partition {
namespace {

using test::assemble;
using test::sample;
using testing::ElementsAre;
using testing::HasSubstr;

// A multiprocessor has four files of 16384 registers, and gives them to a warp in units of 256.
unsigned largestBlock(unsigned registers) {
  const unsigned perWarp = (registers * 32 + 255) / 256 * 256;
  return std::min(1024U, 16384 / perWarp * 4 * 32);
}

std::vector<RangeCheck> everyCheck(const ptx::Module& module, std::uint32_t kernel) {
  std::vector<RangeCheck> checks;
  const std::vector<ptx::Instruction>& body = module.functions[kernel].body;
  for (std::uint32_t position = 0; position < body.size(); ++position) {
    if (isCheckable(body[position])) checks.push_back({{kernel, position}, {0, 1}});
  }
  return checks;
}

RewrittenKernel rewriteSample(const ptx::Module& module, std::string_view kernel) {
  return rewrite(module, module.findFunction(kernel).value(), {});
}

RewrittenKernel rewriteText(const std::string& text) {
  return rewriteSample(ptx::parse(test::withHeader(text)), "k");
}

std::size_t occurrences(std::string_view text, std::string_view piece) {
  std::size_t count = 0;
  for (std::size_t at = text.find(piece); at != std::string_view::npos; at = text.find(piece, at + 1))
    ++count;
  return count;
}

void expectNoLoss(const ptx::Module& module) {
  // Printed, so that PTX from -G is optimised on both sides.
  const test::Assembly original = assemble(ptx::print(module));
  ASSERT_FALSE(original.kernels.empty());
  for (const auto& [name, before] : original.kernels) {
    const std::uint32_t kernel = module.findFunction(name).value();
    const test::Assembly rewritten = assemble(rewrite(module, kernel, {}).ptx);
    ASSERT_EQ(rewritten.kernels.size(), 1) << name;
    const test::Assembly::Resources after = rewritten.kernels.at(name);
    // A kernel with launch bounds has a largest block of its own, to which ptxas fits it.
    const std::vector<ptx::Directive>& directives = module.functions[kernel].directives;
    if (std::ranges::count(directives, "maxntid", &ptx::Directive::name) == 0) {
      EXPECT_GE(largestBlock(after.registers), largestBlock(before.registers)) << name;
    }
    EXPECT_LE(after.spilledBytes, before.spilledBytes) << name;
  }
}

class EverySample : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Rewrite, EverySample, testing::ValuesIn(test::ptxSamples()));

TEST_P(EverySample, KeepsItsLargestBlockAndGainsNoSpills) {
  expectNoLoss(ptx::parse(sample(GetParam())));
}

TEST(Rewrite, LinkedFilesKeepTheirLargestBlockAndGainNoSpills) {
  expectNoLoss(ptx::link({ptx::parse(sample("caller.ptx")), ptx::parse(sample("callee.ptx"))}));
}

TEST(Rewrite, ChecksOfEveryAccessAssemble) {
  for (const char* name : {"kernels.ptx", "modern.ptx", "syntax.ptx", "opencl.ptx"}) {
    const ptx::Module module = ptx::parse(sample(name));
    for (std::uint32_t kernel = 0; kernel < module.functions.size(); ++kernel) {
      if (!module.functions[kernel].isKernel) continue;
      const std::vector<RangeCheck> checks = everyCheck(module, kernel);
      const std::string text = rewrite(module, kernel, checks).ptx;
      EXPECT_EQ(occurrences(text, "bra adsm$label"), checks.size());
      EXPECT_NO_THROW(assemble(text)) << module.functions[kernel].name;
    }
  }
}

TEST(Rewrite, AMatrixIsCheckedUpToTheEndOfItsLastLine) {
  const ptx::Module module = ptx::parse(sample("modern.ptx"));
  const std::uint32_t kernel = module.findFunction("multiplyTiles").value();
  const ptx::Module rewritten = ptx::parse(rewrite(module, kernel, everyCheck(module, kernel)).ptx);
  std::vector<std::pair<std::int64_t, std::int64_t>> sizes;  // each is stride * first + second
  for (const ptx::Instruction& instruction : rewritten.functions.at(0).body) {
    if (instruction.spelling() == "mad.lo.s64")
      sizes.emplace_back(instruction.operands[2].value, instruction.operands[3].value);
  }
  // 32 rows of 16 halves, 8 columns of 16 halves, and 32 rows of 8 floats.
  EXPECT_THAT(sizes,
              ElementsAre(std::pair(31 * 2, 16 * 2), std::pair(7 * 2, 16 * 2), std::pair(31 * 4, 8 * 4)));
}

TEST(Rewrite, TestsEachPointerOnceHoweverOftenItIsUsed) {
  const auto arenaTests = [](const RewrittenKernel& kernel) {
    return occurrences(kernel.ptx, "[adsm_environment]");
  };
  const ptx::Module module = ptx::parse(sample("kernels.ptx"));
  EXPECT_EQ(arenaTests(rewriteSample(module, "saxpy")), 2);
  EXPECT_EQ(arenaTests(rewriteSample(module, "matrixProduct")), 3);
  EXPECT_EQ(arenaTests(rewriteSample(module, "stencil")), 2);
  EXPECT_EQ(arenaTests(rewriteSample(module, "gather")), 3);
  EXPECT_EQ(arenaTests(rewriteSample(ptx::parse(sample("opencl.ptx")), "smooth")), 2);
  EXPECT_EQ(arenaTests(rewriteText(R"(.entry k(.param .u64 unmarked) { .reg .b64 a, b; .reg .b32 x;
    ld.param.u64 a, [unmarked]; ld.u32 x, [a]; mad.wide.u32 b, x, 4, a; st.u32 [b], x;
    add.s64 b, b, 64; st.u32 [b], x; })")),
            1);
}

TEST(Rewrite, TranslatesOnlyTheGlobalAddressesOfAnUnknownInstruction) {
  const std::string text =
      rewriteText(".entry k() { .reg .b64 a, b; move.shared.global [a], [b+8]; poke [a]; peek.local [b]; }")
          .ptx;
  EXPECT_THAT(text, testing::ContainsRegex(R"(move.shared.global \[a\], \[%adsm\$[0-9]+\+8\])"));
  EXPECT_THAT(text, HasSubstr("poke [%adsm$"));
  EXPECT_THAT(text, HasSubstr("peek.local [b]"));
}

TEST(Rewrite, KeepsOnlyWhatTheKernelNeeds) {
  const ptx::Module module = ptx::parse(sample("kernels.ptx"));
  const ptx::Module saxpy = ptx::parse(rewriteSample(module, "saxpy").ptx);
  EXPECT_EQ(saxpy.functions.size(), 1);
  EXPECT_EQ(saxpy.variables.size(), 1);
  EXPECT_THAT(rewriteSample(module, "printNumber").ptx, Not(HasSubstr("adsm$vprintf")));
}

TEST(Rewrite, KeepsAHintAtTheHeadOfItsLoop) {
  EXPECT_THAT(
      rewriteText(".entry k() { .reg .b64 a; loop: .pragma \"nounroll\"; st.u8 [a], 1; bra loop; }").ptx,
      HasSubstr("loop:\n\t.pragma \"nounroll\";\n\tld.const"));
}

TEST(Rewrite, OnlyTheCompilersOwnDataStaysOutOfTheArena) {
  const ptx::Module module = ptx::parse(test::withHeader(R"(
    .global .u8 plain = 1; .const .u8 constant; .shared .u8 shared; .global .u8 $str[2] = {65};
    .global .u8 $str$1[2] = {66}; .global .u64 pointer = generic($str$1); .global .u32 __cudart_table[1] = {1};)"));
  std::vector<std::string> inArena;
  for (std::uint32_t index = 0; index < module.variables.size(); ++index) {
    if (livesInArena(module, index)) inArena.push_back(module.variables[index].name);
  }
  EXPECT_THAT(inArena, ElementsAre("plain", "constant", "$str$1", "pointer"));
}

TEST(Rewrite, FitsBesideTheLargestConstantsAndParameters) {
  EXPECT_NO_THROW(assemble(
      rewriteText(".const .b8 c[65536]; .entry k() { .reg .b64 a; ld.const.u64 a, [c]; st.u8 [a], 1; }")
          .ptx));
  EXPECT_NO_THROW(assemble(rewriteText(".entry k(.param .b8 large[4352]) { ret; }").ptx));
}

TEST(Rewrite, RefusalsNameTheCause) {
  const auto refusal = [](const char* text) { return test::refusalOf([&] { rewriteText(text); }); };
  EXPECT_THAT(refusal(".entry k(.param .b8 large[32760]) { ret; }"),
              HasSubstr("pass the largest by pointer"));
  EXPECT_THAT(refusal(".extern .global .u8 x; .entry k() { st.global.u8 [x], 1; }"),
              HasSubstr("'x' is used but not defined"));
  EXPECT_THAT(refusal(".global .u8 x; .entry k() { .reg .b32 a; mov.u32 a, x; }"),
              HasSubstr("line 4: 'mov.u32' in k"));
  EXPECT_THAT(refusal(".func adsm_environment() {} .entry k() { call adsm_environment; }"),
              HasSubstr("reserved"));
  EXPECT_THAT(refusal(".entry k() { .reg .b64 a; cp.async.bulk.prefetch.tensor.1d.L2.global [a, {0}]; }"),
              HasSubstr("tensor map"));
  EXPECT_THAT(refusal(".func k() {}"), HasSubstr("not a kernel"));
}

}  // namespace
}  // namespace adsm::partition
