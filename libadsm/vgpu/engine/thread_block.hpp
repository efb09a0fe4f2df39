// Runs one thread block on one CPU thread. It has no stack of its own, so it can be set aside at no cost.
//
// The lanes of a warp that are at the same step form a path, and run together. A warp runs its earliest path,
// so paths that part meet again. A path that keeps polling memory is parked, so that whoever it waits for can
// run.
//
// A failure leaves by a long jump (see worker.hpp): no function here may hold an object with a destructor
// then.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include "libadsm/vgpu/engine/program.hpp"

namespace adsm::vgpu {

template <typename Body>
void forEachLane(LaneMask mask, Body body) {
  for (; mask != 0; mask &= mask - 1) body(std::countr_zero(mask));
}

// Uninitialised memory, aligned for any variable or vector.
class Buffer {
 public:
  explicit Buffer(std::size_t size = 0);
  char* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  std::unique_ptr<char[]> storage_;
  char* data_;
  std::size_t size_;
};

// One call of a function, by some lanes of a warp.
struct Frame {
  Buffer rows;
  Frame* caller = nullptr;
  std::uint32_t callStep = 0;  // in the caller
  std::uint32_t depth = 0;
  std::uint32_t base = 0;  // the local address of its variables
  const Routine* routine = nullptr;
  LaneMask lanes = 0;  // that have not left it
};

struct Path {
  Frame* frame;
  std::uint32_t step;
  LaneMask lanes;
};

// A lane is in one path, so there are never more than 32.
struct Paths {
  std::uint32_t count = 0;
  std::array<Path, adsmLanes> items;

  Path* begin() { return items.data(); }
  Path* end() { return items.data() + count; }
  void push(Path path) { items[count++] = path; }
};

class ThreadBlock;

struct alignas(64) Warp : AdsmWarp {
  Warp() : AdsmWarp{} {}  // leaves the unused paths as they are
  ThreadBlock* owner = nullptr;
  const Frame* running = nullptr;
  LaneMask live = 0;
  std::uint32_t polling = 0, iterations = 0;  // since a path was last parked
  std::uint32_t polledInIteration = 0;
  std::uint32_t barrierStep = 0;  // where it last arrived
  Frame root;
  Paths ready;    // latest first
  Paths parked;   // until the warp's next turn
  Paths waiting;  // at the exits of their steps, for other lanes

  bool hasWork() const { return ready.count + parked.count != 0; }
};

class ThreadBlock {
 public:
  enum class Outcome : std::uint8_t { finished, busy, waiting };

  // `arguments` is the launch's, aligned.
  ThreadBlock(const Program& program, const Launch& launch, const char* arguments);

  void start(ptx::Dim3 index);
  Outcome run();  // for a short while

  const Program& program() const { return program_; }
  void addTo(Counts& counts) const;  // once it has finished
  ptx::Dim3 index() const { return {state_.ctaid[0], state_.ctaid[1], state_.ctaid[2]}; }
  char* check(Warp& warp, unsigned lane, std::uint64_t address, AccessDescription access) const;

 private:
  struct Barrier {
    std::uint32_t waitingWarps = 0;  // as a mask
    std::uint32_t arrivals = 0;
    std::uint32_t threads = 0;            // 0 for all
    std::uint32_t votes = 0, voters = 0;  // of bar.red
  };

  bool runWarp(Warp& warp);
  bool runEarliestPath(Warp& warp);
  bool follow(Warp& warp, Path path, std::uint32_t target);
  void takeExit(Warp& warp, Path path);
  void call(Warp& warp, const Path& path, std::uint32_t function);
  void leave(Frame* frame, LaneMask lanes);
  void retire(Warp& warp, const Path& path);

  // In synchronisation.cpp.
  static bool meetAtOnce(Warp& warp, const Step& step, LaneMask lanes);
  void meetInWarp(Warp& warp, bool evenIfIncomplete);
  void gatherAtBarrier(Warp& warp);
  void arriveAtBarrier(Warp& warp, std::uint32_t position, int lane);
  void openBarrierIfFull(std::uint32_t number);
  void release(Warp& warp, LaneMask lanes);
  void breakDeadlock();

  const Program& program_;
  const Launch& launch_;
  AdsmBlock state_{};
  Buffer shared_, stacks_, uniforms_;
  std::vector<Warp> warps_;
  std::uint32_t liveWarps_ = 0, blockedWarps_ = 0, busyBarriers_ = 0;  // as masks
  std::array<Barrier, 16> barriers_;
  std::vector<std::unique_ptr<Frame>> frames_;
  std::vector<Frame*> freeFrames_;
};

LaneMask lanesLike(const Warp& warp, LaneMask lanes, int lane);  // that have its wide value

// Ends the kernel. The message starts with the kernel's name and the thread's position; `format` is printf's.
[[noreturn, gnu::format(printf, 4, 5)]] void failAt(const Warp& warp, unsigned lane, KernelFailure::Kind kind,
                                                    const char* format, ...);

}  // namespace adsm::vgpu
