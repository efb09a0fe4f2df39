// Gives the planner what it needs to know of a kernel and the machine, and remembers its answers.
#include <fmt/format.h>

#include <cstring>

#include "libadsm/runtime/device_models.hpp"
#include "libadsm/runtime/kernel.hpp"
#include "libadsm/runtime/module.hpp"

namespace adsm::runtime {
namespace {

using partition::LaunchPlan;
using partition::StridedSet;

constexpr std::size_t mostPlansKept = 256;

// An argument that the kernel follows, and that points to nothing that adsm knows.
std::string findStrayPointer(Context& context, std::span<const std::uint64_t> pointers,
                             const ptx::ParameterLayout& layout, std::span<const std::byte> arguments) {
  for (std::size_t index = 0; index < layout.slots.size(); ++index) {
    std::uint64_t value = 0;
    if (layout.slots[index].size != sizeof value) continue;
    std::memcpy(&value, &arguments[layout.slots[index].offset], sizeof value);
    if (std::ranges::count(pointers, value) == 0 || context.heap.find(value) ||
        context.heap.find(value - 1) || context.heap.isUnpromoted(value) ||
        context.outside.find(pointerTo(value))) {
      continue;
    }
    return fmt::format(
        "its argument {} is {:#x}, which is in no allocation of shared, device or pinned memory", index + 1,
        value);
  }
  return {};
}

std::vector<partition::Allocation> allocationsIn(Context& context, Range range) {
  std::vector<partition::Allocation> found;
  context.coherence.directory().forEach(
      range, [&](const memory::Region& region) { found.push_back({region.bytes, region.layout}); });
  const std::vector<Range> unpromoted = context.heap.unpromotedIn(range);
  for (const Range bytes : unpromoted) found.push_back({bytes});
  if (!unpromoted.empty())
    std::ranges::sort(found, {}, [](const partition::Allocation& one) { return one.bytes.begin; });
  return found;
}

// The heap of a kernel's malloc is one device's own, like foreign memory.
bool outsideIsPortable(const Context& context) {
  return !context.hasForeignCode && !context.mayHaveForeignWork && !context.hasDeviceHeap;
}

// Changes whenever an answer of allocationsIn may.
std::uint64_t allocationEpoch(const Context& context) {
  return context.heap.epoch() + context.layoutEpoch;
}

bool stillHolds(Context& context, KnownLaunch& known) {
  if (known.textureEpoch != context.textureEpoch) return false;
  if (known.allocationEpoch == allocationEpoch(context)) return true;
  for (const auto& [range, answer] : known.asked) {
    if (allocationsIn(context, range) != answer) return false;
  }
  known.allocationEpoch = allocationEpoch(context);
  // An object of the preloaded heap may have been replaced by one just like it.
  for (const std::uint64_t pointer : known.pointers) context.heap.promote(pointer);
  return true;
}

// For each device, the valid bytes that it has of the allocations that the planner asked about.
std::vector<StridedSet> holdings(Context& context, const KnownLaunch& known) {
  std::vector<Range> wanted;
  for (const auto& [range, answer] : known.asked) {
    std::ranges::transform(answer, std::back_inserter(wanted), &partition::Allocation::bytes);
  }
  std::vector<RangeSet> held(context.machine->size());
  context.coherence.directory().forEach(
      RangeSet::unionOf(std::move(wanted)), [&](const memory::Region& region, const RangeSet& inside) {
        region.holders.forEach(inside.hull(), [&](Range piece, memory::Holders holders) {
          for (int device = 0; device < std::ssize(held) && !holders.isNeverWritten(); ++device) {
            if (holders.has(device)) held[device].append(piece);
          }
        });
      });
  return {held.begin(), held.end()};
}

memory::Claim claimFor(const partition::Use& use) {
  return {use.device, use.touched.runs(), use.written.runs()};
}

PreparedLaunch prepare(const LaunchPlan& plan, const analysis::KernelTraits& traits) {
  PreparedLaunch prepared{.plan = plan,
                          .overwritten = plan.overwritten.runs(),
                          .outside = plan.goesOutside || traits.usesTextures || traits.prints};
  for (const LaunchPlan::Part& part : plan.parts) {
    memory::Claim& claim = prepared.claims.emplace_back(claimFor(part));
    claim.scratchBytes = plan.scratchBytes(part.device);
    for (const LaunchPlan::Merge& merge : plan.merges) {
      if (merge.combiner.operation != partition::Combiner::Operation::store &&
          (merge.others >> part.device & 1) != 0)
        claim.blank = claim.blank | RangeSet(merge.bytes);
    }
  }
  for (const LaunchPlan::Route& route : plan.routes)
    std::ranges::transform(route.owners, std::back_inserter(prepared.claims), claimFor);
  return prepared;
}

}  // namespace

PreparedLaunch& Kernel::plan(Context& context, const LaunchShape& shape,
                             std::span<const std::byte> arguments) {
  std::string& key = key_;
  key.clear();
  for (const ptx::Dim3& extent : {shape.grid, shape.block})
    key.append(reinterpret_cast<const char*>(&extent), sizeof extent);
  key.append(reinterpret_cast<const char*>(&shape.devices), sizeof shape.devices);
  key += {static_cast<char>(shape.mode), static_cast<char>(shape.cooperative),
          static_cast<char>(shape.texturesArePortable), static_cast<char>(outsideIsPortable(context))};
  for (const Range run : relevantArguments_)
    key.append(reinterpret_cast<const char*>(&arguments[run.begin]), run.size());

  auto found = plans_.find(key);
  if (found == plans_.end() || !stillHolds(context, found->second)) {
    if (plans_.size() >= mostPlansKept) plans_.clear();
    found = plans_.insert_or_assign(key, makePlans(context, shape, arguments)).first;
  }
  KnownLaunch& known = found->second;
  std::vector<StridedSet> held;
  static partition::Spending spending;
  const std::size_t choice = known.habit.choose(
      known.choices,
      [&](const LaunchPlan& plan) {
        if (held.empty()) held = holdings(context, known);
        return partition::secondsToGather(plan, held, deviceModels(context));
      },
      spending.secondsSoFar(context.counters.deviceToDeviceBytes));
  spending.add(known.choices[choice], deviceModels(context));
  if (std::exchange(known.chosen, choice) != choice) {
    known.prepared = prepare(known.choices[choice], form_->traits());
    known.pipelined.reset();
  }

  PreparedLaunch& prepared = known.prepared;
  if (const std::uint32_t standIns = prepared.plan.standIns; standIns != 0) {
    memory::Claim& claim = prepared.claims.front();
    claim.device = context.coherence.deviceHoldingMost(claim, standIns, prepared.plan.parts.front().device);
  }

  constexpr std::uint64_t worthPipelining = 8 << 20;
  if (!known.fit || context.coherence.bytesThroughHost(prepared.claims.front()) < worthPipelining)
    return prepared;
  if (!known.pipelined) {
    known.pipelined = prepare(makePlans(context, shape, arguments, choice).choices[choice], form_->traits());
  }
  if (prepared.plan.standIns != 0) {
    for (memory::Claim& claim : known.pipelined->claims) claim.device = prepared.claims.front().device;
  }
  return *known.pipelined;
}

KnownLaunch Kernel::makePlans(Context& context, const LaunchShape& shape,
                              std::span<const std::byte> arguments, std::optional<std::size_t> pipelined) {
  const Range arena = context.coherence.arena().range();
  KnownLaunch known{.allocationEpoch = allocationEpoch(context), .textureEpoch = context.textureEpoch};
  const auto ask = [&](Range range) {
    const auto before = std::ranges::find(known.asked, range, &KnownLaunch::Question::range);
    if (before != known.asked.end()) return before->answer;
    known.asked.push_back({range, allocationsIn(context, range)});
    return known.asked.back().answer;
  };
  partition::Plans plans = partition::makePlans(
      {.form = &*form_,
       .values = {shape.grid, shape.block, arguments, module_.addresses(), arena.begin, arena.end},
       .cooperative = shape.cooperative,
       .useFootprints = context.settings.footprints,
       .alsoReads =
           form_->traits().usesTextures ? constants_ | RangeSet::unionOf(context.textures) : constants_,
       .allocationsIn = ask,
       .mode = shape.mode,
       .devices = deviceModels(context),
       .hintedDevices = shape.devices,
       .chunkBytes = context.coherence.window(0).chunkBytes(),
       .outsideIsPortable = outsideIsPortable(context),
       .texturesArePortable = shape.texturesArePortable,
       .pipelined = pipelined});
  strayPointer = findStrayPointer(context, plans.pointers, *parameters_, arguments);
  known.choices = std::move(plans.choices);
  known.fit = plans.fit;
  known.pointers = std::move(plans.pointers);
  for (const std::uint64_t pointer : known.pointers) context.heap.promote(pointer);
  return known;
}

}  // namespace adsm::runtime
