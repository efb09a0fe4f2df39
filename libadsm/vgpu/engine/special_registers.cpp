#include "libadsm/vgpu/engine/emitter.hpp"

namespace adsm::vgpu {
namespace {

enum class Source : std::uint8_t { block, thread, time };

struct SpecialRegister {
  std::string_view name;
  Source source;
  std::string_view value;  // $0 is the axis, or the time in nanoseconds
};

// Clocks tick at 1 GHz. A thread block is its own cluster, on the one multiprocessor that a kernel can see.
constexpr SpecialRegister specialRegisters[] = {
    {"%tid", Source::thread, "warp->tid[$0][lane]"},
    {"%ntid", Source::block, "warp->block->ntid[$0]"},
    {"%ctaid", Source::block, "warp->block->ctaid[$0]"},
    {"%nctaid", Source::block, "warp->block->nctaid[$0]"},
    {"%clusterid", Source::block, "warp->block->ctaid[$0]"},
    {"%nclusterid", Source::block, "warp->block->nctaid[$0]"},
    {"%cluster_ctaid", Source::block, "0"},
    {"%cluster_nctaid", Source::block, "1"},
    {"%cluster_ctarank", Source::block, "0"},
    {"%cluster_nctarank", Source::block, "1"},
    {"%is_explicit_cluster", Source::block, "0"},
    {"%laneid", Source::thread, "lane"},
    {"%warpid", Source::thread, "warp->index"},
    {"%nwarpid", Source::block, "32"},
    {"%smid", Source::block, "0"},
    {"%nsmid", Source::block, "1"},
    {"%lanemask_eq", Source::thread, "(1u << (u32)lane)"},
    {"%lanemask_lt", Source::thread, "((1u << (u32)lane) - 1)"},
    {"%lanemask_le", Source::thread, "((2u << (u32)lane) - 1)"},
    {"%lanemask_ge", Source::thread, "(~0u << (u32)lane)"},
    {"%lanemask_gt", Source::thread, "(~1u << (u32)lane)"},
    {"%total_smem_size", Source::block, "warp->block->sharedBytes"},
    {"%dynamic_smem_size", Source::block, "warp->block->dynamicSharedBytes"},
    {"%clock", Source::time, "(u32)$0"},
    {"%clock_hi", Source::time, "($0 >> 32)"},
    {"%clock64", Source::time, "$0"},
    {"%globaltimer", Source::time, "$0"},
    {"%globaltimer_lo", Source::time, "(u32)$0"},
    {"%globaltimer_hi", Source::time, "($0 >> 32)"},
};

}  // namespace

std::string readSpecialRegister(Emitter& emitter, const std::string& name) {
  const std::string base = name.substr(0, name.find('.'));
  const std::string axis = name.ends_with(".y") ? "1" : name.ends_with(".z") ? "2" : "0";
  for (const SpecialRegister& special : specialRegisters) {
    if (special.name != base || name.ends_with(".w")) continue;
    switch (special.source) {
      case Source::block: return emitter.invariant("u32", base.substr(1) + axis, fill(special.value, {axis}));
      case Source::thread: emitter.statement().varies = true; return fill(special.value, {axis});
      case Source::time: emitter.poll(); return fill(special.value, {emitter.callHost("nanoseconds", "")});
    }
  }
  for (int i = 0; i < 32; ++i) {
    const std::string number = std::to_string(i);
    if (name != "%envreg" + number) continue;
    return emitter.invariant("u32", name.substr(1), "warp->block->envreg[" + number + "]");
  }
  emitter.refuse("the register " + name + " is not supported");
}

}  // namespace adsm::vgpu
