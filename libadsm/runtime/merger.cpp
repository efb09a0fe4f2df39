#include "libadsm/runtime/merger.hpp"

#include <bit>

#include "libadsm/partition/combine.hpp"
#include "libadsm/runtime/kernel.hpp"
#include "libadsm/trace/cause.hpp"

namespace adsm::runtime {
namespace {

using partition::Combiner;
using transfer::DeviceAddress;

struct Kernels {
  CUfunction combine = nullptr, clear = nullptr;
};

struct DeviceState {
  std::map<Combiner, Kernels> kernels;
  transfer::Fence scratchFree;
};

DeviceState& stateOf(int device) {
  static auto* const states = new std::array<DeviceState, ADSM_MAX_DEVICES>;
  return (*states)[device];
}

bool hasTwin(Combiner combiner) {
  return combiner.operation == Combiner::Operation::store;
}

const Kernels& kernelsFor(const transfer::Device& device, Combiner combiner) {
  std::map<Combiner, Kernels>& known = stateOf(device.index()).kernels;
  if (const auto found = known.find(combiner); found != known.end()) return found->second;
  CUmodule module = loadPtx(device, partition::combinerPtx(combiner), "combine");
  Kernels kernels;
  device.check(device.use().ModuleGetFunction(&kernels.combine, module, "combine"), "find a kernel");
  if (!hasTwin(combiner))
    device.check(device.use().ModuleGetFunction(&kernels.clear, module, "clear"), "find a kernel");
  return known[combiner] = kernels;
}

void forEachDevice(std::uint32_t devices, const auto& visit) {
  for (; devices != 0; devices &= devices - 1) visit(std::countr_zero(devices));
}

memory::Claim writing(int device, Range bytes) {
  return {device, RangeSet(bytes), RangeSet(bytes)};
}

}  // namespace

Merger::Merger(Context& context, const partition::LaunchPlan& plan, Stream& stream)
    : context_(context), plan_(plan), stream_(stream) {
  for (const Merge& merge : plan.merges) {
    forEachDevice(merge.others | 1U << merge.owner, [&](int device) {
      context.coherence.withRoom(device, [&] { kernelsFor((*context.machine)[device], merge.combiner); });
    });
    const memory::Window& window = context.coherence.window(merge.owner);
    CUdeviceptr& next = freeScratch_[merge.owner];
    if (next == 0) next = window.scratch() + window.offset();
    twins_.push_back(next);
    if (hasTwin(merge.combiner)) next += roundUp(merge.bytes.size(), layoutGrain);
  }
}

transfer::Queue& Merger::queueOf(int device) const {
  return stream_.queue((*context_.machine)[device]);
}

void Merger::run(CUfunction kernel, int device, const Merge& merge, CUdeviceptr other,
                 CUdeviceptr twin) const {
  constexpr unsigned threads = 256;
  DeviceAddress own = context_.coherence.engine().onDevice(device, merge.bytes.begin);
  std::uint64_t count = merge.bytes.size() / ptx::sizeOf(merge.combiner.type);
  std::uint64_t copies = other != 0 ? merge.copiesAtOnce() : 1,
                stride = roundUp(merge.bytes.size(), layoutGrain);
  const transfer::Queue& queue = queueOf(device);
  const auto blocks = static_cast<unsigned>(roundUp(count, threads) / threads);
  queue.device().submit(
      "merge the devices' copies", [=, stream = queue.stream()](const driver::Driver& driver) mutable {
        std::array<void*, 6> arguments{&own, &other, &twin, &count, &copies, &stride};
        return driver.LaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, arguments.data(), nullptr);
      });
}

void Merger::begin(std::span<const transfer::FenceSet> conflicts) {
  const auto open = [&](int device) {
    const auto part = std::ranges::find(plan_.parts, device, &partition::Use::device);
    transfer::FenceSet after = conflicts[part - plan_.parts.begin()];
    after.add(stateOf(device).scratchFree);
    return queueOf(device).begin(after);
  };
  memory::Coherence& coherence = context_.coherence;
  for (std::size_t index = 0; index < plan_.merges.size(); ++index) {
    const Merge& merge = plan_.merges[index];
    if (hasTwin(merge.combiner)) {
      transfer::enqueueCopy(
          (*context_.machine)[merge.owner], open(merge.owner), {DeviceAddress{twins_[index]}, 0},
          {coherence.engine().onDevice(merge.owner, merge.bytes.begin), 0}, merge.bytes.size(), 1);
      const transfer::Fence copied = stateOf(merge.owner).scratchFree = queueOf(merge.owner).end();
      coherence.commit({merge.owner, RangeSet(merge.bytes)}, copied);
      continue;
    }
    // The owner's copy stays the valid one, even if the launch is then refused.
    forEachDevice(merge.others, [&](int device) {
      open(device);
      run(kernelsFor((*context_.machine)[device], merge.combiner).clear, device, merge, 0, 0);
      coherence.commit(writing(device, merge.bytes), queueOf(device).end());
      coherence.commit(writing(merge.owner, merge.bytes), {});
    });
  }
}

void Merger::finish(const transfer::FenceSet& parts) {
  const trace::Because because(trace::cause::merge);
  memory::Coherence& coherence = context_.coherence;
  for (std::size_t index = 0; index < plan_.merges.size(); ++index) {
    const Merge& merge = plan_.merges[index];
    transfer::Queue& queue = queueOf(merge.owner);
    const CUdeviceptr arrived = freeScratch_[merge.owner];
    transfer::FenceSet after = parts;
    after.add(stateOf(merge.owner).scratchFree);
    CUstream stream = queue.begin(after);
    std::uint64_t waiting = 0;
    forEachDevice(merge.others, [&](int device) {
      const memory::Region* region = coherence.directory().find(merge.bytes.begin);
      const transfer::Timed timed(
          queue, transfer::copyEvent(device, merge.owner, merge.bytes.size(), tagOf(region)));
      transfer::enqueuePeerCopy(
          queue.device(), stream,
          {DeviceAddress{arrived + waiting * roundUp(merge.bytes.size(), layoutGrain)}, 0},
          (*context_.machine)[device], {coherence.engine().onDevice(device, merge.bytes.begin), 0},
          merge.bytes.size(), 1);
      countCopy(context_.counters, false, false, merge.bytes.size());
      memory::Ledger::noteCopy(region, device, merge.owner, RangeSet(merge.bytes));
      if (++waiting < merge.copiesAtOnce()) return;
      waiting = 0;
      run(kernelsFor(queue.device(), merge.combiner).combine, merge.owner, merge, arrived, twins_[index]);
    });
    const transfer::Fence done = stateOf(merge.owner).scratchFree = queue.end();
    forEachDevice(merge.others, [&](int device) { coherence.commit({device, RangeSet(merge.bytes)}, done); });
    coherence.commit(writing(merge.owner, merge.bytes), done);
    stream_.append(done, false);
  }
}

}  // namespace adsm::runtime
