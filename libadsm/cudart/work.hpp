// Stream work as a value, so that one description serves a stream now and a graph later.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "libadsm/cudart/status.hpp"
#include "libadsm/runtime/runtime.hpp"

namespace adsm::cudart {

// A launch with its own copy of the arguments.
struct KernelCall {
  runtime::Launch launch;  // its arguments are `pointers`
  std::vector<std::byte> values;
  std::vector<void*> pointers;  // into `values`
};

struct Work {
  cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
  std::function<void(CUstream)> enqueue = [](CUstream) {};  // any number of times
  std::shared_ptr<const KernelCall> kernel;                 // of a kernel node
};

// Each of these checks its arguments at once.
Work kernelWork(const runtime::Launch& launch);
Work kernelWork(const cudaKernelNodeParams& parameters);
Work copyWork(void* destination, const void* source, std::size_t bytes, cudaMemcpyKind kind);
Work copyWork(const cudaMemcpy3DParms& parameters);
Work copyToSymbolWork(const void* symbol, const void* source, std::size_t bytes, std::size_t offset,
                      cudaMemcpyKind kind);
Work copyFromSymbolWork(void* destination, const void* symbol, std::size_t bytes, std::size_t offset,
                        cudaMemcpyKind kind);
Work fillWork(const cudaMemsetParams& parameters);
Work hostWork(const cudaHostNodeParams& parameters);
Work recordWork(cudaEvent_t event);
Work waitWork(cudaEvent_t event);

}  // namespace adsm::cudart
