#include "libadsm/runtime/launch.hpp"

#include <fmt/format.h>

#include <cstring>

#include "libadsm/runtime/explain.hpp"
#include "libadsm/runtime/hints.hpp"
#include "libadsm/runtime/merger.hpp"
#include "libadsm/runtime/module.hpp"
#include "libadsm/runtime/verify.hpp"
#include "libadsm/trace/cause.hpp"

namespace adsm::runtime {
namespace {

using Bytes = boost::container::small_vector<std::byte, 256>;
using Pointers = boost::container::small_vector<void*, 32>;

constexpr ptx::Dim3 largestGrid{INT32_MAX, 65535, 65535};
constexpr ptx::Dim3 largestBlock{1024, 1024, 64};
constexpr std::uint64_t mostThreads = 1024;

void checkShape(const Kernel& kernel, const Launch& request) {
  const auto check = [&](const char* what, ptx::Dim3 extent, ptx::Dim3 largest) {
    for (int axis = 0; axis < 3; ++axis) {
      if (extent[axis] >= 1 && extent[axis] <= largest[axis]) continue;
      throw Error(adsmErrorInvalidLaunch,
                  fmt::format("cannot launch {}: {}.{} is {}, and must be from 1 to {}",
                              readableName(kernel.name()), what, "xyz"[axis], extent[axis], largest[axis]));
    }
  };
  check("grid", request.grid, largestGrid);
  check("block", request.block, largestBlock);
  if (request.block.volume() > mostThreads) {
    throw Error(adsmErrorInvalidLaunch,
                fmt::format("cannot launch {}: a block has {} threads, and the limit is {}",
                            readableName(kernel.name()), request.block.volume(), mostThreads));
  }
}

// Without the lock: the values may lie in shared memory.
Bytes packArguments(const Kernel& kernel, const ptx::ParameterLayout& layout, void** arguments) {
  Bytes packed(layout.size);
  for (std::size_t index = 0; index < layout.slots.size(); ++index) {
    if (arguments == nullptr || arguments[index] == nullptr) {
      throw Error(
          adsmErrorInvalidValue,
          fmt::format("cannot launch {}: it takes {} arguments, and {} is null", readableName(kernel.name()),
                      layout.slots.size(), arguments == nullptr ? "args" : fmt::format("args[{}]", index)));
    }
    std::memcpy(packed.data() + layout.slots[index].offset, arguments[index], layout.slots[index].size);
  }
  return packed;
}

Pointers pointersInto(std::span<std::byte> arguments, const ptx::ParameterLayout& layout) {
  Pointers pointers;
  for (const ptx::ParameterLayout::Slot& slot : layout.slots)
    pointers.push_back(arguments.data() + slot.offset);
  return pointers;
}

// The driver only says "invalid value".
Error explainRefusal(const transfer::Device& device, const Kernel& kernel, CUfunction function,
                     const Launch& request, CUresult result) {
  const driver::Driver& driver = device.use();
  const std::string name = readableName(kernel.name());
  Error refusal = driver.errorFor(result, "launch " + name);
  int threads = 0, sharedBytes = 0;
  driver.FuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
  driver.FuncGetAttribute(&sharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function);
  if (refusal.sticky() || threads == 0) return refusal;
  if (request.sharedBytes > static_cast<std::size_t>(sharedBytes)) {
    return {
        adsmErrorInvalidLaunch,
        fmt::format("cannot launch {}: it asks for {} bytes of dynamic shared memory, and its limit is {}",
                    name, request.sharedBytes, sharedBytes),
        result};
  }
  if (request.block.volume() > static_cast<std::uint64_t>(threads)) {
    return {adsmErrorInvalidLaunch,
            fmt::format("cannot launch {}: a block has {} threads, and this kernel's limit is {}", name,
                        request.block.volume(), threads),
            result};
  }
  return refusal;
}

// For a launch that the driver has accepted before, and that a feeder thread may make later.
transfer::Fence enqueueAgain(transfer::Queue& queue, CUfunction function, const Launch& request,
                             ptx::Dim3 grid, const Pointers& arguments, std::span<const std::size_t> sizes) {
  constexpr std::size_t alignment = 16;
  Bytes values;
  std::vector<std::size_t> offsets;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    offsets.push_back(values.size());
    values.resize(values.size() + roundUp(sizes[index], alignment));
    std::memcpy(values.data() + offsets.back(), arguments[index], sizes[index]);
  }
  queue.device().submit("launch a kernel", [=,
                                            stream = queue.stream()](const driver::Driver& driver) mutable {
    Pointers pointers;
    for (const std::size_t offset : offsets) pointers.push_back(values.data() + offset);
    const ptx::Dim3 block = request.block;
    return driver.LaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                               static_cast<unsigned>(request.sharedBytes), stream, pointers.data(), nullptr);
  });
  return queue.end();
}

transfer::Fence enqueue(transfer::Queue& queue, const Kernel& kernel, CUfunction function,
                        const Launch& request, ptx::Dim3 grid, void** arguments) {
  const driver::Driver& driver = queue.device().use();
  const ptx::Dim3 block = request.block;
  const auto shared = static_cast<unsigned>(std::min<std::size_t>(request.sharedBytes, INT32_MAX));
  const CUresult result =
      request.cooperative ? driver.LaunchCooperativeKernel(function, grid.x, grid.y, grid.z, block.x, block.y,
                                                           block.z, shared, queue.stream(), arguments)
                          : driver.LaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                                shared, queue.stream(), arguments, nullptr);
  if (result != CUDA_SUCCESS) {
    const Error error = explainRefusal(queue.device(), kernel, function, request, result);
    if (error.sticky()) queue.device().check(result, "launch a kernel");
    throw Error(error);
  }
  return queue.end();
}

// Each loaded module has constants of its own, which follow the one logical copy in the device's window.
void refreshConstants(Context& context, LoadedKernel& loaded, transfer::Queue& queue,
                      const transfer::FenceSet& after) {
  for (LoadedKernel::Constant& constant : loaded.constants) {
    const std::uint64_t version = context.coherence.directory().find(constant.home.begin)->version;
    if (constant.version == version || constant.home.empty()) continue;
    transfer::FenceSet conflicts = after;
    conflicts.add(loaded.launches);
    conflicts.add(loaded.constantsReady);
    const transfer::Device& device = queue.device();
    transfer::enqueueCopy(device, queue.begin(conflicts), {transfer::DeviceAddress{constant.copy}, 0},
                          {context.coherence.engine().onDevice(device.index(), constant.home.begin), 0},
                          constant.home.size(), 1);
    loaded.constantsReady = queue.end();
    constant.version = version;
  }
}

trace::Event kernelEvent(const Context& context, int device, std::uint64_t threadBlocks) {
  const auto place = static_cast<std::int8_t>(device);
  return {.name = context.kernelNames.latest(),
          .track = {trace::Track::Kind::device, place, place},
          .amount = threadBlocks};
}

void launchForeign(Context& context, Kernel& kernel, const Launch& request, std::span<std::byte> arguments,
                   Stream& stream) {
  for (std::size_t offset = 0; offset + sizeof(void*) <= arguments.size(); offset += sizeof(void*)) {
    std::uint64_t word = 0;
    std::memcpy(&word, &arguments[offset], sizeof word);
    if (!context.coherence.arena().range().contains(word)) continue;
    throw Error(
        adsmErrorNoPtx,
        fmt::format(
            "cannot launch {}: it has no PTX, so it cannot follow a pointer to shared memory; build it "
            "with `adsm nvcc`, or pass the address that adsmDeviceAccessBegin gives",
            readableName(kernel.name())));
  }
  transfer::Queue& queue = stream.queue((*context.machine)[0]);
  queue.begin(stream.predecessors(true));
  const transfer::Timed timed(queue, kernelEvent(context, 0, request.grid.volume()));
  Pointers pointers = pointersInto(arguments, kernel.parameters(context));
  stream.append(enqueue(queue, kernel, kernel.onFirstDevice(context), request, request.grid, pointers.data()),
                true);
  context.counters.devices[0].threadBlocks += request.grid.volume();
}

// The host would see a private copy, or take it for the result.
bool mergesInOpenPages(Context& context, const partition::LaunchPlan& plan) {
  return std::ranges::any_of(plan.merges, [&](const partition::LaunchPlan::Merge& merge) {
    const RangeSet bytes(merge.bytes);
    return context.coherence.arena().withFloor(bytes, memory::Protection::none) != bytes;
  });
}

PreparedLaunch& choosePlan(Context& context, Kernel& kernel, const Launch& request,
                           std::span<const std::byte> arguments, Stream& stream) {
  using partition::SplitMode;
  LaunchShape shape{request.grid, request.block, context.settings.split, request.cooperative,
                    hintedDevices(stream)};
  const analysis::KernelTraits& traits = kernel.analysis().traits();
  shape.texturesArePortable = context.textureReplicas.notice(traits, arguments);
  if (shape.mode == SplitMode::automatic && context.splittingWorks == false) shape.mode = SplitMode::never;
  PreparedLaunch& prepared = kernel.plan(context, shape, arguments);
  if (prepared.plan.why.devices > 1 && shape.mode == SplitMode::automatic &&
      !context.splittingWorks.has_value()) {
    context.splittingWorks = selfTestPasses(context);
    if (!*context.splittingWorks) return choosePlan(context, kernel, request, arguments, stream);
  }
  for (std::size_t index = 0; shape.texturesArePortable && index < prepared.plan.parts.size(); ++index) {
    if (!context.textureReplicas.bring(traits, arguments, prepared.claims[index].device, stream))
      return choosePlan(context, kernel, request, arguments, stream);
  }
  if (!mergesInOpenPages(context, prepared.plan)) return prepared;
  shape.mode = SplitMode::never;
  PreparedLaunch& whole = kernel.plan(context, shape, arguments);
  whole.plan.why.obstacle = "it would need a merge in pages that the host may use at any moment";
  return whole;
}

void launchRewritten(Context& context, Kernel& kernel, const Launch& request, std::span<std::byte> arguments,
                     Stream& stream) {
  const PreparedLaunch& prepared = choosePlan(context, kernel, request, arguments, stream);
  const partition::LaunchPlan& plan = prepared.plan;
  Verification verification(context, kernel, request, arguments, stream);
  const Explainer explainer(context);
  context.hasOutsideWork |= prepared.outside;
  const RangeSet skipped = context.policy.beforeLaunch(prepared.claims, prepared.overwritten);
  const auto run = [&] { execute(context, kernel, prepared, skipped, request, arguments, stream); };
  if (plan.why.devices > 1 && plan.parts.back().round == 0 &&
      prepared.acceptedSharedBytes == request.sharedBytes) {
    context.machine->feedTogether(run);
  } else {
    run();
  }
  prepared.acceptedSharedBytes = request.sharedBytes;
  for (std::size_t index = 0; request.isProgramsOwn && index < plan.parts.size(); ++index)
    context.counters.devices[prepared.claims[index].device].threadBlocks += plan.parts[index].threadBlocks;
  if (request.isProgramsOwn && plan.why.devices > 1) ++context.counters.splitLaunches;
  context.policy.afterLaunch(prepared.claims, prepared.overwritten);
  if (request.isProgramsOwn) explainer.tell(kernel, request, arguments, prepared);
  verification.compare(prepared);
}

// The parameter that the rewriter adds, with room for a SubGrid.
Bytes addedParameter(Context& context, const partition::LaunchPlan& plan) {
  Bytes added(sizeof(partition::SubGrid));
  const auto append = [&](std::span<const std::byte> bytes) {
    added.insert(added.end(), bytes.begin(), bytes.end());
  };
  append(std::as_bytes(std::span(plan.bounds)));
  for (const partition::LaunchPlan::Route& route : plan.routes) {
    std::vector<std::uint64_t> starts;
    starts.reserve(route.owners.size());
    for (const partition::Use& owner : route.owners)
      starts.push_back(route.bytes.begin + context.coherence.window(owner.device).offset());
    const partition::RouteTable table(route.bytes.begin, route.bytes.size(), route.blockBytes, starts);
    append(std::as_bytes(std::span(&table, 1)));
  }
  return added;
}

std::vector<std::size_t> argumentSizes(const ptx::ParameterLayout& layout, const partition::LaunchPlan& plan,
                                       const partition::LaunchPlan::Part& part, std::size_t addedBytes) {
  std::vector<std::size_t> sizes(layout.slots.size());
  std::ranges::transform(layout.slots, sizes.begin(), &ptx::ParameterLayout::Slot::size);
  if (plan.variant.byIteration) sizes.push_back(std::span(part.iterations).size_bytes());
  sizes.push_back(addedBytes);
  return sizes;
}

// Queues the parts from `first` up to `last`, whose data is on the devices all at once.
void executeRound(Context& context, Kernel& kernel, const PreparedLaunch& prepared, std::size_t first,
                  std::size_t last, const RangeSet& skipped, const Launch& request,
                  std::span<std::byte> arguments, Stream& stream) {
  const partition::LaunchPlan& plan = prepared.plan;
  const std::span owners = std::span(prepared.claims).subspan(plan.parts.size());
  const std::span claims = std::span(prepared.claims).subspan(first, last - first + owners.size());
  // All that can be refused comes before the first sub-grid, so that a launch happens whole or not at all.
  boost::container::small_vector<LoadedKernel*, ADSM_MAX_DEVICES> loaded;
  for (const memory::Claim& claim : claims.first(last - first))
    loaded.push_back(&kernel.load(context, plan.variant, claim.device));
  Merger merger(context, plan, stream);
  memory::Conflicts all = context.coherence.prepare(claims, skipped);
  const std::span conflicts(all.data(), all.size());
  for (transfer::FenceSet& fences : conflicts.first(last - first)) {
    fences.add(stream.predecessors(prepared.outside));
    for (const transfer::FenceSet& remote : conflicts.last(owners.size())) fences.add(remote);
  }
  merger.begin(conflicts);

  Bytes added = addedParameter(context, plan);
  Pointers pointers = pointersInto(arguments, kernel.parameters(context));
  if (plan.variant.byIteration) pointers.push_back(nullptr);
  pointers.push_back(added.data());

  transfer::FenceSet parts;
  for (std::size_t index = 0; index < last - first; ++index) {
    const memory::Claim& claim = claims[index];
    const partition::LaunchPlan::Part& part = plan.parts[first + index];
    LoadedKernel& code = *loaded[index];
    transfer::Queue& queue = stream.queue((*context.machine)[claim.device]);
    refreshConstants(context, code, queue, conflicts[index]);
    conflicts[index].add(code.constantsReady);

    const TextureReplicas::Handles textures(context, kernel.analysis().traits(), arguments, claim.device);
    const partition::SubGrid subGrid{part.box.begin, request.grid};
    std::memcpy(added.data(), &subGrid, sizeof subGrid);
    if (plan.variant.byIteration)
      pointers.rbegin()[1] = const_cast<partition::IterationRange*>(part.iterations.data());
    const bool repeat = prepared.claims.size() == 1 && prepared.lastRun.queue == &queue &&
                        prepared.lastRun.position == queue.last().position;
    const bool together = transfer::Machine::isCollecting();
    queue.begin(conflicts[index], (repeat && !prepared.outside) || (together && parts.covers(queue.last())));
    const transfer::Fence done = [&] {
      const transfer::Timed timed(queue, kernelEvent(context, claim.device, part.threadBlocks));
      return together ? enqueueAgain(queue, code.function, request, part.box.extent(), pointers,
                                     argumentSizes(kernel.parameters(context), plan, part, added.size()))
                      : enqueue(queue, kernel, code.function, request, part.box.extent(), pointers.data());
    }();
    prepared.lastRun = done;
    context.coherence.commit(claim, done, kernel.communicates());
    for (const memory::Claim& owner : owners) context.coherence.commit(owner, done);
    code.launches.add(done);
    parts.add(done);
    stream.append(done, prepared.outside);
    if (++context.partsQueued > 1) driver::clock::charge(adsmVirtualCalled);
  }
  merger.finish(parts);
  // Recorded now, so that the devices need not wait for each other's calls in the next launch.
  if (!transfer::Machine::isCollecting()) return;
  for (const transfer::Fence done : parts) {
    if (!done.knownDone()) done.queue->eventFor(done.position);
  }
}

}  // namespace

void execute(Context& context, Kernel& kernel, const PreparedLaunch& prepared, const RangeSet& skipped,
             const Launch& request, std::span<std::byte> arguments, Stream& stream) try {
  context.partsQueued = 0;
  const std::vector<partition::LaunchPlan::Part>& parts = prepared.plan.parts;
  std::optional<RangeSet> unwritten;  // of `skipped`, by the rounds so far
  for (std::size_t first = 0, last = 0; first < parts.size(); first = last) {
    while (last < parts.size() && parts[last].round == parts[first].round) ++last;
    context.coherence.asOneOperation([&] {
      executeRound(context, kernel, prepared, first, last, unwritten ? *unwritten : skipped, request,
                   arguments, stream);
    });
    for (std::size_t index = first; index < last && last < parts.size(); ++index)
      unwritten = (unwritten ? *unwritten : skipped) - prepared.claims[index].written;
  }
} catch (const Error& error) {
  if (error.sticky() || context.partsQueued == 0) throw;
  throw Error(error.code(),
              fmt::format("{}. A part of the grid of {} has run, so what it writes is incomplete",
                          error.what(), readableName(kernel.name())),
              error.driverResult());
}

void launch(const Launch& given) {
  const Launch request = given;
  Session session(Session::Needs::devices, trace::Activity::launch);
  const trace::Because because(trace::cause::kernel);
  Kernel& kernel = lookUpKernel(request.kernel);
  checkShape(kernel, request);
  const ptx::ParameterLayout& layout = kernel.parameters(*session);

  session.lock().unlock();
  Bytes packed = packArguments(kernel, layout, request.arguments);
  session.lock().lock();

  Stream& stream = enterStream(session, request.stream);
  std::vector<const Kernel*>& unfinished = session->unfinishedKernels;
  if (std::find(unfinished.begin(), unfinished.end(), &kernel) == unfinished.end())
    unfinished.push_back(&kernel);
  if (trace::timeline != nullptr)
    session.span().name(session->kernelNames.noteLaunch(kernel.name()),
                        session.machine().timers->canAfford());
  const std::span arguments(packed.data(), packed.size());
  if (kernel.module().hasPtx(*session)) {
    launchRewritten(*session, kernel, request, arguments, stream);
  } else {
    launchForeign(*session, kernel, request, arguments, stream);
  }
  if (request.isProgramsOwn) ++session->counters.launches;
}

}  // namespace adsm::runtime
