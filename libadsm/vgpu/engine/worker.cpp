#include "libadsm/vgpu/engine/worker.hpp"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cinttypes>
#include <csetjmp>
#include <cstdio>
#include <mutex>
#include <thread>

#include "libadsm/vgpu/engine/layout.hpp"
#include "libadsm/vgpu/engine/pool.hpp"
#include "libadsm/vgpu/engine/thread_block.hpp"
#include "os/signals.hpp"

namespace adsm::vgpu {
namespace {

// Thread blocks that one worker keeps going while they wait, unless the launch is cooperative.
constexpr std::size_t maxResidentBlocks = 128;

// A thread block may wait for one with a lower index, as GPUs start them about in order. If it can, checking
// mode shuffles them only in windows that one worker can keep going.
constexpr std::uint64_t pollingWindow = 16;

std::uint64_t mix(std::uint64_t x) {
  x = (x + 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 29) * 0x94d049bb133111eb;
  return x ^ x >> 32;
}

// A permutation of [0, count): one of the next power of two, repeated until it lands inside.
std::uint64_t permute(std::uint64_t position, std::uint64_t count, std::uint64_t seed) {
  const std::uint64_t mask = std::bit_ceil(count) - 1;
  const int shift = std::bit_width(mask) / 2 + 1;
  do {
    for (int round = 0; round < 3; ++round) {
      const std::uint64_t key = mix(mix(seed) + round);
      position = (position * (key >> 32 | 1) + key) & mask;
      position ^= position >> shift;
    }
  } while (position >= count);
  return position;
}

struct Grid {
  const Program& program;
  const Program& ofSample;
  const Launch& launch;
  Buffer arguments;
  Sample box;  // of the thread blocks that run
  std::uint64_t blocks = box.extent.volume(), blocksPerClaim = 1;
  std::atomic<std::uint64_t> claimed = 0;
  std::atomic<bool> failed = false;
  std::optional<KernelFailure> failure;  // written by whoever sets `failed`

  ptx::Dim3 blockAt(std::uint64_t position) const {
    if (program.checking) {
      const std::uint64_t window = program.polls && !launch.cooperative ? pollingWindow : blocks;
      const std::uint64_t first = position / window * window;
      position = first + permute(position - first, std::min(window, blocks - first), launch.seed + first);
    }
    const auto [first, extent, alone] = box;
    const std::uint64_t row = position / extent.x;
    return {first.x + static_cast<std::uint32_t>(position % extent.x),
            first.y + static_cast<std::uint32_t>(row % extent.y),
            first.z + static_cast<std::uint32_t>(row / extent.y)};
  }
};

class Worker;
// Read in a signal handler, where the lazy allocation of a loaded library's variable would not be safe.
[[gnu::tls_model("initial-exec")]] thread_local Worker* currentWorker = nullptr;

class Worker {
 public:
  explicit Worker(Grid& grid) : grid_(grid) {
    // The program may have asked this thread, or the one that made it, to flush to zero or round another way.
    fegetmode(&modes_);
    fesetmode(FE_DFL_MODE);
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    currentWorker = nullptr;
    fesetmode(&modes_);
  }

  void work() {
    try {
      if (sigsetjmp(escape_, 0) == 0) {
        runBlocks();
        return;
      }
    } catch (const std::bad_alloc&) {
      kind_ = KernelFailure::Kind::stackOverflow;
      std::snprintf(message_, sizeof message_, "the host has no memory left for its threads");
    }
    currentWorker = nullptr;
    if (faulted_) describeFault();
    if (!grid_.failed.exchange(true))
      grid_.failure = {kind_, "kernel " + grid_.program.name + ": " + message_};
  }

  [[noreturn]] void fail(KernelFailure::Kind kind, const char* message) {
    kind_ = kind;
    std::snprintf(message_, sizeof message_, "%s", message);
    siglongjmp(escape_, 1);
  }

  [[noreturn]] void fault(std::uintptr_t address) {
    faulted_ = true;
    faultAddress_ = address;
    siglongjmp(escape_, 1);
  }

 private:
  void describeFault() {
    const ptx::Dim3 block = running_->index();
    kind_ = KernelFailure::Kind::illegalAddress;
    const int length = std::snprintf(message_, sizeof message_, "block (%u,%u,%u): illegal access", block.x,
                                     block.y, block.z);
    if (faultAddress_ == 0) return;  // the processor does not tell an address that no memory could have
    std::snprintf(message_ + length, sizeof message_ - length, " at address %#" PRIx64,
                  faultAddress_ - grid_.launch.displacement);
  }

  // Only what a thread block does may fault on the kernel's behalf.
  template <typename Action>
  void enter(ThreadBlock& block, Action action) {
    running_ = &block;
    currentWorker = this;
    action();
    currentWorker = nullptr;
  }

  bool startBlock() {
    if (next_ == end_) {
      if (grid_.claimed.load(std::memory_order_relaxed) >= grid_.blocks) return false;
      const std::uint64_t first = grid_.claimed.fetch_add(grid_.blocksPerClaim);
      if (first >= grid_.blocks) return false;
      next_ = first;
      end_ = std::min(first + grid_.blocksPerClaim, grid_.blocks);
    }
    const ptx::Dim3 index = grid_.blockAt(next_++);
    const Sample* sample = grid_.launch.sample;
    const Program& program = sample != nullptr && sample->holds(index) ? grid_.ofSample : grid_.program;
    std::size_t spare = resident_;
    while (spare < blocks_.size() && &blocks_[spare]->program() != &program) ++spare;
    if (spare == blocks_.size())
      blocks_.push_back(std::make_unique<ThreadBlock>(program, grid_.launch, grid_.arguments.data()));
    std::swap(blocks_[spare], blocks_[resident_]);
    ThreadBlock& block = *blocks_[resident_++];
    enter(block, [&] { block.start(index); });
    return true;
  }

  // Returns whether any thread block did more than wait.
  bool giveEachATurn() {
    bool progressed = false;
    for (std::size_t i = 0; i < resident_;) {
      ThreadBlock::Outcome outcome{};
      enter(*blocks_[i], [&] { outcome = blocks_[i]->run(); });
      progressed |= outcome != ThreadBlock::Outcome::waiting;
      if (outcome == ThreadBlock::Outcome::finished) {
        if (grid_.launch.counts != nullptr) blocks_[i]->addTo(*grid_.launch.counts);
        std::swap(blocks_[i], blocks_[--resident_]);
      } else {
        ++i;
      }
    }
    return progressed;
  }

  void runBlocks() {
    const bool cooperative = grid_.launch.cooperative;
    for (std::uint64_t waits = 0; !grid_.failed.load(std::memory_order_relaxed);) {
      if (resident_ == 0 && !startBlock()) return;
      if (giveEachATurn()) {
        waits = 0;
        continue;
      }
      // What they wait for may not have started yet, or may need this processor.
      ++waits;
      const bool hasRoom = cooperative || (waits % 8 == 0 && resident_ < maxResidentBlocks);
      if (!(hasRoom && startBlock()) && waits % 8 == 0) std::this_thread::yield();
    }
  }

  Grid& grid_;
  std::vector<std::unique_ptr<ThreadBlock>> blocks_;  // the resident ones first
  std::size_t resident_ = 0;
  std::uint64_t next_ = 0, end_ = 0;  // positions that it has claimed
  femode_t modes_{};
  const ThreadBlock* running_ = nullptr;
  sigjmp_buf escape_{};
  bool faulted_ = false;
  std::uintptr_t faultAddress_ = 0;
  KernelFailure::Kind kind_{};
  char message_[2048]{};
};

bool onFault(const os::Fault& fault) {
  if (currentWorker != nullptr) currentWorker->fault(fault.address);
  return false;
}

void checkFits(const Program& program, const Launch& launch) {
  const auto require = [&](bool condition, const char* otherwise) {
    if (!condition) throw std::invalid_argument("kernel " + program.name + ": " + otherwise);
  };
  require(launch.block.volume() - 1 < 1024, "a thread block has 1 to 1024 threads");
  require(launch.arguments.size() >= program.argumentBytes, "the launch has too few bytes of arguments");
  require(launch.variables.size() >= program.variables, "the launch lacks the address of a variable");
  require(launch.dynamicSharedBytes <= maxSharedBytes - program.dynamicSharedOffset,
          "too much shared memory");
}

}  // namespace

void failKernel(KernelFailure::Kind kind, const char* message) {
  currentWorker->fail(kind, message);
}

std::optional<KernelFailure> runGrid(const Program& program, const Program& ofSample, const Launch& launch) {
  checkFits(program, launch);
  static std::once_flag once;
  std::call_once(once, os::addFaultHandler, onFault);

  Grid grid{
      program, ofSample, launch, Buffer(launch.arguments.size()),
      launch.sample != nullptr && launch.sample->alone ? *launch.sample : Sample{.extent = launch.grid}};
  std::ranges::copy(launch.arguments, reinterpret_cast<std::byte*>(grid.arguments.data()));
  // Neighbours on one core share cache lines and prefetches. One that may be waited for must start at once.
  if (!program.polls && !launch.cooperative) {
    grid.blocksPerClaim = std::clamp<std::uint64_t>(grid.blocks / (16 * threadCount()), 1, 64);
  }
  // How long one core spins for another must not count as work.
  runOnThreads(program.spins && launch.counts != nullptr ? 1 : grid.blocks, [&] { Worker(grid).work(); });
  return std::move(grid.failure);
}

}  // namespace adsm::vgpu
