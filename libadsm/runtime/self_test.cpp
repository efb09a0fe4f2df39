// Some machines corrupt or drop copies between GPUs (a misconfigured IOMMU, a faulty bridge), and say
// nothing.

#include <cstring>

#include "libadsm/runtime/launch.hpp"
#include "libadsm/runtime/module.hpp"
#include "os/signals.hpp"

namespace adsm::runtime {
namespace {

// out[i] = in[(i + shift) % count] + i, with `count` a power of two and `mask` one less.
constexpr std::string_view rotatePtx = R"(
.version 8.0
.target sm_75
.address_size 64
.visible .entry rotate(.param .u64 out, .param .u64 in, .param .u32 shift, .param .u32 mask) {
  .reg .u32 %i, %j, %block, %threads, %thread, %shift, %mask, %value;
  .reg .u64 %out, %in, %offset;
  ld.param.u64 %out, [out];
  ld.param.u64 %in, [in];
  ld.param.u32 %shift, [shift];
  ld.param.u32 %mask, [mask];
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %i, %block, %threads, %thread;
  add.u32 %j, %i, %shift;
  and.b32 %j, %j, %mask;
  mul.wide.u32 %offset, %j, 4;
  add.u64 %offset, %in, %offset;
  ld.global.u32 %value, [%offset];
  add.u32 %value, %value, %i;
  mul.wide.u32 %offset, %i, 4;
  add.u64 %offset, %out, %offset;
  st.global.u32 [%offset], %value;
  ret;
})";

constexpr std::uint32_t threads = 256, count = 64 * threads;

struct RotateArguments {
  std::uint64_t out, in;
  std::uint32_t shift, mask;
};

// Every shift by a device's share is made once, so that each device reads what each other one has just
// written.
bool rotationsAgree(Context& context, std::array<memory::Region*, 2> arrays) {
  const std::span text = std::as_bytes(std::span(rotatePtx));
  static Module* const module = new Module("adsm's self-test", {text.begin(), text.end()});
  Kernel& kernel = module->kernel("rotate");
  kernel.parameters(context);
  const Launch request{.grid = {count / threads}, .block = {threads}};
  Stream& stream = context.streams->create(CU_STREAM_NON_BLOCKING, 0);
  stream.live = false;

  std::vector<std::uint32_t> expected(count), next(count);
  const auto devices = static_cast<std::uint32_t>(context.machine->size());
  for (std::uint32_t round = 0; round < devices; ++round) {
    RotateArguments values{arrays[1]->bytes.begin, arrays[0]->bytes.begin, count * round / devices,
                           count - 1};
    const std::span arguments = std::as_writable_bytes(std::span(&values, 1));
    const PreparedLaunch& prepared =
        kernel.plan(context, {request.grid, request.block, partition::SplitMode::always}, arguments);
    execute(context, kernel, prepared, {}, request, arguments, stream);
    for (std::uint32_t index = 0; index < count; ++index)
      next[index] = expected[(index + values.shift) % count] + index;
    std::swap(expected, next);
    std::swap(arrays[0], arrays[1]);
  }

  memory::Region& result = *arrays[0];
  context.machine->wait(context.coherence.open(result, result.pages(), memory::Access::read), nullptr);
  const std::byte* bytes = pointerTo(result.bytes.begin + context.coherence.arena().viewOffset());
  return std::memcmp(bytes, expected.data(), result.bytes.size()) == 0;
}

}  // namespace

bool selfTestPasses(Context& context) {
  const Counters counters = context.counters;
  std::array<memory::Region*, 2> arrays{};
  for (memory::Region*& array : arrays) {
    array = &context.heap.addRegion(count * sizeof(std::uint32_t), memory::Region::Kind::deviceOnly);
  }
  const bool passed = rotationsAgree(context, arrays);
  for (const memory::Region* array : arrays) context.heap.release(array->bytes.begin);
  context.counters = counters;
  if (!passed) {
    os::say(
        "copies between this machine's GPUs give wrong bytes, so launches are not split; see `adsm doctor`");
  }
  return passed;
}

}  // namespace adsm::runtime
