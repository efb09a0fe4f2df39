// The runtime fills with one byte. A longer pattern takes a kernel, which is split like any other.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "libadsm/opencl/buffer.hpp"
#include "libadsm/runtime/runtime.hpp"

namespace adsm::opencl {
namespace {

constexpr unsigned widths[] = {2, 4, 8};

// Each thread stores one word.
constexpr const char* fillKernel = R"(
.visible .entry fill{0}(.param .u64 start, .param .u64 words, .param .align 8 .b8 pattern[{2}]) {{
  .reg .pred %outside;
  .reg .b32 %block, %threads, %thread;
  .reg .b64 %index, %within, %words, %from, %to;
  .reg .b{1} %word;
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %thread, %tid.x;
  cvt.u64.u32 %within, %thread;
  mad.wide.u32 %index, %block, %threads, %within;
  ld.param.u64 %words, [words];
  setp.ge.u64 %outside, %index, %words;
  @%outside ret;
  mul.lo.u64 %index, %index, {0};
  and.b64 %within, %index, {3};
  mov.u64 %from, pattern;
  add.u64 %from, %from, %within;
  ld.param.b{1} %word, [%from];
  ld.param.u64 %to, [start];
  add.u64 %to, %to, %index;
  st.global.b{1} [%to], %word;
  ret;
}}
)";

runtime::Module* loadFillKernels() {
  std::string text = ".version 7.0\n.target sm_75\n.address_size 64\n";
  for (const unsigned width : widths)
    text += fmt::format(fillKernel, width, 8 * width, bufferAlignment, bufferAlignment - 1);
  const std::span bytes = std::as_bytes(std::span(text));
  return runtime::loadModule("adsm's fill", {bytes.begin(), bytes.end()});
}

}  // namespace

Pattern::Pattern(const void* pattern, std::size_t size) {
  require(pattern != nullptr && std::has_single_bit(size) && size <= repeated_.size());
  for (std::size_t offset = 0; offset < repeated_.size(); offset += size)
    std::memcpy(&repeated_[offset], pattern, size);
}

void Pattern::fill(Range range, CUstream stream) const {
  if (range.empty()) return;
  if (std::ranges::count(repeated_, repeated_[0]) == std::ssize(repeated_))
    return runtime::fill({pointerTo(range.begin)}, std::to_integer<std::uint8_t>(repeated_[0]),
                         {range.size()}, stream);

  static runtime::Module* const module = loadFillKernels();
  constexpr unsigned threads = 256;
  const std::uint64_t width = 1U << std::countr_zero(range.begin | range.end | *std::rbegin(widths));
  std::uint64_t words = range.size() / width;
  void* arguments[] = {&range.begin, &words, const_cast<std::byte*>(repeated_.data())};
  runtime::launch({.kernel = runtime::findKernel(module, fmt::format("fill{}", width)),
                   .grid = {static_cast<std::uint32_t>(roundUp(words, threads) / threads), 1, 1},
                   .block = {threads, 1, 1},
                   .arguments = arguments,
                   .stream = stream,
                   .isProgramsOwn = false});
}

}  // namespace adsm::opencl
