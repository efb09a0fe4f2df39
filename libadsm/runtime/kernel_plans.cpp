// Gives the planner what it needs to know of a kernel and the machine, and remembers its answers.
#include <fmt/format.h>

#include <cstring>

#include "libadsm/runtime/kernel.hpp"
#include "libadsm/runtime/module.hpp"

namespace adsm::runtime {
namespace {

using analysis::Access;

constexpr std::size_t mostPlansKept = 256;

// An argument that the kernel follows, and that points to nothing that adsm knows.
std::string findStrayPointer(Context& context, const analysis::Footprint& footprint,
                             const ptx::ParameterLayout& layout, std::span<const std::byte> arguments) {
  for (std::size_t index = 0; index < layout.slots.size(); ++index) {
    std::uint64_t value = 0;
    if (layout.slots[index].size != sizeof value) continue;
    std::memcpy(&value, &arguments[layout.slots[index].offset], sizeof value);
    const auto follows = [value](const Access& access) {
      return std::ranges::count(access.bases, value) != 0 ||
             std::ranges::count(access.may, value, &analysis::StridedRange::start) != 0;
    };
    if (std::ranges::none_of(footprint.accesses, follows) || context.heap.find(value) ||
        context.heap.find(value - 1) || context.outside.find(pointerTo(value))) {
      continue;
    }
    return fmt::format(
        "its argument {} is {:#x}, which is in no allocation of shared, device or pinned memory", index + 1,
        value);
  }
  return {};
}

}  // namespace

PreparedLaunch& Kernel::plan(Context& context, const LaunchShape& shape,
                             std::span<const std::byte> arguments) {
  const std::vector<bool>& relevant = analysis_->traits().relevantArguments;
  std::string key;
  key.reserve(2 * sizeof(ptx::Dim3) + 1 + arguments.size());
  for (const ptx::Dim3& extent : {shape.grid, shape.block})
    key.append(reinterpret_cast<const char*>(&extent), sizeof extent);
  key += static_cast<char>(shape.mode);
  for (std::size_t byte = 0; byte < arguments.size(); ++byte) {
    if (relevant[byte]) key += static_cast<char>(arguments[byte]);
  }

  const auto known = plans_.find(key);
  if (known != plans_.end() &&
      known->second.heapEpoch.value_or(context.heap.epoch()) == context.heap.epoch() &&
      known->second.textureEpoch == context.textureEpoch) {
    return known->second;
  }
  if (plans_.size() >= mostPlansKept) plans_.clear();
  PreparedLaunch made = makePlan(context, shape, arguments);
  return plans_[key] = std::move(made);
}

analysis::Footprint Kernel::footprint(const Context& context, const analysis::LaunchValues& values,
                                      const analysis::Box& box) const {
  if (!context.settings.footprints) return {.accesses = {Access{.reads = true, .writes = true}}};
  analysis::Footprint footprint = analysis_->footprint(values, box);
  const ptx::Module& ir = module_.ir(context);
  for (Access& access : footprint.accesses) {
    if (access.knowledge != Access::Knowledge::unknownOffset && !access.loose) continue;
    if (partition::isCheckable(ir.functions[access.site.function].body[access.site.instruction])) continue;
    access.loose = false;
    if (access.knowledge == Access::Knowledge::unknownOffset)
      access.knowledge = Access::Knowledge::unknownBase;
  }
  return footprint;
}

PreparedLaunch Kernel::makePlan(Context& context, const LaunchShape& shape,
                                std::span<const std::byte> arguments) {
  const analysis::KernelTraits& traits = analysis_->traits();
  const Range arena = context.coherence.arena().range();
  const analysis::LaunchValues values{shape.grid,          shape.block, arguments,
                                      module_.addresses(), arena.begin, arena.end};
  PreparedLaunch prepared{.textureEpoch = context.textureEpoch};
  const bool bound = traits.usesTextures || traits.prints || !traits.unsplittable.empty();

  partition::PlanRequest request{
      .grid = shape.grid,
      .footprint =
          [&](const analysis::Box& box) {
            analysis::Footprint found = footprint(context, values, box);
            if (box.extent() == shape.grid)
              strayPointer = findStrayPointer(context, found, *parameters_, arguments);
            return found;
          },
      .communicates = traits.communicates,
      .alsoReads = traits.usesTextures ? constants_ | RangeSet::unionOf(context.textures) : constants_,
      .arena = arena,
      .allocationAt = [&](std::uint64_t address) -> std::optional<Range> {
        prepared.heapEpoch = context.heap.epoch();
        const memory::Region* region = context.coherence.directory().find(address);
        return region != nullptr ? std::optional(region->bytes) : std::nullopt;
      },
      .mode = bound ? partition::SplitMode::never : shape.mode,
      .devices = context.machine->size(),
      .outsideIsPortable = !context.hasForeignCode};
  for (const transfer::Device& device : *context.machine) {
    request.deviceBytes = std::min<std::uint64_t>(request.deviceBytes, device.info().memoryBytes);
  }

  prepared.plan = partition::makePlan(request);
  prepared.outside = prepared.plan.goesOutside || traits.usesTextures || traits.prints;
  // The device heap of malloc, like CUDA arrays and foreign memory, is one device's own.
  prepared.firstDeviceOnly = prepared.outside || bound;
  for (const partition::LaunchPlan::Part& part : prepared.plan.parts) {
    prepared.claims.push_back({static_cast<int>(prepared.claims.size()), part.touched, part.written});
  }
  return prepared;
}

}  // namespace adsm::runtime
