// What tests of a driver share. Memory and handles last until the process ends, unless a test frees them.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "libadsm/driver/driver.hpp"

extern "C" const char kernelsFatBinary[], foreignFatBinary[];

namespace adsm::test {

struct Target {
  bool nvidia = false;
  std::string library;  // of the virtual GPUs
  adsmVirtualMachine machine = {.devices = 2, .peerAccess = 1, .memoryBytes = 256 << 20};
};
Target& target();  // may change until the first use of cu()

// The driver, with device 0's context current in the first thread that asks.
const driver::Driver& cu();
void ok(CUresult result);  // throws the driver's error, which fails the test

// Runs `body` in a new process, whose failures are this test's. At most once in a test.
void inFreshProcess(const std::function<void()>& body);

using Words = std::vector<unsigned>;
Words sequence(std::size_t count, unsigned first = 0);

int deviceCount();
int attribute(CUdevice_attribute name, int device = 0);
CUcontext contextOf(int device);
bool havePeers();  // devices 0 and 1

// Makes another device current for a while.
class OnDevice {
 public:
  explicit OnDevice(int device);
  ~OnDevice();
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  CUcontext previous_ = nullptr;
};

CUstream newStream(unsigned flags = CU_STREAM_NON_BLOCKING);
CUevent newEvent(unsigned flags = CU_EVENT_DISABLE_TIMING);
CUdeviceptr allocate(std::size_t bytes);
unsigned* allocatePinned(std::size_t words);  // zeroed
CUdeviceptr devicePointerOf(void* host);
unsigned* mapSharedMemory(std::size_t bytes);  // a view of a new memfd, aligned to 2 MiB

// These use the legacy stream, and wait for it.
void write(CUdeviceptr to, const void* from, std::size_t bytes);
CUdeviceptr upload(const Words& words);
Words download(CUdeviceptr from, std::size_t words);

std::size_t chunkBytes();  // the allocation granularity
CUmemAllocationProp memoryOn(int device);
CUdeviceptr reserve(std::size_t bytes);
CUmemGenericAllocationHandle createChunk(int device);
CUresult grant(CUdeviceptr address, std::size_t bytes, int device,
               CUmemAccess_flags flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
CUdeviceptr mapChunk(CUdeviceptr address, int device);  // a new one, granted to its owner and released

CUmodule load(const void* image);
CUfunction kernelIn(CUmodule module, const char* name);
CUfunction kernel(const char* name);  // of kernels.cu, in the current context

struct Shape {
  unsigned blocks = 1, threads = 1;
  CUstream stream = nullptr;
  unsigned sharedBytes = 0;
};

template <typename... Arguments>
CUresult launch(CUfunction function, Shape shape, Arguments... arguments) {
  void* addresses[] = {&arguments..., nullptr};
  return cu().LaunchKernel(function, shape.blocks, 1, 1, shape.threads, 1, 1, shape.sharedBytes, shape.stream,
                           addresses, nullptr);
}

// Holds a stream up, with a kernel that spins on pinned memory, until it is opened or destroyed.
class Gate {
 public:
  explicit Gate(CUstream stream);
  ~Gate() { open(); }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;

  void open() { *flag_ = 1; }

 private:
  volatile unsigned* flag_;
};

}  // namespace adsm::test
