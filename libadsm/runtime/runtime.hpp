// What front ends may ask of the runtime. Any thread may call any of it, and every failure is an adsm::Error.
// The devices start at the first call that needs them.
//
// A pointer passed as an output or as `arguments` may itself lie in shared memory. A pointer that a front end
// hands to the driver may not, since a fault inside the driver can deadlock.
#pragma once

#include <adsm/adsm.h>
#include <cuda.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libadsm/driver/driver.hpp"
#include "libadsm/ptx/dim3.hpp"
#include "libadsm/ptx/ir.hpp"

namespace adsm::runtime {

// ---- The machine

void configure(const std::string& name, const std::string& value);
std::vector<adsmDeviceInfo> devices();
adsmStats stats();
void changePhase(const std::optional<std::string>& next);

// The driver, with the first device's context current on this thread. All that cannot be spread over devices
// (CUDA arrays, texture objects, foreign code) lives there.
struct FirstDevice {
  const driver::Driver& driver;
  CUdevice device;
};
FirstDevice firstDevice();
int firstDeviceAttribute(CUdevice_attribute attribute);

// All devices as the one that a program sees.
struct Overview {
  std::string name;
  std::uint64_t memoryBytes = 0;
  int multiprocessors = 0;
};
Overview overview();

struct MemoryInfo {
  std::uint64_t free = 0,
                total = 0;  // of all devices together; what `allocate(..., MemoryKind::device)` can give
};
MemoryInfo memoryInfo();

void setLimit(CUlimit limit, std::size_t value);  // on every device
void synchronize();                               // waits for all work; reports a kernel's failure
void throwIfFailed();                             // throws the sticky error, if one has been seen

// ---- Memory

enum class MemoryKind : std::uint8_t {
  shared,      // adsmAlloc, cudaMallocManaged, variables
  device,      // cudaMalloc: shared memory too, or ordinary memory of one GPU in a process with foreign code
  pinned,      // cudaHostAlloc: ordinary host memory that kernels reach across the bus
  registered,  // cudaHostRegister
};

struct Allocation {
  MemoryKind kind = MemoryKind::shared;
  void* base = nullptr;
  std::size_t bytes = 0;
  void* devicePointer = nullptr;  // what kernels use for `base`; differs only for registered memory
  unsigned flags = 0;             // as given to `allocate` or `registerHost`
};

void* allocate(std::size_t bytes, MemoryKind kind, unsigned flags = 0);  // not `registered`; null for 0 bytes
// The adsmMalloc family. A small one (memory/small_objects.hpp) is not zeroed.
void* allocateObject(std::size_t bytes, std::size_t alignment);
bool growInPlace(void* pointer, std::size_t bytes);  // of the shared allocation that begins there
void registerHost(void* pointer, std::size_t bytes, unsigned flags);
void release(void* pointer);  // any of the above. Queued work may still use it; null is fine
std::optional<Allocation> findAllocation(const void* pointer);  // interior pointers too

// `width` bytes in each of `height` rows in each of `depth` slices.
struct Extent {
  std::size_t width = 0, height = 1, depth = 1;
};
struct Pitched {
  void* pointer = nullptr;
  std::size_t rowPitch = 0, slicePitch = 0;  // in bytes; unused where there is one row, or one slice
};

// Between any two kinds of memory, ordinary host memory too, in stream order. A range that leaves its
// allocation is an error. On return, a source in ordinary host memory has been read, and a destination there
// written.
void copy(const Pitched& destination, const Pitched& source, const Extent& extent, CUstream stream);
void fill(const Pitched& destination, std::uint8_t value, const Extent& extent, CUstream stream);
// A hint; ranges outside shared memory are ignored.
void prefetch(const void* pointer, std::size_t bytes, bool toHost, CUstream stream);

// Says that the host will overwrite the range, so that it need not be fetched. Its bytes may become any.
void discard(const void* pointer, std::size_t bytes);

// ---- Foreign code, on the first device

// Begin makes a range resident in stream order, and returns its device address (a pointer outside shared
// memory is returned as it is). The caller then queues its work in the same stream, and calls End with the
// same pointer.
void* beginDeviceAccess(const void* pointer, std::size_t bytes, adsmAccess_t access, CUstream stream);
void endDeviceAccess(const void* pointer);
// Runs `enqueue` with the driver's stream behind `stream`, and orders what it queues like any other work
// there.
void enqueueForeign(CUstream stream, const std::function<void(CUstream)>& enqueue);
// While a range is bound, every kernel that uses textures may read it. Returns its device address.
void* bindTexture(const void* pointer, std::size_t bytes);
void unbindTexture(const void* pointer, std::size_t bytes);
// Tell of the first device's CUDA arrays and texture objects, so that other devices can be given replicas. A
// change is told once it is queued, and a removal once no queued work uses the thing.
void addArray(CUarray handle, const CUDA_ARRAY3D_DESCRIPTOR& shape, std::size_t elementBytes);
void changeArray(CUarray handle);
void removeArray(CUarray handle);
void addTexture(CUtexObject handle, const CUDA_RESOURCE_DESC& resource, const CUDA_TEXTURE_DESC& sampling);
void removeTexture(CUtexObject handle);

// ---- Streams and events. A handle is a real one of the first device; null, CU_STREAM_LEGACY and
// CU_STREAM_PER_THREAD mean what they do in CUDA, and so do the flags.

struct StreamInfo {
  unsigned flags = 0;
  int priority = 0;
  std::uint64_t id = 0;
};
CUstream createStream(unsigned flags, int priority);
void destroyStream(CUstream stream);
StreamInfo streamInfo(CUstream stream);
void synchronizeStream(CUstream stream);
bool streamIsDone(CUstream stream);
void waitForEvent(CUstream stream, CUevent event);
// `function` runs on a thread of the runtime, and is told whether the work before it failed.
void launchHostFunction(CUstream stream, std::function<void(const Error* failure)> function);

CUevent createEvent(unsigned flags);
void destroyEvent(CUevent event);
void recordEvent(CUevent event, CUstream stream);
void synchronizeEvent(CUevent event);
bool eventIsDone(CUevent event);
float elapsedMilliseconds(CUevent start, CUevent end);  // adsmErrorNotReady, or InvalidHandle if never timed

// ---- Modules. Registration is cheap, does not start the runtime, and may come before main.

class Module;
Module* registerModule(const void* fatBinaryWrapper);
void unregisterModule(Module* module);
void registerKernel(Module* module, const void* hostFunction, const char* name);
void registerVariable(Module* module, const void* hostVariable, const char* name);
Module* loadModule(const std::string& path);
Module* loadModule(const std::string& name, std::vector<std::byte> image);  // a file's contents
bool isModule(const Module* module);
const void* findKernel(Module* module, const std::string& name);

// A __device__, __constant__ or __managed__ variable's one logical copy.
std::span<std::byte> variable(Module* module, const std::string& name);
std::span<std::byte> variable(const void* hostVariable);  // adsmErrorInvalidHandle if it is not registered
// Gives them their initial values again. False if they are the driver's, which only a new module restores.
bool restoreVariables(Module* module);

// ---- Kernels. `kernel` is a registered host function or a result of findKernel.

std::string kernelName(const void* kernel);
const ptx::ParameterLayout& kernelParameters(const void* kernel);
CUfunction driverFunction(const void* kernel);  // on the first device, to ask for attributes and occupancy
void setKernelAttribute(const void* kernel, CUfunction_attribute attribute, int value);

struct Launch {
  const void* kernel = nullptr;
  ptx::Dim3 grid, block;
  void** arguments = nullptr;
  std::size_t sharedBytes = 0;
  CUstream stream = nullptr;
  bool cooperative = false;
  bool isProgramsOwn = true;  // else a front end does its own work by it, and it is not counted or explained
};
void launch(const Launch& request);

}  // namespace adsm::runtime
