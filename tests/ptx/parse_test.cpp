#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>

#include "libadsm/ptx/image.hpp"
#include "libadsm/ptx/lazy_module.hpp"
#include "tests/ptx/support.hpp"

namespace adsm::ptx {
namespace {

using test::sample;
using test::withHeader;
using testing::ElementsAre;
using testing::HasSubstr;
using Kind = Operand::Kind;

const Function& functionNamed(const Module& module, std::string_view name) {
  return module.functions.at(module.findFunction(name).value());
}

const Variable& variableNamed(const Module& module, std::string_view name) {
  return module.variables.at(module.findVariable(name).value());
}

template <typename Element>
std::vector<Element> valuesOf(const Variable& variable) {
  std::vector<Element> values(variable.size / sizeof(Element));
  std::memcpy(values.data(), variable.initialValue.data(), variable.initialValue.size());
  return values;
}

std::string inKernel(const std::string& body) {
  return withHeader(".entry k() {\n" + body + "\n}");
}

std::string repeated(std::string_view piece, std::size_t count) {
  std::string text;
  while (count-- > 0) text += piece;
  return text;
}

class EverySample : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Print, EverySample, testing::ValuesIn(test::ptxSamples()));

TEST_P(EverySample, IsAFixedPointThatAssemblesToTheSameMachineCode) {
  const std::string original = sample(GetParam());
  const std::string printed = print(parse(original));
  EXPECT_TRUE(print(parse(printed)) == printed);

  const test::Assembly assembly = test::assemble(printed);
  ASSERT_FALSE(assembly.kernels.empty());
  // Without the `debug` option, which printing drops, ptxas optimises.
  if (GetParam().find("debug") != std::string::npos) return;
  for (const auto& [name, code] : test::assemble(original).code)
    EXPECT_TRUE(assembly.code.at(name) == code) << name;
}

void expectTheSameWhenReadLazily(const std::vector<std::string>& texts) {
  std::vector<Module> files(texts.size());
  std::ranges::transform(texts, files.begin(), parse);
  const Module whole = link(files);
  LazyModule lazy(texts);
  EXPECT_EQ(addressTakenFunctions(lazy.module()), addressTakenFunctions(whole));
  for (auto function = whole.functions.rbegin(); function != whole.functions.rend(); ++function) {
    if (!function->isKernel) continue;
    lazy.readKernel(function->name);
    EXPECT_EQ(functionNamed(lazy.module(), function->name).body.back().line, function->body.back().line);
  }
  EXPECT_TRUE(print(lazy.module()) == print(whole));
}

TEST_P(EverySample, IsTheSameWhenReadKernelByKernel) {
  expectTheSameWhenReadLazily({sample(GetParam())});
}

TEST(LazyModule, LinksItsFiles) {
  expectTheSameWhenReadLazily({sample("callee.ptx"), sample("caller.ptx")});
  const std::string twin = withHeader(".weak .entry k() { ret; }");
  expectTheSameWhenReadLazily({twin, withHeader(".visible .entry k() { trap; }"), twin});
}

TEST(LazyModule, AKernelSeesAliasesButNoLaterNames) {
  LazyModule lazy({withHeader(R"(.func f() { ret; } .func g();
    .entry k() { call g; bra later; later: ret; }
    .alias g, f; .global .u32 later;)")});
  lazy.readKernel("k");
  const std::vector<Instruction>& body = functionNamed(lazy.module(), "k").body;
  EXPECT_EQ(body.at(0).callee().index, 0);
  EXPECT_EQ(body.at(1).operands.at(0).kind, Kind::label);
}

TEST(LazyModule, RefusesABadKernelEachTimeThatItIsNeeded) {
  EXPECT_THROW(LazyModule({inKernel("ret;") + ".entry k() { ret; }"}), FormatError);
  LazyModule lazy({inKernel("add.u32 a, 1 1;") + ".entry good() { ret; }"});
  EXPECT_THROW(lazy.readKernel("k"), FormatError);
  lazy.readKernel("good");
  EXPECT_TRUE(functionNamed(lazy.module(), "good").defined);
  EXPECT_THROW(lazy.readKernel("k"), FormatError);
}

TEST(LazyModule, SkipsOnlyTheKernelsThatCannotMatterToOthers) {
  const LazyModule lazy({withHeader(R"(.func f() {}
    .entry skipped(.param .u32 n) { { ld.global.u32 undeclared, [0]; } /* } */ }
    .entry takesAddress() { .reg .b64 a; mov.u64 a, f; }
    .entry declares() { .global .u32 counter; })")});
  const Module& module = lazy.module();
  EXPECT_FALSE(functionNamed(module, "skipped").defined);
  EXPECT_EQ(parameterLayout(functionNamed(module, "skipped")).size, 4);
  EXPECT_THAT(addressTakenFunctions(module), ElementsAre(0));
  EXPECT_EQ(module.variables.size(), 1);
}

TEST(Parse, IgnoresLineEndsAByteOrderMarkAndPadding) {
  const std::string original = sample("kernels_debug.ptx");
  std::string saved = "\xEF\xBB\xBF";
  for (const char character : original) saved += character == '\n' ? "\r\n" : std::string(1, character);
  saved.append(3, '\0');
  EXPECT_TRUE(print(parse(saved)) == print(parse(original)));
}

TEST(Parse, DecodesAnInstruction) {
  const Module module =
      parse(inKernel(".reg .pred p; .reg .f32 %f<2>; .reg .b64 a;\n"
                     "@!p ld.global.L2::128B.v2.f32 {%f1, _}, [a+-8];"));
  const Function& kernel = module.functions.at(0);
  const Instruction& load = kernel.body.at(0);
  EXPECT_EQ(load.opcode, Opcode::ld);
  EXPECT_THAT(load.modifiers, ElementsAre("global", "L2::128B", "v2", "f32"));
  EXPECT_EQ(load.space, Space::global);
  EXPECT_EQ(load.type(), Type::f32);
  EXPECT_EQ(load.vectorWidth, 2);
  EXPECT_EQ(load.line, 6);
  EXPECT_TRUE(load.guard->negated);
  EXPECT_EQ(kernel.registers.at(load.operands.at(0).elements.at(0).index).name, "%f1");
  EXPECT_EQ(load.operands.at(0).elements.at(1).kind, Kind::sink);
  EXPECT_EQ(load.operands.at(1).value, -8);
  EXPECT_EQ(kernel.registers.size(), 3);
}

TEST(Parse, KeepsAnUnknownInstruction) {
  const Module module = parse(inKernel(".reg .b64 a; frobnicate.twice.b64 a, [a+4], {a, 1};"));
  EXPECT_EQ(module.functions.at(0).body.at(0).opcode, Opcode::unknown);
  EXPECT_THAT(print(module), HasSubstr("frobnicate.twice.b64 a, [a+4], {a, 1};"));
}

TEST(Parse, AVectorRegisterIsItsElements) {
  const std::string text = print(parse(inKernel(".reg .v4 .u32 v; mov.u32 v.z, v.x;")));
  EXPECT_THAT(text, HasSubstr("mov.u32 v$2, v;"));
  EXPECT_EQ(print(parse(text)), text);
}

TEST(Parse, CodeInlinedFromAnotherFileIsPlacedAtItsCall) {
  const Module module = parse(inKernel(R"(.loc 1 9 1, function_name $own, inlined_at 1 5 1
    .loc 2 30 1, function_name $outer, inlined_at 1 9 1
    .loc 2 17 3, function_name $inner, inlined_at 2 30 1
    ret;)"));
  EXPECT_EQ(module.functions.at(0).body.at(0).source.file, 1);
  EXPECT_EQ(module.functions.at(0).body.at(0).source.line, 9);
}

TEST(Parse, KeepsSourceLines) {
  const Module module = parse(inKernel(".loc 2 17 3, function_name $L__info0+4, inlined_at 2 5 1\nret;") +
                              ".file 2 \"a.cu\", 1, 2");
  EXPECT_EQ(module.functions.at(0).body.at(0).source.line, 17);
  EXPECT_EQ(module.functions.at(0).body.at(0).source.file, module.files.at(0).number);
  EXPECT_EQ(module.files.at(0).path, "a.cu");
}

TEST(Parse, GivesInitialValuesTheirBytes) {
  const Module parsed = parse(sample("syntax.ptx"));
  for (const Module& module : {parsed, parse(print(parsed))}) {
    EXPECT_THAT(valuesOf<std::int32_t>(variableNamed(module, "matrix")), ElementsAre(1, -2, 0, 16, 8, 3));
    EXPECT_THAT(valuesOf<float>(variableNamed(module, "reals")), ElementsAre(1.5, 2, -0.25, 0));
    EXPECT_THAT(valuesOf<double>(variableNamed(module, "precise")), ElementsAre(1.5));
    EXPECT_THAT(valuesOf<std::uint16_t>(variableNamed(module, "pair")), ElementsAre(7, 17));
    const std::vector<Relocation>& relocations = variableNamed(module, "addresses").relocations;
    ASSERT_EQ(relocations.size(), 2);
    EXPECT_EQ(relocations[0].target.index, module.findVariable("matrix"));
    EXPECT_EQ(relocations[0].target.value, 4);
    EXPECT_EQ(relocations[1].offset, 8);
    EXPECT_TRUE(relocations[1].generic);
  }
}

TEST(Parse, ReadsAnUnalignedAddressByteByByte) {
  const Module module = parse(print(parse(sample("kernels.ptx"))));
  const Variable& variable = variableNamed(module, "unaligned");
  EXPECT_EQ(variable.initialValue.at(0), 'u');
  ASSERT_EQ(variable.relocations.size(), 8);
  for (const Relocation& relocation : variable.relocations) {
    EXPECT_EQ(relocation.offset, 1 + relocation.byte);
    EXPECT_EQ(relocation.target.value, sizeof(int));
  }
}

TEST(Parse, EvaluatesConstantsAsCDoes) {
  const auto valueOf = [](const std::string& expression) {
    return valuesOf<std::int64_t>(parse(withHeader(".global .s64 x = " + expression + ";")).variables.at(0))
        .at(0);
  };
#define EXPECT_SAME(expression) EXPECT_EQ(valueOf(#expression), expression)
  EXPECT_SAME(10 - 3 - 2 * 2);
  EXPECT_SAME(-7 / 2);
  EXPECT_SAME(-16 >> 2);
  EXPECT_SAME(((~5 & 0xFF) ^ 3) | 0x100);
  EXPECT_SAME(-1 < 1 && !(2 >= 3) ? 17 % 5 : 9);
#undef EXPECT_SAME
  EXPECT_EQ(valueOf("-1 < 1U"), 0);
}

TEST(Parse, ALabelBelongsToItsScope) {
  const Module module = parse(inKernel("same: { bra same; ret; same: ret; } bra same;"));
  const Function& kernel = module.functions.at(0);
  EXPECT_EQ(kernel.labels.at(kernel.body.at(0).operands.at(0).index).position, 2);
  EXPECT_EQ(kernel.labels.at(kernel.body.at(3).operands.at(0).index).position, 0);
}

TEST(Parse, AnAliasStandsForItsFunction) {
  const Module module = parse(
      withHeader(".func real() { ret; } .func other(); .alias other, real; .entry k() { call other; }"));
  EXPECT_EQ(functionNamed(module, "k").body.at(0).callee().index, module.findFunction("real"));
  EXPECT_NO_THROW(test::assemble(print(module)));
}

TEST(Parse, RefusalsNameTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "line 1: expected '.version'"},
      {std::string("\xFF\xFE.\0v\0", 6), "UTF-16"},
      {".version 8.0\n.target sm_75\n.address_size 32", "line 3: only 64-bit"},
      {inKernel("ret;\nmov.u32 %r1, 0;"), "line 6: '%r1' is not declared"},
      {inKernel(".reg .b32 %r<4>; mov.u32 %r4, 0;"), "'%r4' is not declared"},
      {inKernel("bra nowhere;"), "'nowhere' is not declared"},
      {inKernel("call missing;"), "a call needs a declared function"},
      {inKernel("a: a: ret;"), "'a' is declared twice"},
      {inKernel("/* ret;"), "line 5: this comment is never closed"},
      {withHeader(".entry k() { ret;"), "found the end of the text"},
      {withHeader(".entry k() {} .entry k() {}"), "'k' is defined twice"},
      {withHeader(".global .b8 x[2] = {1, 2, 3};"), "'x' has too many initial values"},
      {withHeader(".global .align 3 .b8 x;"), "power of two"},
      {withHeader(".global .b8 x = 1 / 0;"), "divided by zero"},
      {withHeader(".global .b64 x = 99999999999999999999;"), "not a valid number"},
      {withHeader(".global .texref t;"), "'texref' is not supported"},
  };
  for (const auto& [text, cause] : cases)
    EXPECT_THAT(test::refusalOf([&text = text] { parse(text); }), HasSubstr(cause));
}

TEST(Parse, RefusesWhatIsPastALimit) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {inKernel(".reg .b32 %r<2000000000>;"), "the number of registers"},
      {withHeader(".global .attribute(.unified(" + repeated(repeated("a ", 3000), 3000)),
       "names and operands"},
      {inKernel(repeated("{", 100000)), "the nesting of scopes"},
      {inKernel("add" + repeated(".x", 100) + ";"), "modifiers"},
      {inKernel("add " + repeated("1, ", 2000) + "1;"), "the number of operands"},
      {inKernel(repeated("a", 100000) + ";"), "the length of a name"},
      {inKernel(".local .b8 x[2000000000];"), "the size of a variable"},
      {withHeader(".global .b64 x[4294967296][4294967296];"), "the size of a variable"},
      {withHeader(".global .b8 x[2][1000000000] = {{1}, {1}};"), "the size of initial values"},
      {withHeader(".global .b8 x" + repeated("[1]", 100) + ";"), "dimensions"},
      {withHeader(".global .b8 x = " + repeated("(", 100000)), "the nesting of an expression"},
      {withHeader(".entry k(.param .b8 a[32764], .param .b8 b) {}"), "a kernel's parameters"},
  };
  for (const auto& [text, what] : cases) {
    EXPECT_THAT(test::refusalOf([&text = text] { parse(text); }),
                AllOf(HasSubstr(what), HasSubstr("past the limit of")));
  }
}

TEST(Parse, LargeDeclarationsWithinTheLimitsTakeNoRoom) {
  const Module module = parse(inKernel(".reg .b32 %r<16000000>; mov.u32 %r15999999, 0;") +
                              ".global .b8 x[1000000000000] = {1};");
  EXPECT_EQ(module.functions.at(0).registers.size(), 1);
  EXPECT_EQ(module.variables.at(0).size, 1000000000000);
  EXPECT_LT(print(module).size(), 1000);
}

TEST(ParameterLayout, IsThatOfAStruct) {
  struct Arguments {
    char a;
    double b;
    short c;
    alignas(16) char d[20];
  };
  const Module module = parse(
      withHeader(".entry k(.param .u8 a, .param .f64 b, .param .u16 c, .param .align 16 .b8 d[20]) {}"));
  const ParameterLayout layout = parameterLayout(module.functions.at(0));
  EXPECT_EQ(layout.slots.at(1).offset, offsetof(Arguments, b));
  EXPECT_EQ(layout.slots.at(2).offset, offsetof(Arguments, c));
  EXPECT_EQ(layout.slots.at(3).offset, offsetof(Arguments, d));
  EXPECT_EQ(layout.size, offsetof(Arguments, d) + sizeof(Arguments::d));
}

TEST(Reach, FollowsCallsInitialValuesAndIndirectCalls) {
  const Module module = parse(withHeader(R"(
    .func called() { ret; }  .func pointedTo() { ret; }  .func unused() { ret; }
    .global .u32 inner, unrelated;  .global .u64 outer = inner, table = pointedTo;
    .entry direct() { .reg .b64 a; mov.u64 a, outer; call called; }
    .entry indirect() { .reg .b64 a; shape: .callprototype _ (); call a, shape; })"));
  EXPECT_THAT(reachOf(module, 3).functions, ElementsAre(0, 3));
  EXPECT_THAT(reachOf(module, 3).variables, ElementsAre(0, 2));
  EXPECT_THAT(reachOf(module, 4).functions, ElementsAre(1, 4));
}

}  // namespace
}  // namespace adsm::ptx
