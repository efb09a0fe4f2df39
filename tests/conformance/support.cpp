#include "tests/conformance/support.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <map>
#include <mutex>
#include <numeric>

namespace adsm::test {
namespace {

driver::Driver* open() {
  std::string absence;
  std::unique_ptr<driver::Driver> opened =
      target().nvidia ? driver::Driver::openNvidia(absence)
                      : driver::Driver::openVirtual(target().library, target().machine);
  if (!opened) throw std::runtime_error(absence);
  CUcontext context = nullptr;
  opened->check(opened->DevicePrimaryCtxRetain(&context, 0), "retain a context");
  opened->check(opened->CtxSetCurrent(context), "set the context");
  return opened.release();
}

// GoogleTest prints nothing from a death test's child, but shows its standard error.
[[noreturn]] void runAndExit(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int part = 0; part < result.total_part_count(); ++part) std::cerr << result.GetTestPartResult(part);
  std::exit(result.Failed() ? 1 : 0);
}

}  // namespace

Target& target() {
  static Target chosen = {.library = ADSM_VGPU_LIBRARY};
  return chosen;
}

const driver::Driver& cu() {
  static const driver::Driver* const opened = open();
  return *opened;
}

void ok(CUresult result) {
  cu().check(result, "make a call that must succeed");
}

void inFreshProcess(const std::function<void()>& body) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(runAndExit(body), testing::ExitedWithCode(0), "");
}

Words sequence(std::size_t count, unsigned first) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

int deviceCount() {
  int count = 0;
  ok(cu().DeviceGetCount(&count));
  return count;
}

int attribute(CUdevice_attribute name, int device) {
  int value = 0;
  ok(cu().DeviceGetAttribute(&value, name, device));
  return value;
}

CUcontext contextOf(int device) {
  CUcontext context = nullptr;
  ok(cu().DevicePrimaryCtxRetain(&context, device));
  return context;
}

bool havePeers() {
  int possible = 0;
  if (deviceCount() > 1) ok(cu().DeviceCanAccessPeer(&possible, 0, 1));
  return possible != 0;
}

OnDevice::OnDevice(int device) {
  ok(cu().CtxGetCurrent(&previous_));
  ok(cu().CtxSetCurrent(contextOf(device)));
}

OnDevice::~OnDevice() {
  cu().CtxSetCurrent(previous_);
}

CUstream newStream(unsigned flags) {
  CUstream stream = nullptr;
  ok(cu().StreamCreateWithPriority(&stream, flags, 0));
  return stream;
}

CUevent newEvent(unsigned flags) {
  CUevent event = nullptr;
  ok(cu().EventCreate(&event, flags));
  return event;
}

CUdeviceptr allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  ok(cu().MemAlloc(&address, bytes));
  return address;
}

unsigned* allocatePinned(std::size_t words) {
  void* memory = nullptr;
  ok(cu().MemHostAlloc(&memory, words * sizeof(unsigned),
                       CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
  std::fill_n(static_cast<unsigned*>(memory), words, 0);
  return static_cast<unsigned*>(memory);
}

CUdeviceptr devicePointerOf(void* host) {
  CUdeviceptr address = 0;
  ok(cu().MemHostGetDevicePointer(&address, host, 0));
  return address;
}

unsigned* mapSharedMemory(std::size_t bytes) {
  std::size_t room = bytes + (2 << 20);
  void* view = mmap(nullptr, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const int file = memfd_create("test", MFD_CLOEXEC);
  if (view == MAP_FAILED || std::align(2 << 20, bytes, view, room) == nullptr ||
      ftruncate(file, static_cast<off_t>(bytes)) != 0 ||
      mmap(view, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) {
    throw std::runtime_error("cannot map a memfd");
  }
  close(file);
  return static_cast<unsigned*>(view);
}

void write(CUdeviceptr to, const void* from, std::size_t bytes) {
  ok(cu().MemcpyHtoDAsync(to, from, bytes, nullptr));
  ok(cu().StreamSynchronize(nullptr));
}

CUdeviceptr upload(const Words& words) {
  const CUdeviceptr address = allocate(words.size() * sizeof(unsigned));
  write(address, words.data(), words.size() * sizeof(unsigned));
  return address;
}

Words download(CUdeviceptr from, std::size_t words) {
  Words result(words);
  ok(cu().MemcpyDtoHAsync(result.data(), from, words * sizeof(unsigned), nullptr));
  ok(cu().StreamSynchronize(nullptr));
  return result;
}

CUmemAllocationProp memoryOn(int device) {
  return {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
}

std::size_t chunkBytes() {
  std::size_t bytes = 0;
  const CUmemAllocationProp description = memoryOn(0);
  ok(cu().MemGetAllocationGranularity(&bytes, &description, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  return bytes;
}

CUdeviceptr reserve(std::size_t bytes) {
  CUdeviceptr address = 0;
  ok(cu().MemAddressReserve(&address, bytes, chunkBytes(), 0, 0));
  return address;
}

CUmemGenericAllocationHandle createChunk(int device) {
  CUmemGenericAllocationHandle handle = 0;
  const CUmemAllocationProp description = memoryOn(device);
  ok(cu().MemCreate(&handle, chunkBytes(), &description, 0));
  return handle;
}

CUresult grant(CUdeviceptr address, std::size_t bytes, int device, CUmemAccess_flags flags) {
  const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device}, flags};
  return cu().MemSetAccess(address, bytes, &access, 1);
}

CUdeviceptr mapChunk(CUdeviceptr address, int device) {
  const CUmemGenericAllocationHandle handle = createChunk(device);
  ok(cu().MemMap(address, chunkBytes(), 0, handle, 0));
  ok(cu().MemRelease(handle));
  ok(grant(address, chunkBytes(), device));
  return address;
}

CUmodule load(const void* image) {
  CUmodule module = nullptr;
  ok(cu().ModuleLoadDataEx(&module, image, 0, nullptr, nullptr));
  return module;
}

CUfunction kernelIn(CUmodule module, const char* name) {
  CUfunction function = nullptr;
  ok(cu().ModuleGetFunction(&function, module, name));
  return function;
}

CUfunction kernel(const char* name) {
  static std::mutex mutex;
  static std::map<CUcontext, CUmodule> modules;
  CUcontext context = nullptr;
  ok(cu().CtxGetCurrent(&context));
  const std::lock_guard lock(mutex);
  if (!modules.contains(context)) modules[context] = load(kernelsFatBinary);
  return kernelIn(modules[context], name);
}

Gate::Gate(CUstream stream) {
  unsigned* flag = allocatePinned(1);
  flag_ = flag;
  ok(launch(kernel("awaitFlag"), {.stream = stream}, flag));
}

}  // namespace adsm::test
