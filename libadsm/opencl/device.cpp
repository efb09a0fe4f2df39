// The one device that the program sees: the first GPU's kind, with the size of all of them.
#include <optional>

#include "libadsm/opencl/compiler/compiler.hpp"
#include "libadsm/opencl/context.hpp"
#include "libadsm/runtime/runtime.hpp"

using namespace adsm;
using namespace adsm::opencl;

namespace {

// With devices that do not start, it is still listed, as not available and with nothing in it.
std::optional<runtime::Overview> overview() try { return runtime::overview(); } catch (const Error&) {
  return std::nullopt;
}

int attribute(CUdevice_attribute which) {
  return overview() ? runtime::firstDeviceAttribute(which) : 0;
}

std::optional<cl_uint> fixedNumber(cl_device_info name) {
  switch (name) {
    case CL_DEVICE_VENDOR_ID: return 0x10de;  // of the GPUs
    case CL_DEVICE_NUMERIC_VERSION: return CL_MAKE_VERSION(3, 0, 0);
    case CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS: return largestGroupExtent.size();
    case CL_DEVICE_ADDRESS_BITS: return 64;
    case CL_DEVICE_MEM_BASE_ADDR_ALIGN: return 8 * bufferAlignment;
    case CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE: return bufferAlignment;
    case CL_DEVICE_GLOBAL_MEM_CACHE_TYPE: return CL_READ_WRITE_CACHE;
    case CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE: return 128;
    case CL_DEVICE_LOCAL_MEM_TYPE: return CL_LOCAL;
    case CL_DEVICE_MAX_CONSTANT_ARGS: return 512;  // as many as there is room for pointers

    case CL_DEVICE_ENDIAN_LITTLE:
    case CL_DEVICE_PREFERRED_INTEROP_USER_SYNC:
    case CL_DEVICE_REFERENCE_COUNT:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_INT:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE: return 1;
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF:
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
    case CL_DEVICE_IMAGE_SUPPORT:
    case CL_DEVICE_MAX_READ_IMAGE_ARGS:
    case CL_DEVICE_MAX_WRITE_IMAGE_ARGS:
    case CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS:
    case CL_DEVICE_MAX_SAMPLERS:
    case CL_DEVICE_IMAGE_PITCH_ALIGNMENT:
    case CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT:
    case CL_DEVICE_PIPE_SUPPORT:
    case CL_DEVICE_MAX_PIPE_ARGS:
    case CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS:
    case CL_DEVICE_PIPE_MAX_PACKET_SIZE:
    case CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE:
    case CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE:
    case CL_DEVICE_MAX_ON_DEVICE_QUEUES:
    case CL_DEVICE_MAX_ON_DEVICE_EVENTS:
    case CL_DEVICE_PARTITION_MAX_SUB_DEVICES:
    case CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT:
    case CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT:
    case CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT:
    case CL_DEVICE_MAX_NUM_SUB_GROUPS:
    case CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS:
    case CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT:
    case CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT:
    case CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT: return 0;
    default: return std::nullopt;
  }
}

// Sizes, bit fields and cl_ulong are all of 64 bits.
std::optional<cl_ulong> fixedWideNumber(cl_device_info name) {
  static_assert(sizeof(size_t) == sizeof(cl_ulong));
  constexpr cl_device_fp_config reals =
      CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST | CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF | CL_FP_FMA;
  constexpr cl_device_atomic_capabilities atomics =
      CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP;
  switch (name) {
    case CL_DEVICE_TYPE: return CL_DEVICE_TYPE_GPU;
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return largestGroup;
    case CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: return warpSize;
    case CL_DEVICE_MAX_PARAMETER_SIZE: return 4096;
    case CL_DEVICE_LOCAL_MEM_SIZE: return localMemoryBytes;
    case CL_DEVICE_PRINTF_BUFFER_SIZE: return 1 << 20;
    case CL_DEVICE_PROFILING_TIMER_RESOLUTION: return 1000;
    // Arithmetic keeps subnormal floats, but some of libclc's functions do not.
    case CL_DEVICE_SINGLE_FP_CONFIG: return reals | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    case CL_DEVICE_DOUBLE_FP_CONFIG: return reals | CL_FP_DENORM;
    case CL_DEVICE_EXECUTION_CAPABILITIES: return CL_EXEC_KERNEL;
    case CL_DEVICE_QUEUE_ON_HOST_PROPERTIES: return queueProperties;
    case CL_DEVICE_SVM_CAPABILITIES:
      return CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER;
    case CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES: return atomics;
    case CL_DEVICE_ATOMIC_FENCE_CAPABILITIES: return atomics | CL_DEVICE_ATOMIC_ORDER_ACQ_REL;
    case CL_DEVICE_HALF_FP_CONFIG:
    case CL_DEVICE_IMAGE2D_MAX_WIDTH:
    case CL_DEVICE_IMAGE2D_MAX_HEIGHT:
    case CL_DEVICE_IMAGE3D_MAX_WIDTH:
    case CL_DEVICE_IMAGE3D_MAX_HEIGHT:
    case CL_DEVICE_IMAGE3D_MAX_DEPTH:
    case CL_DEVICE_IMAGE_MAX_BUFFER_SIZE:
    case CL_DEVICE_IMAGE_MAX_ARRAY_SIZE:
    case CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE:
    case CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE:
    case CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES:
    case CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES:
    case CL_DEVICE_PARTITION_PROPERTIES:
    case CL_DEVICE_PARTITION_AFFINITY_DOMAIN: return 0;
    default: return std::nullopt;
  }
}

void answerFeatures(const Answer& answer) {
  std::vector<cl_name_version> features;
  for (const std::string_view name : languageFeatures)
    name.copy(features.emplace_back(cl_name_version{CL_MAKE_VERSION(3, 0, 0)}).name, name.size());
  answer.list<cl_name_version>(features);
}

void answerDevice(cl_device_info name, const Answer& answer) {
  constexpr cl_name_version languages[] = {{CL_MAKE_VERSION(1, 0, 0), "OpenCL C"},
                                           {CL_MAKE_VERSION(1, 1, 0), "OpenCL C"},
                                           {CL_MAKE_VERSION(1, 2, 0), "OpenCL C"},
                                           {CL_MAKE_VERSION(3, 0, 0), "OpenCL C"}};
  const auto machine = [] { return overview().value_or(runtime::Overview{.name = "adsm (no devices)"}); };
  if (const auto number = fixedNumber(name)) return answer.as<cl_uint>(*number);
  if (const auto number = fixedWideNumber(name)) return answer.as<cl_ulong>(*number);
  switch (name) {
    case CL_DEVICE_NAME: return answer.text(machine().name);
    case CL_DEVICE_AVAILABLE: return answer.as<cl_bool>(overview().has_value());
    case CL_DEVICE_MAX_COMPUTE_UNITS: return answer.as<cl_uint>(machine().multiprocessors);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
    case CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE: return answer.as<cl_ulong>(machine().memoryBytes);
    case CL_DEVICE_MAX_CLOCK_FREQUENCY:
      return answer.as<cl_uint>(attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000);
    case CL_DEVICE_GLOBAL_MEM_CACHE_SIZE:
      return answer.as<cl_ulong>(attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
    case CL_DEVICE_ERROR_CORRECTION_SUPPORT:
      return answer.as<cl_bool>(attribute(CU_DEVICE_ATTRIBUTE_ECC_ENABLED));
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_LINKER_AVAILABLE: return answer.as<cl_bool>(compilerIsInstalled());
    case CL_DEVICE_VENDOR: return answer.text("adsm");
    case CL_DRIVER_VERSION: return answer.text(ADSM_VERSION);
    case CL_DEVICE_PROFILE: return answer.text("FULL_PROFILE");
    case CL_DEVICE_VERSION: return answer.text(versionText);
    case CL_DEVICE_OPENCL_C_VERSION: return answer.text("OpenCL C 1.2 adsm");
    case CL_DEVICE_OPENCL_C_ALL_VERSIONS: return answer.list<cl_name_version>(languages);
    case CL_DEVICE_OPENCL_C_FEATURES: return answerFeatures(answer);
    case CL_DEVICE_EXTENSIONS: return answerExtensions(answer, false);
    case CL_DEVICE_EXTENSIONS_WITH_VERSION: return answerExtensions(answer, true);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: return answer.list<size_t>(largestGroupExtent);
    case CL_DEVICE_PLATFORM: return answer.as<cl_platform_id>(thePlatform());
    case CL_DEVICE_PARENT_DEVICE: return answer.as<cl_device_id>(nullptr);
    case CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED: return answer.text("v0000-01-01-00");  // none
    case CL_DEVICE_BUILT_IN_KERNELS:
    case CL_DEVICE_IL_VERSION: return answer.text("");
    case CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION:
    case CL_DEVICE_ILS_WITH_VERSION:
    case CL_DEVICE_PARTITION_TYPE: return answer.list<char>({});
    default: throw Failure{CL_INVALID_VALUE};
  }
}

}  // namespace

std::uint64_t opencl::deviceMemoryBytes() {
  static const std::uint64_t bytes = runtime::overview().memoryBytes;
  return bytes;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t capacity, void* value, size_t* size) {
  return call([&] {
    requireDevice(device);
    answerDevice(name, {capacity, value, size});
  });
}
