#include "libadsm/vgpu/engine/thread_block.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <utility>

#include "libadsm/vgpu/engine/builtins.hpp"
#include "libadsm/vgpu/engine/layout.hpp"
#include "libadsm/vgpu/engine/worker.hpp"

namespace adsm::vgpu {
namespace {

using Failure = KernelFailure::Kind;

constexpr int poison = 0xfb;  // a huge float, a negative integer and a wild pointer

// Shared memory has this much on either side, for wrapped addresses and the offsets and strides that add to
// them.
constexpr std::size_t sharedMargin = (std::size_t{1} << (adsmSharedAddressBits - 1)) + 32 * 1024;
constexpr std::size_t sharedBufferBytes = 2 * sharedMargin + maxSharedBytes;

// A loop that does not seem to poll still lets others run now and then.
constexpr std::uint32_t iterationLimit = 1 << 16;

// A callee's steps count as being at its call.
bool isEarlier(Path a, Path b) {
  while (a.frame != b.frame) {
    Path& deeper = a.frame->depth >= b.frame->depth ? a : b;
    deeper = {deeper.frame->caller, deeper.frame->callStep, 0};
  }
  return a.step < b.step;
}

[[gnu::noinline]] void insertAmongReady(Warp& warp, Path path) {
  Path* position = warp.ready.end();
  for (; position != warp.ready.begin() && !isEarlier(path, position[-1]); --position) {
    if (position[-1].step == path.step && position[-1].frame == path.frame) {
      position[-1].lanes |= path.lanes;
      return;
    }
  }
  for (Path* later = warp.ready.end(); later != position; --later) *later = later[-1];
  *position = path;
  ++warp.ready.count;
}

void makeReady(Warp& warp, Path path) {
  if (warp.ready.count != 0) return insertAmongReady(warp, path);
  warp.ready.items[0] = path;
  warp.ready.count = 1;
}

// Calls `body` with each distinct AdsmWarp::value among the lanes, and the lanes that have it.
template <typename Body>
void forEachValue(const Warp& warp, LaneMask lanes, Body body) {
  while (lanes != 0) {
    const int lane = std::countr_zero(lanes);
    const std::uint64_t value = std::uint64_t{warp.selector[lane]} << 32 | warp.value[lane];
    const LaneMask same = lanesLike(warp, lanes, lane);
    lanes &= ~same;
    body(value, same);
  }
}

}  // namespace

Buffer::Buffer(std::size_t size) : data_(nullptr), size_(size) {
  constexpr std::size_t alignment = 128;
  if (size == 0) return;
  storage_ = std::make_unique_for_overwrite<char[]>(size + alignment);
  data_ = reinterpret_cast<char*>(alignUp(reinterpret_cast<std::uintptr_t>(storage_.get()), alignment));
}

void failAt(const Warp& warp, unsigned lane, KernelFailure::Kind kind, const char* format, ...) {
  char text[2048];
  const ptx::Dim3 block = warp.owner->index();
  const int length = std::snprintf(text, sizeof text, "block (%u,%u,%u), thread (%u,%u,%u): ", block.x,
                                   block.y, block.z, warp.tid[0][lane], warp.tid[1][lane], warp.tid[2][lane]);
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text + length, sizeof text - length, format, arguments);
  va_end(arguments);
  failKernel(kind, text);
}

ThreadBlock::ThreadBlock(const Program& program, const Launch& launch, const char* arguments)
    : program_(program),
      launch_(launch),
      shared_(sharedBufferBytes),
      uniforms_(program.uniforms * sizeof(std::uint64_t)),
      warps_((launch.block.volume() + adsmLanes - 1) / adsmLanes) {
  state_.host = &hostFunctions;
  state_.arguments = arguments;
  state_.variables = launch.variables.data();
  state_.uniforms = reinterpret_cast<std::uint64_t*>(uniforms_.data());
  state_.shared = shared_.data() + sharedMargin;
  state_.displacement = launch.displacement;
  state_.dynamicSharedBytes = launch.dynamicSharedBytes;
  state_.sharedBytes = program.dynamicSharedOffset + launch.dynamicSharedBytes;
  std::ranges::copy(launch.envreg, state_.envreg);
  for (int axis = 0; axis < 3; ++axis) {
    state_.nctaid[axis] = launch.grid[axis];
    state_.ntid[axis] = launch.block[axis];
  }

  const std::size_t stackBytes = program.stackBytes + program.allocaBytes;
  stacks_ = Buffer(warps_.size() * adsmLanes * stackBytes);
  ptx::Dim3 thread{0, 0, 0};
  for (std::uint32_t i = 0; i < warps_.size(); ++i) {
    Warp& warp = warps_[i];
    warp.owner = this;
    warp.block = &state_;
    warp.index = i;
    warp.stackBytes = stackBytes;
    warp.stacks = stacks_.data() + stackBytes * adsmLanes * i;
    warp.root.routine = &program.routines[program.kernel];
    warp.root.rows = Buffer(warp.root.routine->rowBytes);
    for (int lane = 0; lane < adsmLanes && thread.z < launch.block.z; ++lane) {
      warp.root.lanes |= 1U << lane;
      for (int axis = 0; axis < 3; ++axis) warp.tid[axis][lane] = thread[axis];
      for (int axis = 0; ++thread[axis] == launch.block[axis] && axis < 2; ++axis) thread[axis] = 0;
    }
  }
}

void ThreadBlock::start(ptx::Dim3 index) {
  for (int axis = 0; axis < 3; ++axis) state_.ctaid[axis] = index[axis];
  state_.operations = state_.doubleOperations = state_.bytes = 0;
  const Routine& kernel = program_.routines[program_.kernel];
  if (kernel.extentBytes > program_.stackBytes) failKernel(Failure::stackOverflow, "its stack is too large");
  if (program_.checking) std::memset(state_.shared, poison, state_.sharedBytes);
  forEachLane(std::exchange(busyBarriers_, 0), [&](int number) { barriers_[number] = {}; });
  for (Warp& warp : warps_) {
    liveWarps_ |= 1U << warp.index;
    warp.live = warp.root.lanes;
    warp.polling = warp.iterations = warp.polledInIteration = 0;
    warp.ready.push({&warp.root, kernel.entry, warp.live});
    if (program_.allocaBytes != 0) std::ranges::fill(warp.allocated, 0);
    if (program_.checking && kernel.frameBytes != 0) {
      forEachLane(warp.live, [&](int lane) {
        std::memset(warp.stacks + std::size_t{warp.stackBytes} * lane, poison, kernel.frameBytes);
      });
    }
  }
  if (program_.preamble != nullptr) program_.preamble(warps_.data(), nullptr, 1, 0);
}

void ThreadBlock::addTo(Counts& counts) const {
  counts.operations += state_.operations;
  if (state_.doubleOperations != 0) counts.doubleOperations += state_.doubleOperations;
  counts.bytes += state_.bytes;
  if (launch_.sample != nullptr && launch_.sample->holds(index())) counts.bytesOfSample += state_.bytes;
  for (std::uint64_t longest = counts.operationsOfLongestBlock;
       longest < state_.operations &&
       !counts.operationsOfLongestBlock.compare_exchange_weak(longest, state_.operations);) {
  }
}

ThreadBlock::Outcome ThreadBlock::run() {
  for (int round = 0; round < 256; ++round) {
    bool ran = false;
    bool parked = false;
    forEachLane(liveWarps_ & ~blockedWarps_, [&](int index) {
      ran |= warps_[index].hasWork();
      parked |= runWarp(warps_[index]);
    });
    if (liveWarps_ == 0) return Outcome::finished;
    if (parked) return Outcome::waiting;
    if (!ran) breakDeadlock();
  }
  return Outcome::busy;
}

// Returns whether it parked a path.
[[gnu::always_inline]] inline bool ThreadBlock::runWarp(Warp& warp) {
  while (warp.ready.count != 0 && (blockedWarps_ >> warp.index & 1) == 0) {
    const bool turnIsOver = runEarliestPath(warp);
    if (turnIsOver && warp.parked.count == 0) return false;
  }
  for (const Path& path : warp.parked) makeReady(warp, path);
  return std::exchange(warp.parked.count, 0) != 0;
}

// Runs it for as long as it is the only one and goes forwards. Returns as follow does.
[[gnu::always_inline]] inline bool ThreadBlock::runEarliestPath(Warp& warp) {
  const Path& path = warp.ready.items[--warp.ready.count];
  const Step* const steps = program_.steps.data();
  Frame* const frame = path.frame;
  const LaneMask lanes = path.lanes;
  warp.running = frame;
  for (std::uint32_t position = path.step;;) {
    const AdsmStep code = steps[position].code;
    LaneMask taken = code != nullptr ? code(&warp, frame->rows.data(), lanes, frame->base) : lanes;
    warp.polledInIteration |= steps[position].polling;
    if (warp.stepsAhead != 0) position += std::exchange(warp.stepsAhead, 0);
    const Step& step = steps[position];

    if (step.exit == Exit::warpCollective && taken != 0 && meetAtOnce(warp, step, taken)) taken = 0;

    if (taken == 0 || (taken == lanes && step.exit == Exit::branch)) {
      const std::uint32_t target = taken == 0 ? step.next : step.target;
      if (target <= position || warp.ready.count != 0) return follow(warp, {frame, position, lanes}, target);
      position = target;
    } else if (taken == lanes && step.exit == Exit::exit) {
      retire(warp, {frame, position, lanes});
      return false;
    } else if (taken == warp.live && step.exit == Exit::barrier) {
      follow(warp, {frame, position, lanes}, step.next);
      arriveAtBarrier(warp, position, std::countr_zero(lanes));
      return false;
    } else {
      const bool turnIsOver = taken != lanes && follow(warp, {frame, position, lanes & ~taken}, step.next);
      if (step.exit == Exit::branch) return follow(warp, {frame, position, taken}, step.target) || turnIsOver;
      takeExit(warp, {frame, position, taken});
      return turnIsOver;
    }
  }
}

// Returns whether the next warp should have a turn. Warps that go through a loop over global memory side by
// side use the caches as they would on a GPU.
[[gnu::always_inline]] inline bool ThreadBlock::follow(Warp& warp, Path path, std::uint32_t target) {
  const bool loops = target <= std::exchange(path.step, target);
  if (loops) {
    warp.polling += std::exchange(warp.polledInIteration, 0);
    if (warp.polling >= pollingLimit || ++warp.iterations == iterationLimit) {
      warp.polling = warp.iterations = 0;
      warp.parked.push(path);
      return false;
    }
  }
  makeReady(warp, path);
  return loops && program_.steps[target].usesGlobalMemory;
}

void ThreadBlock::release(Warp& warp, LaneMask lanes) {
  for (std::uint32_t i = warp.waiting.count; i-- != 0;) {
    Path& path = warp.waiting.items[i];
    const Path released{path.frame, path.step, path.lanes & lanes};
    if (released.lanes == 0) continue;
    path.lanes &= ~lanes;
    if (path.lanes == 0) path = warp.waiting.items[--warp.waiting.count];
    follow(warp, released, program_.steps[released.step].next);
  }
}

void ThreadBlock::takeExit(Warp& warp, Path path) {
  const Step& step = program_.steps[path.step];
  const int first = std::countr_zero(path.lanes);
  switch (step.exit) {
    case Exit::branch: break;
    case Exit::indexedBranch:
      forEachValue(warp, path.lanes, [&](std::uint64_t index, LaneMask lanes) {
        if (index >= step.targets.size()) {
          failAt(warp, std::countr_zero(lanes), Failure::illegalAddress, "brx.idx has no target %" PRIu64,
                 index);
        }
        follow(warp, {path.frame, path.step, lanes}, step.targets[index]);
      });
      break;
    case Exit::call: call(warp, path, step.target); break;
    case Exit::indirectCall:
      forEachValue(warp, path.lanes, [&](std::uint64_t address, LaneMask lanes) {
        const std::uint64_t index =
            (address - functionAddress(0)) / (functionAddress(1) - functionAddress(0));
        if (index >= program_.routines.size() || functionAddress(index) != address ||
            !program_.routines[index].callable) {
          failAt(warp, std::countr_zero(lanes), Failure::illegalAddress,
                 "call of %#" PRIx64 ", which is not a function's address", address);
        }
        call(warp, {path.frame, path.step, lanes}, index);
      });
      break;
    case Exit::return_:
      follow(warp, {path.frame->caller, path.frame->callStep, path.lanes},
             program_.steps[path.frame->callStep].next);
      leave(path.frame, path.lanes);
      break;
    case Exit::exit: retire(warp, path); break;
    case Exit::trap: failAt(warp, first, Failure::trap, "trap at PTX line %u", step.line);
    case Exit::warpCollective:
      warp.waiting.push(path);
      meetInWarp(warp, false);
      break;
    case Exit::barrier:
      warp.waiting.push(path);
      gatherAtBarrier(warp);
      break;
  }
}

void ThreadBlock::call(Warp& warp, const Path& path, std::uint32_t function) {
  const Routine& routine = program_.routines[function];
  const std::uint32_t base = path.frame->base + path.frame->routine->frameBytes;
  const auto memoryOf = [&](int lane) { return warp.stacks + std::size_t{warp.stackBytes} * lane + base; };
  if (!routine.callable || base + routine.extentBytes > program_.stackBytes) {
    failAt(warp, std::countr_zero(path.lanes), Failure::stackOverflow,
           "a call at depth %u overflows the thread's stack of %u bytes", path.frame->depth + 1,
           program_.stackBytes);
  }
  if (routine.builtin != Builtin::none) {
    forEachLane(path.lanes, [&](int lane) { callBuiltin(routine.builtin, warp, lane, memoryOf(lane)); });
    follow(warp, path, program_.steps[path.step].next);
    return;
  }

  if (freeFrames_.empty()) freeFrames_.push_back(frames_.emplace_back(std::make_unique<Frame>()).get());
  Frame& frame = *freeFrames_.back();
  freeFrames_.pop_back();
  if (frame.rows.size() < routine.rowBytes) frame.rows = Buffer(routine.rowBytes);
  frame.caller = path.frame;
  frame.callStep = path.step;
  frame.depth = path.frame->depth + 1;
  frame.base = base;
  frame.routine = &routine;
  frame.lanes = path.lanes;
  if (program_.checking) {
    forEachLane(path.lanes, [&](int lane) {
      std::memset(memoryOf(lane) + routine.slotBytes, poison, routine.frameBytes - routine.slotBytes);
    });
  }
  makeReady(warp, {&frame, routine.entry, path.lanes});
}

void ThreadBlock::leave(Frame* frame, LaneMask lanes) {
  frame->lanes &= ~lanes;
  if (frame->lanes == 0) freeFrames_.push_back(frame);
}

// Nobody waits for a thread that has ended.
void ThreadBlock::retire(Warp& warp, const Path& path) {
  for (Frame* frame = path.frame; frame != &warp.root; frame = frame->caller) leave(frame, path.lanes);
  warp.live &= ~path.lanes;
  if (warp.waiting.count != 0) {
    meetInWarp(warp, false);
    gatherAtBarrier(warp);
  }
  if (warp.live != 0) return;
  liveWarps_ &= ~(1U << warp.index);
  forEachLane(busyBarriers_, [&](int number) { openBarrierIfFull(number); });
}

char* ThreadBlock::check(Warp& warp, unsigned lane, std::uint64_t address, AccessDescription access) const {
  using ptx::Space;
  char* const stack = warp.stacks + std::size_t{warp.stackBytes} * lane;
  char* const arguments = const_cast<char*>(state_.arguments);
  char* const pointer = reinterpret_cast<char*>(address + state_.displacement);
  const auto distance = [&](const char* from) {
    return reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(from);
  };
  Space space = access.space;
  std::uint64_t offset =
      space == Space::global || space == Space::constant ? address : std::uint32_t(address);
  if (space == Space::generic) {
    space = distance(shared_.data()) < shared_.size()        ? Space::shared
            : distance(stacks_.data()) < stacks_.size()      ? Space::local
            : distance(arguments) < launch_.arguments.size() ? Space::param
                                                             : Space::global;
    offset = space == Space::global ? address
                                    : distance(space == Space::shared  ? state_.shared
                                               : space == Space::local ? stack
                                                                       : arguments);
  }

  static constexpr const char* verbs[] = {"read", "write", "atomic access"};
  const auto refuse = [&](Failure failure, const char* why) {
    char name[16]{};  // not a string, which failing would not free
    ptx::nameOf(space).copy(name, sizeof name - 1);
    failAt(warp, lane, failure, "%s %s of %u bytes at %s address %#" PRIx64, why,
           verbs[static_cast<int>(access.kind)], unsigned{access.size}, name, offset);
  };
  const auto within = [&](std::uint64_t begin, std::uint64_t end) {
    return offset >= begin && offset < end && access.size <= end - offset;
  };
  if (program_.checking && (offset & (access.size - 1)) != 0)
    refuse(Failure::misalignedAddress, "misaligned");
  switch (space) {
    case Space::shared:
      if (!within(0, state_.sharedBytes)) refuse(Failure::illegalAddress, "out-of-range");
      return state_.shared + offset;
    case Space::local:
      if (!within(0, warp.running->base + warp.running->routine->frameBytes) &&
          (program_.allocaBytes == 0 ||
           !within(program_.stackBytes, program_.stackBytes + warp.allocated[lane]))) {
        refuse(Failure::illegalAddress, "out-of-range");
      }
      return stack + offset;
    case Space::param:
      if (!within(0, launch_.arguments.size())) refuse(Failure::illegalAddress, "out-of-range");
      return arguments + offset;
    default:
      if (launch_.observer != nullptr && !isOnDeviceHeap(pointer, access.size) &&
          !launch_.observer->allow({address, access.size, access.kind, index()})) {
        refuse(Failure::illegalAddress, "illegal");
      }
      return pointer;
  }
}

}  // namespace adsm::vgpu
