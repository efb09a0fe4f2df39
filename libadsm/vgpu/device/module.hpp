// Loaded modules and their kernels. Any thread may use them.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "libadsm/vgpu/device/context.hpp"
#include "libadsm/vgpu/device/memory.hpp"
#include "libadsm/vgpu/engine/engine.hpp"

namespace adsm::vgpu::device {

// One PTX text, parsed and compiled once for all the devices that load it.
class Program {
 public:
  static std::shared_ptr<Program> of(const std::string& text);
  explicit Program(const std::string& text);

  const ptx::Module& code() const { return *code_; }
  // Compiles at the first call. Throws Failure.
  const Kernel& kernel(std::uint32_t function, bool observed);

 private:
  std::shared_ptr<const ptx::Module> code_;
  struct Compiled {
    std::mutex mutex;
    std::unique_ptr<Kernel> kernel;
  };
  std::vector<Compiled> compiled_;  // two for each function
};

// A program in one context, with variables of its own.
struct LoadedModule {
  Context* context = nullptr;
  std::shared_ptr<Program> program;
  Buffer storage;
  std::vector<std::uint64_t> variables;  // as Launch::variables

  std::mutex mutex;
  std::map<std::uint32_t, CUfunction> functions;  // those that were asked for
};

struct LoadedFunction {
  const ptx::Function& code() const { return module->program->code().functions[index]; }

  std::shared_ptr<LoadedModule> module;
  std::uint32_t index = 0;
  ptx::ParameterLayout parameters;
  std::uint64_t staticSharedBytes = 0, localBytes = 0, constantBytes = 0, maxThreads = 0;
  std::atomic<int> maxDynamicSharedBytes = 0, carveout = -1;
};

std::shared_ptr<LoadedFunction> functionOf(CUfunction handle);  // throws if there is none

}  // namespace adsm::vgpu::device
