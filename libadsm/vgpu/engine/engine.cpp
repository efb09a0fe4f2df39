#include "libadsm/vgpu/engine/engine.hpp"

#include "libadsm/vgpu/engine/code_cache.hpp"
#include "libadsm/vgpu/engine/program.hpp"
#include "libadsm/vgpu/engine/worker.hpp"

namespace adsm::vgpu {

struct Kernel::State {
  Program program;
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): the interface lets a Kernel keep its module
Kernel::Kernel(std::shared_ptr<const ptx::Module> module, std::uint32_t function, bool checking,
               bool observed, bool counting)
    : state_(std::make_unique<State>(State{translate(*module, function, checking, observed, counting)})) {
  Program& program = state_->program;
  try {
    const os::Library library =
        loadCompiled(program.source, checking ? Optimisation::quickToCompile : Optimisation::quickToRun);
    const auto* code = library.find<const AdsmStep*>("adsm_steps");
    for (Step& step : program.steps) step.code = *code++;
    program.preamble = *code;
  } catch (const std::runtime_error& error) {
    throw CompileError("kernel " + program.name + ": " + error.what());
  }
  std::string().swap(program.source);
}

Kernel::~Kernel() = default;

std::uint32_t Kernel::staticSharedBytes() const {
  return state_->program.staticSharedBytes;
}

std::uint32_t Kernel::localBytes() const {
  return state_->program.routines[state_->program.kernel].frameBytes;
}

bool Kernel::mayWait() const {
  return state_->program.spins;
}

std::optional<KernelFailure> Kernel::run(const Launch& launch, const Kernel* ofSample) const {
  return runGrid(state_->program, (ofSample != nullptr ? ofSample : this)->state_->program, launch);
}

// Small, as on a GPU, and below any memory.
std::uint64_t functionAddress(std::uint32_t function) {
  return 16 * (std::uint64_t{function} + 1);
}

}  // namespace adsm::vgpu
