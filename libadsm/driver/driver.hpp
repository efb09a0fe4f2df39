// The CUDA driver API, from NVIDIA's library or from the virtual GPUs'. Nothing above this file knows which.
#pragma once

#include <adsm/virtual.h>
#include <cuda.h>
#include <cudaTypedefs.h>

#include <memory>
#include <string>
#include <string_view>

#include "libadsm/driver/clock.hpp"
#include "libadsm/driver/error.hpp"
#include "os/library.hpp"

namespace adsm::driver {

// An initialised driver. Any thread may use it; a signal handler may not.
class Driver {
 public:
  // Null, with `absence` saying why, if there is no driver or no GPU. Throws if a driver is there and fails.
  static std::unique_ptr<Driver> openNvidia(std::string& absence);
  // `path` is the virtual GPUs' library.
  static std::unique_ptr<Driver> openVirtual(const std::string& path, const adsmVirtualMachine& machine);

  // Starts the clock of the virtual GPUs, which may be opened later.
  static void startModel(const std::string& path, const std::string& profile);

#define ADSM_ENTRY_POINT(name, version) PFN_cu##name##_v##version name = nullptr;
#include "libadsm/driver/entry_points.def"
#undef ADSM_ENTRY_POINT

  // Throws unless `result` is success. `action` completes "cannot ...".
  void check(CUresult result, std::string_view action) const {
    if (result != CUDA_SUCCESS) throw errorFor(result, action);
  }
  Error errorFor(CUresult result, std::string_view action) const;

  // Skips the call if this thread's last one here named the same context. Whoever may have run other code
  // since, as the program's threads do, calls `forgetCurrent` first. A failure shows in the call that
  // follows.
  void makeCurrent(CUcontext context) const;
  static void forgetCurrent();

  bool isModelled() const { return clock::modelled != nullptr; }

  bool isVirtual() const { return library_.find<void*>("adsmVirtualConfigure") != nullptr; }  // for labels
  std::uint64_t remoteBytes() const;  // 0 from a driver that does not count them
  const os::Library& library() const { return library_; }

 private:
  explicit Driver(os::Library library) : library_(library) {}
  CUresult initialise();

  os::Library library_;
};

}  // namespace adsm::driver
