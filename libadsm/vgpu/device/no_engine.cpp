// Refuses every launch, in a tree that has no engine.
#include "libadsm/vgpu/engine/engine.hpp"

namespace adsm::vgpu {

struct Kernel::State {};
Kernel::Kernel(std::shared_ptr<const ptx::Module>, std::uint32_t, bool) {
  throw CompileError("this build has no engine");
}
Kernel::~Kernel() = default;
std::optional<KernelFailure> Kernel::run(const Launch&) const {
  return KernelFailure{};
}
std::uint64_t functionAddress(std::uint32_t) {
  return 0;
}

}  // namespace adsm::vgpu
