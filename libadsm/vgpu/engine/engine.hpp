// Runs PTX kernels on the CPU, as compiled code. It knows nothing of devices, streams or the driver API.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

#include "libadsm/ptx/dim3.hpp"
#include "libadsm/ptx/ir.hpp"

namespace adsm::vgpu {

// The PTX cannot be run. The message names the kernel and the instruction, or says what the C compiler said.
class CompileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct MemoryAccess {
  enum class Kind : std::uint8_t { read, write, atomic };
  std::uint64_t address = 0;
  std::uint32_t size = 0;
  Kind kind = Kind::read;
  ptx::Dim3 threadBlock;
};

// Sees each access to global memory before it happens. Called from any worker thread.
class AccessObserver {
 public:
  virtual ~AccessObserver() = default;
  virtual bool allow(const MemoryAccess& access) = 0;  // false ends the kernel with an illegal address
};

struct KernelFailure {
  enum class Kind : std::uint8_t {
    illegalAddress,
    misalignedAddress,
    trap,
    assertion,
    stackOverflow,
    deadlock
  };
  Kind kind = Kind::trap;
  std::string message;  // names the kernel and the cause
};

// The work of a counting kernel. An instruction counts for its whole warp, and as several operations if a GPU
// has few units for it.
struct Counts {
  std::atomic<std::uint64_t> operations = 0, doubleOperations = 0, operationsOfLongestBlock = 0;
  std::atomic<std::uint64_t> bytes = 0, bytesOfSample = 0;  // that threads access in global memory
};

// A box of thread blocks.
struct Sample {
  bool holds(ptx::Dim3 block) const {
    return block.x - first.x < extent.x && block.y - first.y < extent.y && block.z - first.z < extent.z;
  }

  ptx::Dim3 first{0, 0, 0}, extent;
  bool alone = false;  // no other thread block runs
};

struct Launch {
  ptx::Dim3 grid, block;
  std::uint32_t dynamicSharedBytes = 0;
  std::span<const std::byte> arguments;      // packed as ptx::parameterLayout says
  std::span<const std::uint64_t> variables;  // device address of each .global and .const of Module::variables
  // The CPU finds device address A at A + displacement. If A is not mapped, that faults, and the engine
  // catches it.
  std::uint64_t displacement = 0;
  bool cooperative = false;                // all thread blocks must be able to wait for each other
  std::array<std::uint32_t, 32> envreg{};  // %envreg0 to %envreg31
  AccessObserver* observer = nullptr;      // for a checking or an observed kernel
  std::uint64_t seed = 0;                  // in checking mode, decides the order of thread blocks
  Counts* counts = nullptr;                // for a counting kernel
  const Sample* sample = nullptr;
};

// One kernel of a module. Any thread may use it, and several may run it at once.
class Kernel {
 public:
  // Translates and compiles it, or takes it from the disk cache. Throws CompileError.
  // `observed`: it tells a launch's observer of global accesses, as in checking mode, and checks nothing
  // else.
  Kernel(std::shared_ptr<const ptx::Module> module, std::uint32_t function, bool checking,
         bool observed = false, bool counting = false);
  ~Kernel();

  std::uint32_t staticSharedBytes() const;
  std::uint32_t localBytes() const;
  bool mayWait() const;  // for another kernel, or the host

  // Runs the grid on all cores, and returns when it has ended. A launch's sample runs as `ofSample`.
  std::optional<KernelFailure> run(const Launch& launch, const Kernel* ofSample = nullptr) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// What a relocation to this function is filled in with.
std::uint64_t functionAddress(std::uint32_t function);

}  // namespace adsm::vgpu
