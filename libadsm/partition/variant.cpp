#include "libadsm/partition/variant.hpp"

#include <algorithm>

#include "libadsm/transfer/range.hpp"

namespace adsm::partition {

// A multiprocessor has four files of 16384 registers. Each holds whole warps, in units of 8 for each thread.
void Variant::leaveRoomFor(std::uint64_t threads) {
  constexpr std::uint64_t registers = 4 * 16384UL, fourWarps = 4 * 32UL, mostOfAThread = 255;
  const std::uint64_t each = roundDown(registers / roundUp(threads, fourWarps), 8);
  const bool addsCode = byIteration || !checks.empty() || !detours.empty();
  mostRegisters = addsCode && each < mostOfAThread ? static_cast<unsigned>(each) : 0;
}

RewrittenKernel rewrite(const KernelForm& original, const Variant& variant) {
  const ptx::Module& module = (variant.byIteration ? *original.byIteration() : original).module();
  const std::uint32_t kernel = original.kernel();
  const auto isLimit = [](const ptx::Directive& directive) {
    return directive.name == "maxnreg" || directive.name == "maxntid" || directive.name == "reqntid";
  };
  if (variant.mostRegisters == 0 || std::ranges::any_of(module.functions[kernel].directives, isLimit))
    return rewrite(module, kernel, variant.checks, variant.detours);
  ptx::Module limited = module;
  limited.functions[kernel].directives.push_back({"maxnreg", {variant.mostRegisters}});
  return rewrite(limited, kernel, variant.checks, variant.detours);
}

}  // namespace adsm::partition
