#include "tests/vgpu/engine/instruction_table.hpp"

#include <deque>
#include <random>

#include "libadsm/vgpu/engine/emitter.hpp"
#include "tests/vgpu/engine/harness.hpp"

namespace adsm::vgpu::test {
namespace {

bool isNan(u64 bits, Result result) {
  switch (result) {
    case Result::half: return (bits & 0x7fff) > 0x7c00;
    case Result::brain: return (bits & 0x7fff) > 0x7f80;
    case Result::single: return (bits & 0x7fffffff) > 0x7f800000;
    case Result::real: return bits << 1 > 0xffe0000000000000;
    default: return false;
  }
}

// The branch after each case makes it a step of its own, which vectorises or not whatever the others do.
std::string kernelFor(std::span<const InstructionCase> cases) {
  std::string text = R"(.version 9.0
    .target sm_90
    .address_size 64
    .entry k(.param .u64 out, .param .u64 in) {
      .reg .b16 a16, b16, c16, x16; .reg .b32 a32, b32, c32, x32, t32; .reg .b64 a64, b64, c64, x64, t64, i, p, q;
      .reg .pred cp, xp, tp; .reg .b16 t16; .reg .b64 own, genericOwn; .shared .b64 cells[48];
      mov.u32 t32, %tid.x; mov.u64 own, cells; mad.wide.u32 own, t32, 8, own; cvta.shared.u64 genericOwn, own;
      mov.u32 a32, %ctaid.x; mov.u32 b32, %ntid.x; mov.u32 c32, %tid.x;
      mad.lo.u32 t32, a32, b32, c32; cvt.u64.u32 i, t32;
      ld.param.u64 p, [in]; mad.lo.u64 p, i, 24, p;
      ld.u64 a64, [p]; ld.u64 b64, [p+8]; ld.u64 c64, [p+16];
      cvt.u32.u64 a32, a64; cvt.u32.u64 b32, b64; cvt.u32.u64 c32, c64;
      cvt.u16.u64 a16, a64; cvt.u16.u64 b16, b64; cvt.u16.u64 c16, c64;
      and.b32 t32, c32, 1; setp.ne.u32 cp, t32, 0;
      mov.u32 t32, %nctaid.x; mul.wide.u32 q, t32, 8 * 48;
      ld.param.u64 p, [out]; mad.lo.u64 p, i, 8, p;
  )";
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const std::string ptx = cases[i].ptx;
    const auto writes = [&](const char* name) { return ptx.find(name) != std::string::npos; };
    text += ptx + (writes("x64")   ? "; st.b64 [p], x64;"
                   : writes("x32") ? "; st.b32 [p], x32;"
                   : writes("x16") ? "; st.b16 [p], x16;"
                                   : "; selp.u32 x32, 1, 0, xp; st.b32 [p], x32;");
    text += "add.u64 p, p, q; bra L" + std::to_string(i) + "; L" + std::to_string(i) + ":\n";
  }
  return text + "}";
}

}  // namespace

std::vector<Operands> operandsFrom(const std::vector<u64>& edges) {
  std::mt19937_64 random(1);
  std::vector<Operands> operands;
  for (const u64 a : edges) {
    for (const u64 b : edges) {
      for (int i = 0; i < 3; ++i) operands.push_back({a, b, edges[random() % edges.size()]});
    }
  }
  const auto any = [&] {
    const u64 bits = random();
    return bits % 3 == 0 ? edges[random() % edges.size()] ^ bits >> 40
                         : bits >> (bits % 3 == 1 ? random() % 64 : 0);
  };
  while (operands.size() < 3 * edges.size() * edges.size() + 2000 || operands.size() % 48 != 0) {
    operands.push_back({any(), any(), any()});
  }
  return operands;
}

void checkInstructions(std::span<const InstructionCase> cases, const std::vector<Operands>& operands,
                       bool checking) {
  const Loaded module(kernelFor(cases));
  std::vector<u64> results(cases.size() * operands.size());
  // A warp and a half, so that both the dense loops and the general ones run.
  ASSERT_TRUE(succeeds(
      module.run(module.compile("k", checking), shape(operands.size() / 48, 48), results, operands)));
  for (std::size_t i = 0; i < cases.size(); ++i) {
    for (std::size_t j = 0; j < operands.size(); ++j) {
      const auto [a, b, c] = operands[j];
      const u64 expected = cases[i].expected(a, b, c);
      const u64 actual = results[i * operands.size() + j];
      if (actual == expected || (isNan(actual, cases[i].result) && isNan(expected, cases[i].result)))
        continue;
      ADD_FAILURE() << cases[i].ptx << std::hex << " of " << a << ", " << b << ", " << c << " gave " << actual
                    << ", not " << expected;
      break;
    }
  }
}

void checkAtomics(std::span<const InstructionCase> cases, const std::vector<Operands>& operands,
                  bool checking) {
  const std::pair<const char*, const char*> cells[] = {
      {".global", "[p]"}, {".shared", "[own]"}, {"", "[genericOwn]"}};
  std::deque<std::string> texts;
  std::vector<InstructionCase> expanded;
  for (const InstructionCase& atomic : cases) {
    const std::string name = atomic.ptx;
    const std::string bits = name.ends_with("x2") ? "32" : name.substr(name.size() - 2);
    for (const auto& [space, cell] : cells) {
      // A wrong returned value spoils the result.
      texts.push_back(
          fill("st$0.b$1 $2, a$1; atom$0.$3 t$1, $2, b$1$4; ld$0.b$1 x$1, $2;"
               "xor.b$1 t$1, t$1, a$1; xor.b$1 x$1, x$1, t$1",
               {space, bits, cell, name, name.starts_with("cas") ? ", c" + bits : ""}));
      expanded.push_back({texts.back().c_str(), atomic.expected, atomic.result});
    }
  }
  checkInstructions(expanded, operands, checking);
}

}  // namespace adsm::vgpu::test
