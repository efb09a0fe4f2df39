// The table through which the loader calls, and the calls of the features that the device does not have.
#include <tuple>

#include "libadsm/opencl/compiler/compiler.hpp"
#include "libadsm/opencl/icd/entry.h"
#include "libadsm/opencl/kernel.hpp"
#include "libadsm/opencl/queue.hpp"
#include "os/library.hpp"

// After status.hpp, which chooses the version.
#include <CL/cl_icd.h>

using namespace adsm::opencl;

namespace {

void check(cl_device_id device) {
  requireDevice(device);
}
void check(cl_context context) {
  Context::get(context);
}
void check(cl_command_queue queue) {
  Queue::get(queue);
}
void check(cl_mem buffer) {
  Buffer::get(buffer);
}
void check(cl_program program) {
  Program::get(program);
}
void check(cl_kernel kernel) {
  Kernel::get(kernel);
}
void check(const void* /*no handle of ours*/) {}

template <typename Function, cl_int code>
struct Refusal;

// A bad handle in first place still gets its own code. A call that returns a pointer ends in a status.
template <typename Result, typename First, typename... Rest, cl_int code>
struct Refusal<Result (*)(First, Rest...), code> {
  static Result function(First first, [[maybe_unused]] Rest... rest) {
    const auto refuse = [&]() -> Result {
      check(first);
      throw Failure{code};
    };
    if constexpr (std::is_pointer_v<Result>) {
      return make(std::get<sizeof...(Rest) - 1>(std::tuple(rest...)), refuse);
    } else {
      return call(refuse);
    }
  }
};

cl_int refuseUntyped() {
  return CL_INVALID_OPERATION;
}

cl_icd_dispatch makeTable() {
  cl_icd_dispatch table{};
#define ADSM_IMPLEMENTED(name) table.name = name;
#define ADSM_REFUSED(name, code) table.name = Refusal<decltype(table.name), code>::function;
#define ADSM_UNTYPED(name) table.name = reinterpret_cast<decltype(table.name)>(refuseUntyped);
#include "libadsm/opencl/entry_points.def"
  return table;
}

}  // namespace

Dispatchable::Dispatchable() {
  static const cl_icd_dispatch entries = makeTable();
  table = &entries;
}

cl_int clGetSupportedImageFormats(cl_context context, cl_mem_flags /*flags*/, cl_mem_object_type /*type*/,
                                  cl_uint capacity, cl_image_format* formats, cl_uint* count) {
  return call([&] {
    Context::get(context);
    require(capacity != 0 || formats == nullptr);
    if (count != nullptr) *count = 0;
  });
}

void* clGetExtensionFunctionAddress(const char* name) {
  const std::string_view wanted = name != nullptr ? name : "";
  if (wanted == "clIcdGetPlatformIDsKHR") return reinterpret_cast<void*>(clGetPlatformIDs);
  // The loader asks for it this way.
  return wanted == "clGetPlatformInfo" ? reinterpret_cast<void*>(clGetPlatformInfo) : nullptr;
}

void* clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char* name) {
  return platform == thePlatform() ? clGetExtensionFunctionAddress(name) : nullptr;
}

void* adsmInternalOpenclFunction(const void* inDriver, const char* name) {
  static std::once_flag once;
  call([&] {
    std::call_once(once,
                   [&] { setBuiltinsFile(adsm::os::fileHolding(inDriver).replace_filename(ADSM_BUILTINS)); });
  });
  return clGetExtensionFunctionAddress(name);
}
