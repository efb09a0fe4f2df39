#include "libadsm/ptx/image.hpp"

#include <gmock/gmock.h>

#include <array>
#include <cstring>

#include "tests/ptx/support.hpp"

namespace adsm::ptx {
namespace {

using test::bytesOf;
using test::refusalOf;
using test::sample;
using test::withHeader;
using testing::HasSubstr;

// Where the fields of an entry lie, from its start.
constexpr std::size_t headerSizeField = 4, payloadSizeField = 8, uncompressedSizeField = 56;

template <typename Field>
Field fieldAt(const std::string& image, std::size_t offset) {
  Field field{};
  std::memcpy(&field, &image.at(offset), sizeof field);
  return field;
}

std::size_t ptxEntryIn(const std::string& image) {
  std::size_t entry = 16;
  while (fieldAt<std::uint16_t>(image, entry) != 1) {
    entry += fieldAt<std::uint32_t>(image, entry + headerSizeField) +
             fieldAt<std::uint64_t>(image, entry + payloadSizeField);
  }
  return entry;
}

std::string refusalWith(std::string image, std::size_t field, std::uint64_t value) {
  std::memcpy(&image.at(ptxEntryIn(image) + field), &value, sizeof value);
  return refusalOf([&] { extractPtx(bytesOf(image), 90); });
}

Module linkTexts(std::string_view first, std::string_view second) {
  return link({parse(withHeader(first)), parse(withHeader(second))});
}

TEST(Image, EveryCompressionYieldsThePtxThatWentIn) {
  const std::string expected = print(parse(sample("syntax.ptx")));
  for (const char* name : {"zstd.fatbin", "lz4.fatbin", "plain.fatbin", "syntax.ptx"}) {
    const std::string text = extractPtx(bytesOf(sample(name)), 90).value();
    EXPECT_EQ(text.find('\0'), std::string::npos) << name;
    EXPECT_EQ(print(parse(text)), expected) << name;
  }
}

TEST(Image, MachineCodeHoldsNoPtx) {
  EXPECT_FALSE(extractPtx(bytesOf(sample("no_ptx.fatbin")), 90));
  EXPECT_FALSE(extractPtx(bytesOf(sample("syntax.cubin")), 90));
}

TEST(Image, ChoosesTheClosestTargetThatTheGpuCanRun) {
  const auto targetFor = [](const char* name, unsigned architecture) {
    const std::optional<std::string> text = extractPtx(bytesOf(sample(name)), architecture);
    return text ? parse(*text).target : "none";
  };
  EXPECT_EQ(targetFor("targets.fatbin", 75), "none");
  EXPECT_EQ(targetFor("targets.fatbin", 89), "sm_80");
  EXPECT_EQ(targetFor("targets.fatbin", 90), "sm_90a");
  EXPECT_EQ(targetFor("targets.fatbin", 103), "sm_100f");
  EXPECT_EQ(targetFor("targets.fatbin", 120), "sm_80");
  EXPECT_EQ(targetFor("kernels_sm100.ptx", 90), "none");
  EXPECT_EQ(targetFor("kernels_sm100.ptx", 120), "sm_100");
}

TEST(Image, FindsItsOwnEnd) {
  for (const char* name : {"zstd.fatbin", "syntax.cubin"})
    EXPECT_EQ(imageAt(sample(name).data()).size(), sample(name).size());
  EXPECT_EQ(imageAt("ab").size(), 3);
}

TEST(Image, UnwrapsWholeAndSeparatelyCompiledPrograms) {
  const std::string whole = sample("no_ptx.fatbin"), first = sample("zstd.fatbin"),
                    second = sample("lz4.fatbin");
  const std::array<const void*, 3> units{first.data(), second.data(), nullptr};
  struct {
    std::uint32_t magic, version;
    const void *container, *extra;
  } wrapper{0x466243B1, 1, whole.data(), nullptr};
  EXPECT_EQ(unwrap(&wrapper).whole.size(), whole.size());
  EXPECT_EQ(unwrap(&wrapper).units.at(0).size(), whole.size());

  wrapper = {wrapper.magic, 2, whole.data(), units.data()};
  ASSERT_EQ(unwrap(&wrapper).units.size(), 2);
  EXPECT_EQ(unwrap(&wrapper).units[1].size(), second.size());

  wrapper.version = 3;
  EXPECT_THAT(refusalOf([&] { unwrap(&wrapper); }), HasSubstr("version 3"));
}

TEST(Image, RefusesAFileThatIsCutOffAnywhere) {
  const std::string image = sample("zstd.fatbin");
  for (std::size_t size = 0; size < image.size(); ++size) {
    EXPECT_THROW(extractPtx(bytesOf(image).first(size), 90), FormatError) << size;
  }
}

TEST(Image, RefusesSizesThatAreFalseOrTooLarge) {
  for (const char* name : {"zstd.fatbin", "lz4.fatbin"}) {
    EXPECT_THAT(refusalWith(sample(name), uncompressedSizeField, 1ULL << 40), HasSubstr("past the limit"));
    EXPECT_THAT(refusalWith(sample(name), uncompressedSizeField, 100), HasSubstr("not of its stated size"));
    EXPECT_THAT(refusalWith(sample(name), uncompressedSizeField, 1 << 20),
                HasSubstr("not of its stated size"));
    EXPECT_THAT(refusalWith(sample(name), payloadSizeField, ~0ULL), HasSubstr("cut off"));
    EXPECT_THAT(refusalWith(sample(name), headerSizeField, 0), HasSubstr("too small"));
  }
}

TEST(Link, JoinsSeparatelyCompiledFiles) {
  EXPECT_THROW(test::assemble(sample("caller.ptx")), std::runtime_error);
  const Module linked = link({parse(sample("caller.ptx")), parse(sample("callee.ptx"))});
  EXPECT_TRUE(test::assemble(print(linked)).kernels.contains("callAcrossFiles"));
  EXPECT_EQ(linked.variables.at(linked.findVariable("scale").value()).initialValue.at(0), 10);
}

TEST(Link, KeepsPrivateSymbolsApart) {
  const Module linked =
      linkTexts(".global .u8 x = 1; .visible .entry a() { .reg .b64 r; mov.u64 r, x; }",
                ".visible .global .u8 x = 2, r; .visible .entry b() { .reg .b64 s; mov.u64 s, x; }");
  const auto usedBy = [&](std::uint32_t kernel) {
    return linked.variables.at(reachOf(linked, kernel).variables.at(0));
  };
  EXPECT_EQ(usedBy(0).initialValue.at(0), 1);
  EXPECT_EQ(usedBy(1).initialValue.at(0), 2);
  EXPECT_EQ(usedBy(1).name, "x");
  EXPECT_NO_THROW(test::assemble(print(linked)));
}

TEST(Link, TheStrongestDefinitionWins) {
  const Module linked = linkTexts(
      ".weak .global .u8 w = 1; .common .global .u8 c[2]; .extern .global .u8 e; .weak .func f() { ret; }",
      ".visible .global .u8 w = 2; .common .global .u8 c[9]; .weak .global .u8 e = 3; .visible .func f() { "
      "trap; }");
  ASSERT_EQ(linked.variables.size(), 3);
  EXPECT_EQ(linked.variables[0].initialValue.at(0), 2);
  EXPECT_EQ(linked.variables[1].size, 9);
  EXPECT_EQ(linked.variables[2].initialValue.at(0), 3);
  EXPECT_EQ(linked.functions.at(0).body.at(0).opcode, Opcode::trap);
}

TEST(Link, AnInitialValueMayPointToALaterFile) {
  const Module linked =
      linkTexts(".extern .global .u64 a; .extern .global .u64 b; .visible .global .u64 c = a;",
                ".visible .global .u64 b = 1; .visible .global .u64 a = b;");
  EXPECT_NO_THROW(test::assemble(print(linked)));
}

TEST(Link, InitialValuesMayPointToOneAnother) {
  const std::string text = print(linkTexts(".extern .global .u64 b; .visible .global .u64 a = b;",
                                           ".extern .global .u64 a; .visible .global .u64 b = a;"));
  EXPECT_EQ(print(parse(text)), text);
  EXPECT_NO_THROW(test::assemble(text));
}

TEST(Link, RefusesConflicts) {
  const auto refusal = [](const char* first, const char* second) {
    return refusalOf([&] { linkTexts(first, second); });
  };
  EXPECT_THAT(refusal(".visible .func f() {}", ".visible .func f() {}"),
              HasSubstr("'f' is defined in two files"));
  EXPECT_THAT(refusal(".visible .func f() {}", ".extern .func f(.param .b8 a);"),
              HasSubstr("different signatures"));
  EXPECT_THAT(refusal(".visible .func f() {}", ".extern .global .u8 f;"),
              HasSubstr("both a variable and a function"));
  EXPECT_THAT(refusal(".visible .const .u8 v;", ".extern .global .u8 v;"),
              HasSubstr("different state spaces"));
}

}  // namespace
}  // namespace adsm::ptx
