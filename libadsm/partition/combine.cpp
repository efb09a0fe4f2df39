#include "libadsm/partition/combine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace adsm::partition {
namespace {

using Operation = Combiner::Operation;

std::string entry(std::string_view name, unsigned width, const std::string& body) {
  return fmt::format(R"(
.visible .entry {0}(.param .u64 own, .param .u64 other, .param .u64 twin, .param .u64 count,
    .param .u64 copies, .param .u64 stride) {{
  .reg .pred %stop;
  .reg .b32 %block, %threads, %thread;
  .reg .b64 %index, %count, %own, %other, %twin, %copies, %stride;
  .reg .b{2} %a, %b, %c, %d;
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %thread, %tid.x;
  cvt.u64.u32 %index, %thread;
  mad.wide.u32 %index, %block, %threads, %index;
  ld.param.u64 %count, [count];
  setp.ge.u64 %stop, %index, %count;
  @%stop ret;
  ld.param.u64 %own, [own];
  ld.param.u64 %other, [other];
  ld.param.u64 %twin, [twin];
  mad.lo.s64 %own, %index, {1}, %own;
  mad.lo.s64 %other, %index, {1}, %other;
  mad.lo.s64 %twin, %index, {1}, %twin;
  ld.param.u64 %copies, [copies];
  ld.param.u64 %stride, [stride];
next:{3}
  add.s64 %other, %other, %stride;
  sub.s64 %copies, %copies, 1;
  setp.eq.u64 %stop, %copies, 0;
  @!%stop bra next;
  ret;
}}
)",
                     name, width, std::clamp(8 * width, 16U, 64U), body);
}

std::string storeIfChanged(unsigned width) {
  if (width == 16) {
    return R"(
  ld.global.v2.b64 {%a, %b}, [%other];
  ld.global.v2.b64 {%c, %d}, [%twin];
  setp.eq.b64 %stop, %a, %c;
  setp.eq.and.b64 %stop, %b, %d, %stop;
  @!%stop st.global.v2.b64 [%own], {%a, %b};)";
  }
  return fmt::format(R"(
  ld.global.u{0} %a, [%other];
  ld.global.u{0} %b, [%twin];
  setp.eq.b{1} %stop, %a, %b;
  @!%stop st.global.u{0} [%own], %a;)",
                     8 * width, std::max(16U, 8 * width));
}

// Minus zero is the only float that leaves every other as it is.
std::uint64_t identityOf(Combiner combiner) {
  const std::uint64_t sign = std::uint64_t{1} << (8 * ptx::sizeOf(combiner.type) - 1), ones = 2 * sign - 1;
  switch (combiner.operation) {
    case Operation::add: return ptx::isFloat(combiner.type) ? sign : 0;
    case Operation::min: return ptx::isSigned(combiner.type) ? sign - 1 : ones;
    case Operation::max: return ptx::isSigned(combiner.type) ? sign : 0;
    case Operation::bitAnd: return ones;
    default: return 0;
  }
}

}  // namespace

std::string combinerPtx(Combiner combiner) {
  const std::string header = ".version 8.0\n.target sm_75\n.address_size 64\n";
  const unsigned width = ptx::sizeOf(combiner.type);
  if (combiner.operation == Operation::store) return header + entry("combine", width, storeIfChanged(width));

  // An element that no atomic touched keeps its very bits. The others go through the kernel's own operation.
  constexpr std::array names{"", "add", "min", "max", "and", "or", "xor"};
  const std::string combine =
      fmt::format(R"(
  ld.global.b{0} %a, [%other];
  setp.eq.b{0} %stop, %a, {1:#x};
  @!%stop red.global.{2}.{3} [%own], %a;)",
                  8 * width, identityOf(combiner), names[static_cast<int>(combiner.operation)],
                  ptx::nameOf(combiner.type));
  const std::string clear = fmt::format("\n  st.global.b{} [%own], {:#x};", 8 * width, identityOf(combiner));
  return header + entry("combine", width, combine) + entry("clear", width, clear);
}

}  // namespace adsm::partition
