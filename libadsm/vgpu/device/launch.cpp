// The calls that describe and launch kernels.
#include <algorithm>
#include <cstring>

#include "libadsm/vgpu/device/calls.hpp"
#include "libadsm/vgpu/device/machine.hpp"
#include "libadsm/vgpu/device/module.hpp"
#include "libadsm/vgpu/device/observer.hpp"
#include "libadsm/vgpu/device/sampler.hpp"

namespace adsm::vgpu::device {
namespace {

struct Shape {
  ptx::Dim3 grid, block;
  unsigned dynamicSharedBytes = 0;
  bool cooperative = false;
};

unsigned blocksPerMultiprocessor(const LoadedFunction& function, std::uint64_t threads,
                                 std::uint64_t dynamicBytes) {
  constexpr std::uint64_t sharedUnit = 256;
  if (threads > function.maxThreads ||
      dynamicBytes > static_cast<std::uint64_t>(function.maxDynamicSharedBytes)) {
    return 0;
  }
  const std::uint64_t shared =
      roundUp(std::max<std::uint64_t>(function.staticSharedBytes + dynamicBytes, 1), sharedUnit);
  return std::min({std::uint64_t{properties::blocksPerMultiprocessor},
                   properties::threadsPerMultiprocessor / roundUp(threads, properties::warpThreads),
                   properties::sharedBytes / shared});
}

void requireLegal(const Shape& shape, const LoadedFunction& function) {
  for (int axis = 0; axis < 3; ++axis) {
    require(shape.grid[axis] >= 1 && shape.grid[axis] <= properties::gridExtent[axis],
            "the grid is empty or past the device's limits");
    require(shape.block[axis] >= 1 && shape.block[axis] <= properties::blockExtent[axis],
            "the thread block is empty or past the device's limits");
  }
  require(shape.block.volume() <= function.maxThreads,
          "the thread block has more threads than the kernel allows");
  for (const ptx::Directive& directive : function.code().directives) {
    if (directive.name != "reqntid") continue;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      require(shape.block[static_cast<int>(axis)] ==
                  (axis < directive.values.size() ? directive.values[axis] : 1),
              "the thread block is not the one that the kernel requires");
    }
  }
  require(shape.dynamicSharedBytes <= static_cast<unsigned>(function.maxDynamicSharedBytes),
          "the launch asks for more shared memory than the kernel's attribute allows");
  require(!shape.cooperative ||
              shape.grid.volume() <=
                  machine().multiprocessors() *
                      blocksPerMultiprocessor(function, shape.block.volume(), shape.dynamicSharedBytes),
          "not all thread blocks can run at once", CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
}

void readArgument(std::byte* to, const void* from, std::size_t bytes) {
  require(from != nullptr, "an argument's address is null");
  require(!machine().checking() || os::backing::allows(from, bytes, Access::read),
          "an argument in protected or unmapped pages is given to the driver");
  std::memcpy(to, from, bytes);
}

std::vector<std::byte> packArguments(const ptx::ParameterLayout& layout, void** values, void** extra) {
  require(values == nullptr || extra == nullptr, "the arguments are given in both ways");
  std::vector<std::byte> packed(layout.size);
  if (layout.slots.empty()) return packed;
  if (values != nullptr) {
    for (const auto& slot : layout.slots) readArgument(packed.data() + slot.offset, *values++, slot.size);
    return packed;
  }
  require(extra != nullptr, "the kernel's arguments are missing");
  const void* buffer = nullptr;
  std::size_t bytes = 0;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = extra[1];
    } else {
      require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE, "no such launch option");
      bytes = input(static_cast<const std::size_t*>(extra[1]));
    }
  }
  const std::size_t needed = layout.slots.back().offset + layout.slots.back().size;
  require(bytes >= needed, "the buffer is smaller than the kernel's arguments");
  readArgument(packed.data(), buffer, needed);
  return packed;
}

CUresult codeFor(KernelFailure::Kind kind) {
  switch (kind) {
    case KernelFailure::Kind::illegalAddress: return CUDA_ERROR_ILLEGAL_ADDRESS;
    case KernelFailure::Kind::misalignedAddress: return CUDA_ERROR_MISALIGNED_ADDRESS;
    case KernelFailure::Kind::assertion: return CUDA_ERROR_ASSERT;
    case KernelFailure::Kind::stackOverflow: return CUDA_ERROR_HARDWARE_STACK_ERROR;
    case KernelFailure::Kind::deadlock: return CUDA_ERROR_LAUNCH_TIMEOUT;
    default: return CUDA_ERROR_LAUNCH_FAILED;
  }
}

struct KnownWork {
  using Key = std::tuple<std::shared_ptr<const LoadedFunction>, unsigned, unsigned, unsigned, std::uint64_t,
                         std::vector<std::byte>>;
  std::mutex mutex;
  std::map<Key, model::KernelWork> work;
};

struct QueuedLaunch {
  void operator()() const {
    Machine& all = machine();
    const unsigned device = function->module->context->device;
    std::optional<LaunchObserver> observer;
    if (observed) observer.emplace(device, sequence);
    Launch launch = {.grid = shape.grid,
                     .block = shape.block,
                     .dynamicSharedBytes = shape.dynamicSharedBytes,
                     .arguments = arguments,
                     .variables = function->module->variables,
                     .displacement = displacement(),
                     .cooperative = shape.cooperative,
                     .observer = observer ? &*observer : nullptr,
                     .seed = all.configuration.seed + sequence};
    if (gridWorkspace) {  // where cooperative_groups looks for it
      launch.envreg[1] = static_cast<std::uint32_t>(gridWorkspace->address >> 32);
      launch.envreg[2] = static_cast<std::uint32_t>(gridWorkspace->address);
    }
    const std::optional<KernelFailure> failure = work ? runAndCount(launch, device) : kernel->run(launch);
    if (!failure) return;
    if (const std::optional<Failure> refusal = observer ? observer->refusal() : std::nullopt) {
      throw Failure(refusal->code(), failure->message + " (" + refusal->what() + ")");
    }
    throw Failure(codeFor(failure->kind), failure->message);
  }

  std::optional<KernelFailure> runAndCount(Launch launch, unsigned device) const {
    // With work skipped, data stays as it is, and so does a launch's work.
    static auto* const known = new KnownWork;
    const KnownWork::Key key = {function,     shape.grid.x,         shape.grid.y,
                                shape.grid.z, shape.block.volume(), arguments};
    if (sample.alone) {
      const std::lock_guard lock(known->mutex);
      if (const auto found = known->work.find(key); found != known->work.end()) {
        *work = found->second;
        return std::nullopt;
      }
    }
    Counts counts;
    Sampler sampler(sample, launch.observer);
    launch.counts = &counts;
    launch.sample = &sample;
    launch.observer = &sampler;
    std::optional<KernelFailure> failure = kernel->run(launch, ofSample);
    if (failure) return failure;
    *work = sampler.workOf(launch, device);
    const std::lock_guard lock(known->mutex);
    if (sample.alone) known->work.emplace(key, *work);
    return std::nullopt;
  }

  std::shared_ptr<const LoadedFunction> function;
  Shape shape;
  std::vector<std::byte> arguments;
  bool observed = false;
  const Kernel* kernel = nullptr;  // the function's program owns it
  Buffer gridWorkspace;
  std::uint64_t sequence = 0;
  // With a model:
  std::shared_ptr<model::KernelWork> work;
  Sample sample;
  const Kernel* ofSample = nullptr;
};

// Watching an access takes some twenty times as long as making it.
void prepareToCount(QueuedLaunch& queued) {
  constexpr std::uint64_t oneIn = 32, fewest = 2, most = 64;
  queued.work = std::make_shared<model::KernelWork>();
  queued.sample =
      Sampler::middleOf(queued.shape.grid, std::clamp(queued.shape.grid.volume() / oneIn, fewest, most));
  queued.sample.alone = skipsWork;
  queued.ofSample = &queued.function->module->program->kernel(queued.function->index, true);
  require(!queued.sample.alone || !queued.ofSample->mayWait(),
          "work is being skipped, and this kernel may wait for some", CUDA_ERROR_NOT_PERMITTED);
}

CUresult launch(CUfunction handle, const Shape& shape, CUstream streamHandle, void** values, void** extra) {
  Machine& all = machine();
  const StreamRef stream = streamForWork(streamHandle);
  QueuedLaunch queued = {.function = functionOf(handle), .shape = shape};
  const LoadedFunction& function = *queued.function;
  const Context* context = function.module->context;
  require(stream->context == context && (!all.checking() || &currentContext() == context),
          "the kernel was loaded in another context", CUDA_ERROR_INVALID_HANDLE);
  requireLegal(shape, function);
  queued.arguments = packArguments(function.parameters, values, extra);
  // Remote bytes can be counted only by looking at every access, which is slow. Grants are no sign that there
  // will be any, since they also serve copies.
  queued.observed =
      all.checking() || all.memory.mixesOwners() || all.memory.leadsToPeer(queued.arguments, context->device);
  if (all.timing) prepareToCount(queued);
  const bool allInSample = all.timing && (queued.sample.alone || queued.sample.extent == shape.grid);
  queued.kernel = &function.module->program->kernel(function.index, queued.observed || allInSample);
  if (shape.cooperative)
    queued.gridWorkspace = all.memory.allocateInternal(context->device, 2 * sizeof(unsigned), true);
  queued.sequence = all.scheduler.nextSequence();
  TimedKernel timed = {.work = queued.work, .mayWaitForOthers = queued.kernel->mayWait()};
  timed.operation = all.scheduler.submit(stream, std::move(queued), Scheduler::Cost::lengthy);
  if (all.timing) all.timing->add(stream, std::move(timed));
  return CUDA_SUCCESS;
}

std::uint64_t attributeOf(const LoadedFunction& function, CUfunction_attribute name) {
  switch (name) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return function.maxThreads;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return function.staticSharedBytes;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: return function.constantBytes;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return function.localBytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return properties::registersPerThread;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return function.module->program->code().architecture();
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return properties::architecture;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return function.maxDynamicSharedBytes;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return function.carveout;
    default: require(name >= 0 && name < CU_FUNC_ATTRIBUTE_MAX, "no such attribute"); return 0;
  }
}

}  // namespace

CUresult calls::FuncGetAttribute(int* value, CUfunction_attribute name, CUfunction function) {
  output(value) = static_cast<int>(attributeOf(*functionOf(function), name));
  return CUDA_SUCCESS;
}

CUresult calls::FuncSetAttribute(CUfunction handle, CUfunction_attribute name, int value) {
  const std::shared_ptr<LoadedFunction> function = functionOf(handle);
  if (name == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    require(value >= 0 && function->staticSharedBytes + value <= properties::sharedBytes,
            "a thread block can have 64 KiB of shared memory");
    function->maxDynamicSharedBytes = value;
  } else {
    require(name == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, "that attribute cannot be set");
    require(value >= -1 && value <= 100, "the carveout is a percentage, or -1");
    function->carveout = value;
  }
  return CUDA_SUCCESS;
}

CUresult calls::FuncGetParamInfo(CUfunction handle, std::size_t index, std::size_t* offset,
                                 std::size_t* size) {
  const std::shared_ptr<LoadedFunction> function = functionOf(handle);
  require(index < function->parameters.slots.size(), "the kernel has no such parameter");
  output(offset) = function->parameters.slots[index].offset;
  if (size != nullptr) *size = function->parameters.slots[index].size;
  return CUDA_SUCCESS;
}

CUresult calls::OccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                          std::size_t dynamicSharedBytes) {
  require(threads > 0, "the thread block is empty");
  output(blocks) =
      static_cast<int>(blocksPerMultiprocessor(*functionOf(function), threads, dynamicSharedBytes));
  return CUDA_SUCCESS;
}

CUresult calls::LaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ,
                             unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                             CUstream stream, void** values, void** extra) {
  return launch(function, {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes, false}, stream,
                values, extra);
}

CUresult calls::LaunchCooperativeKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ,
                                        unsigned blockX, unsigned blockY, unsigned blockZ,
                                        unsigned sharedBytes, CUstream stream, void** values) {
  return launch(function, {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes, true}, stream,
                values, nullptr);
}

}  // namespace adsm::vgpu::device
