// Every way to launch a kernel.
#include <cstring>
#include <string>

#include "libadsm/cudart/capture.hpp"

namespace adsm::cudart {
namespace {

struct Configuration {
  dim3 grid, block;
  std::size_t sharedBytes = 0;
  cudaStream_t stream = nullptr;
};

// A launch's arguments are evaluated between the push and the pop, and may launch kernels themselves. The
// stack is plain data because a global's destructor may launch after this thread's own have run.
// It is small because a library opened with dlopen has little room for thread-local data.
constexpr std::size_t deepestNesting = 8;
thread_local std::array<Configuration, deepestNesting> configurations;
thread_local std::size_t nesting = 0;

runtime::Launch describe(const void* kernel, dim3 grid, dim3 block, void** arguments, std::size_t sharedBytes,
                         bool cooperative = false) {
  require(kernel != nullptr, cudaErrorInvalidDeviceFunction);
  return {.kernel = kernel,
          .grid = {grid.x, grid.y, grid.z},
          .block = {block.x, block.y, block.z},
          .arguments = arguments,
          .sharedBytes = sharedBytes,
          .cooperative = cooperative};
}

void launchIn(cudaStream_t stream, runtime::Launch launch) {
  if (isCapturing(stream)) return submit(stream, kernelWork(launch));
  launch.stream = resolve(stream);
  runtime::launch(launch);
}

// Whether the attributes ask for a cooperative launch. Those that only tune or loosen scheduling are hints.
bool isCooperative(std::span<const cudaLaunchAttribute> attributes) {
  bool cooperative = false;
  for (const cudaLaunchAttribute& attribute : attributes) {
    switch (attribute.id) {
      case cudaLaunchAttributeCooperative: cooperative = attribute.val.cooperative != 0; break;
      case cudaLaunchAttributeClusterDimension:
        if (const auto size = attribute.val.clusterDim; size.x > 1 || size.y > 1 || size.z > 1) {
          refuse("cudaLaunchAttributeClusterDimension");
        }
        break;
      case cudaLaunchAttributeProgrammaticEvent: refuse("cudaLaunchAttributeProgrammaticEvent");
      case cudaLaunchAttributeLaunchCompletionEvent: refuse("cudaLaunchAttributeLaunchCompletionEvent");
      case cudaLaunchAttributeDeviceUpdatableKernelNode:
        refuse("cudaLaunchAttributeDeviceUpdatableKernelNode");
      default: break;
    }
  }
  return cooperative;
}

}  // namespace

Work kernelWork(const runtime::Launch& launch) {
  require(launch.grid.volume() != 0 && launch.block.volume() != 0, cudaErrorInvalidConfiguration);
  const ptx::ParameterLayout& layout = runtime::kernelParameters(launch.kernel);
  const auto kernel = std::make_shared<KernelCall>(KernelCall{launch, std::vector<std::byte>(layout.size)});
  for (const auto& [offset, size] : layout.slots) {
    require(launch.arguments != nullptr && launch.arguments[kernel->pointers.size()] != nullptr);
    std::memcpy(kernel->values.data() + offset, launch.arguments[kernel->pointers.size()], size);
    kernel->pointers.push_back(kernel->values.data() + offset);
  }
  kernel->launch.arguments = kernel->pointers.data();
  const auto enqueue = [kernel](CUstream stream) {
    runtime::Launch request = kernel->launch;
    request.stream = stream;
    runtime::launch(request);
  };
  return {cudaGraphNodeTypeKernel, enqueue, kernel};
}

Work kernelWork(const cudaKernelNodeParams& parameters) {
  if (parameters.extra != nullptr) refuse("cudaKernelNodeParams::extra");
  return kernelWork(describe(parameters.func, parameters.gridDim, parameters.blockDim,
                             parameters.kernelParams, parameters.sharedMemBytes));
}

}  // namespace adsm::cudart

using namespace adsm::cudart;

extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t sharedBytes, cudaStream_t stream) {
  return query([&] {
    if (nesting == deepestNesting)
      refuse("nesting more than " + std::to_string(deepestNesting) + " launches");
    configurations[nesting++] = {grid, block, sharedBytes, stream};
  });
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* sharedBytes, void* stream) {
  return query([&] {
    require(nesting != 0, cudaErrorMissingConfiguration);
    const Configuration& top = configurations[--nesting];
    *grid = top.grid;
    *block = top.block;
    *sharedBytes = top.sharedBytes;
    *static_cast<cudaStream_t*>(stream) = top.stream;
  });
}

// nvcc's code keeps the handle for good, so it is the one thing that outlives a reset: the host function.
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* hostFunction) {
  return query([&] { at(kernel) = static_cast<cudaKernel_t>(const_cast<void*>(hostFunction)); });
}

cudaError_t cudaGetKernel(cudaKernel_t* kernel, const void* hostFunction) {
  return call([&] {
    adsm::runtime::kernelName(hostFunction);
    at(kernel) = static_cast<cudaKernel_t>(const_cast<void*>(hostFunction));
  });
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               size_t sharedBytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, sharedBytes, stream);
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t sharedBytes,
                             cudaStream_t stream) {
  return call([&] { launchIn(stream, describe(kernel, grid, block, arguments, sharedBytes)); });
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t sharedBytes, cudaStream_t stream) {
  return call([&] { launchIn(stream, describe(kernel, grid, block, arguments, sharedBytes, true)); });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* configuration, const void* kernel,
                                void** arguments) {
  return call([&] {
    const cudaLaunchConfig_t& given = at(configuration);
    require(given.attrs != nullptr || given.numAttrs == 0);
    launchIn(given.stream, describe(kernel, given.gridDim, given.blockDim, arguments, given.dynamicSmemBytes,
                                    isCooperative({given.attrs, given.numAttrs})));
  });
}
}
