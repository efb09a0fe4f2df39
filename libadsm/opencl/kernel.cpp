#include "libadsm/opencl/kernel.hpp"

#include <algorithm>
#include <map>

#include "libadsm/opencl/compiler/launch_values.h"
#include "libadsm/runtime/runtime.hpp"
#include "os/disk_cache.hpp"

namespace adsm::opencl {
namespace {

// The runtime keeps a module for good, so programs with the same code share one.
struct Modules {
  std::mutex mutex;
  std::map<std::string, runtime::Module*> byDigest;
};

runtime::Module* moduleFor(const std::string& ptx) {
  const std::string digest = os::digestOf(ptx);
  const std::lock_guard lock(immortal<Modules>().mutex);
  runtime::Module*& module = immortal<Modules>().byDigest[digest];
  const std::span bytes = std::as_bytes(std::span(ptx));
  if (module == nullptr) module = runtime::loadModule("an OpenCL program", {bytes.begin(), bytes.end()});
  return module;
}

}  // namespace

Kernel::Kernel(std::shared_ptr<Program> owner, std::string_view name) : program(std::move(owner)) {
  const std::shared_ptr<const Binary> binary = program->attachKernel();
  try {
    const auto found = std::ranges::find(binary->kernels, name, &Signature::name);
    require(found != binary->kernels.end(), CL_INVALID_KERNEL_NAME);
    signature_ = {binary, &*found};
    code_ = runtime::findKernel(moduleFor(binary->code), found->name);
    layout_ = &runtime::kernelParameters(code_);
    require(layout_->slots.size() == found->parameters.size() + 1, CL_INVALID_KERNEL_DEFINITION);
    for (const Parameter& parameter : found->parameters) {
      const auto [offset, size] = layout_->slots[arguments_.size()];
      require(size == parameter.bytes, CL_INVALID_KERNEL_DEFINITION);
      arguments_.push_back({.offset = offset});
    }
    values_.resize(layout_->slots.back().offset);
  } catch (...) {
    program->detachKernel();
    throw;
  }
}

Kernel::~Kernel() {
  program->detachKernel();
}

const Parameter& Kernel::parameter(cl_uint index) const {
  require(index < signature_->parameters.size(), CL_INVALID_ARG_INDEX);
  return signature_->parameters[index];
}

void Kernel::store(cl_uint index, const void* value, std::size_t localBytes,
                   const std::shared_ptr<Buffer>& buffer, bool isPointer) {
  const std::lock_guard lock(mutex_);
  Argument& argument = arguments_[index];
  if (value != nullptr)
    std::memcpy(values_.data() + argument.offset, value, signature_->parameters[index].bytes);
  argument.isSet = true;
  argument.isPointer = isPointer;
  argument.localBytes = localBytes;
  argument.buffer.reset();
  if (buffer) argument.buffer = buffer;
}

void Kernel::set(cl_uint index, std::size_t size, const void* value) {
  const Parameter& declared = parameter(index);
  if (declared.space == CL_KERNEL_ARG_ADDRESS_LOCAL) {
    require(value == nullptr, CL_INVALID_ARG_VALUE);
    require(size != 0, CL_INVALID_ARG_SIZE);
    // Any size that does not fit will do for one that could overflow a sum.
    return store(index, nullptr, std::min<std::size_t>(size, UINT32_MAX), nullptr);
  }
  if (declared.space == CL_KERNEL_ARG_ADDRESS_PRIVATE) {
    require(value != nullptr, CL_INVALID_ARG_VALUE);
    require(size == declared.bytes, CL_INVALID_ARG_SIZE);
    return store(index, value, 0, nullptr);
  }
  require(size == sizeof(cl_mem), CL_INVALID_ARG_SIZE);
  cl_mem handle = nullptr;
  if (value != nullptr) std::memcpy(&handle, value, size);
  const std::shared_ptr<Buffer> buffer = handle != nullptr ? Buffer::get(handle) : nullptr;
  require(!buffer || buffer->context == program->context, CL_INVALID_MEM_OBJECT);
  const void* address = buffer ? buffer->address() : nullptr;
  store(index, &address, 0, buffer, buffer && buffer->wrapsSharedMemory());
}

void Kernel::setPointer(cl_uint index, const void* pointer) {
  const cl_kernel_arg_address_qualifier space = parameter(index).space;
  require(space == CL_KERNEL_ARG_ADDRESS_GLOBAL || space == CL_KERNEL_ARG_ADDRESS_CONSTANT,
          CL_INVALID_ARG_VALUE);
  require(pointer == nullptr || runtime::findAllocation(pointer) ||
              isShared(static_cast<const char*>(pointer) - 1, 1),
          CL_INVALID_ARG_VALUE);
  store(index, &pointer, 0, nullptr, true);
}

void Kernel::copyArguments(Kernel& other) {
  const std::lock_guard lock(other.mutex_);
  arguments_ = other.arguments_;
  values_ = other.values_;
}

// Returns the bytes that they take.
std::size_t Kernel::placeLocalArguments() {
  std::uint64_t end = 0;
  for (std::size_t index = 0; index < arguments_.size(); ++index) {
    const Argument& argument = arguments_[index];
    if (argument.localBytes == 0) continue;
    // Programs view bytes and scalars as vectors. No vector is wider than the array that holds it.
    const std::size_t widest =
        std::min<std::size_t>(argument.localBytes & -argument.localBytes, ADSM_LOCAL_ALIGNMENT);
    end = roundUp(end, std::max({signature_->parameters[index].alignment, widest, std::size_t{16}}));
    std::memcpy(&values_[argument.offset], &end, sizeof end);
    end += argument.localBytes;
  }
  return end;
}

std::size_t Kernel::localBytes() {
  const std::lock_guard lock(mutex_);
  const bool takesLocal =
      std::ranges::count(signature_->parameters, CL_KERNEL_ARG_ADDRESS_LOCAL, &Parameter::space) != 0;
  return roundUp(signature_->localBytes, takesLocal ? ADSM_LOCAL_ALIGNMENT : 1) + placeLocalArguments();
}

Arguments Kernel::arguments() {
  Arguments taken;
  const std::lock_guard lock(mutex_);
  for (std::size_t index = 0; index < arguments_.size(); ++index) {
    require(arguments_[index].isSet, CL_INVALID_KERNEL_ARGS);
    taken.hasPointers |= arguments_[index].isPointer;
    if (!arguments_[index].buffer) continue;
    std::shared_ptr<Buffer> buffer = arguments_[index].buffer->lock();
    require(buffer != nullptr, CL_INVALID_KERNEL_ARGS);
    const bool mayWrite = (buffer->flags & CL_MEM_READ_ONLY) == 0 &&
                          signature_->parameters[index].space == CL_KERNEL_ARG_ADDRESS_GLOBAL;
    taken.buffers.push_back({std::move(buffer), mayWrite});
  }
  taken.dynamicLocalBytes = placeLocalArguments();
  require(roundUp(signature_->localBytes, ADSM_LOCAL_ALIGNMENT) + taken.dynamicLocalBytes <= localMemoryBytes,
          CL_OUT_OF_RESOURCES);
  taken.values.assign(values_.begin(), values_.end());
  return taken;
}

std::size_t Kernel::largestGroup() {
  if (largestGroup_ != 0) return largestGroup_;
  const auto [x, y, z] = signature_->requiredGroup;
  if (x != 0) return largestGroup_ = std::min(x * y * z, opencl::largestGroup);
  int threads = 0;
  CUfunction function = runtime::driverFunction(code_);
  const driver::Driver& driver = runtime::firstDevice().driver;
  driver.check(driver.FuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function),
               "read a kernel's attribute");
  return largestGroup_ = threads;
}

}  // namespace adsm::opencl

using namespace adsm::opencl;

cl_kernel clCreateKernel(cl_program handle, const char* name, cl_int* status) {
  return make(status, [&] {
    auto program = Program::get(handle);
    require(name != nullptr);
    return Kernel::publish(std::make_shared<Kernel>(std::move(program), name));
  });
}

cl_int clCreateKernelsInProgram(cl_program handle, cl_uint capacity, cl_kernel* handles, cl_uint* count) {
  return call([&] {
    const auto program = Program::get(handle);
    const auto binary = program->executable();
    if (handles != nullptr) {
      require(capacity >= binary->kernels.size());
      std::vector<std::shared_ptr<Kernel>> kernels;
      kernels.reserve(binary->kernels.size());
      for (const Signature& kernel : binary->kernels)
        kernels.push_back(std::make_shared<Kernel>(program, kernel.name));
      std::ranges::transform(kernels, handles, Kernel::publish);
    }
    if (count != nullptr) *count = binary->kernels.size();
  });
}

cl_kernel clCloneKernel(cl_kernel handle, cl_int* status) {
  return make(status, [&] {
    const auto original = Kernel::get(handle);
    const auto clone = std::make_shared<Kernel>(original->program, original->signature().name);
    clone->copyArguments(*original);
    return Kernel::publish(clone);
  });
}

cl_int clRetainKernel(cl_kernel kernel) {
  return Kernel::retain(kernel);
}

cl_int clReleaseKernel(cl_kernel kernel) {
  return Kernel::release(kernel);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  return call([&] { Kernel::get(kernel)->set(index, size, value); });
}

cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void* pointer) {
  return call([&] { Kernel::get(kernel)->setPointer(index, pointer); });
}

// The runtime finds by itself what a kernel reaches through stored pointers.
cl_int clSetKernelExecInfo(cl_kernel kernel, cl_kernel_exec_info name, size_t size, const void* value) {
  return call([&] {
    Kernel::get(kernel);
    if (name == CL_KERNEL_EXEC_INFO_SVM_PTRS)
      return require((value != nullptr || size == 0) && size % sizeof(void*) == 0);
    require(name == CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM && value != nullptr && size == sizeof(cl_bool));
    require(*static_cast<const cl_bool*>(value) == CL_FALSE, CL_INVALID_OPERATION);
  });
}

cl_int clGetKernelInfo(cl_kernel handle, cl_kernel_info name, size_t capacity, void* value, size_t* size) {
  return call([&] {
    const auto kernel = Kernel::get(handle);
    const Answer answer{capacity, value, size};
    switch (name) {
      case CL_KERNEL_FUNCTION_NAME: return answer.text(kernel->signature().name);
      case CL_KERNEL_NUM_ARGS: return answer.as<cl_uint>(kernel->signature().parameters.size());
      case CL_KERNEL_REFERENCE_COUNT: return answer.as<cl_uint>(kernel->references());
      case CL_KERNEL_CONTEXT: return answer.as<cl_context>(kernel->program->context->handle());
      case CL_KERNEL_PROGRAM: return answer.as<cl_program>(kernel->program->handle());
      case CL_KERNEL_ATTRIBUTES: return answer.text(kernel->signature().attributes);
      default: throw Failure{CL_INVALID_VALUE};
    }
  });
}

cl_int clGetKernelArgInfo(cl_kernel handle, cl_uint index, cl_kernel_arg_info name, size_t capacity,
                          void* value, size_t* size) {
  return call([&] {
    const auto kernel = Kernel::get(handle);
    require(index < kernel->signature().parameters.size(), CL_INVALID_ARG_INDEX);
    const Parameter& parameter = kernel->signature().parameters[index];
    const Answer answer{capacity, value, size};
    switch (name) {
      case CL_KERNEL_ARG_ADDRESS_QUALIFIER:
        return answer.as<cl_kernel_arg_address_qualifier>(parameter.space);
      case CL_KERNEL_ARG_ACCESS_QUALIFIER:
        return answer.as<cl_kernel_arg_access_qualifier>(CL_KERNEL_ARG_ACCESS_NONE);
      case CL_KERNEL_ARG_TYPE_NAME: return answer.text(parameter.type);
      case CL_KERNEL_ARG_TYPE_QUALIFIER: return answer.as<cl_kernel_arg_type_qualifier>(parameter.qualifiers);
      case CL_KERNEL_ARG_NAME: return answer.text(parameter.name);
      default: throw Failure{CL_INVALID_VALUE};
    }
  });
}

cl_int clGetKernelWorkGroupInfo(cl_kernel handle, cl_device_id device, cl_kernel_work_group_info name,
                                size_t capacity, void* value, size_t* size) {
  return call([&] {
    const auto kernel = Kernel::get(handle);
    if (device != nullptr) requireDevice(device);
    const Answer answer{capacity, value, size};
    switch (name) {
      case CL_KERNEL_WORK_GROUP_SIZE: return answer.as<size_t>(kernel->largestGroup());
      case CL_KERNEL_COMPILE_WORK_GROUP_SIZE: return answer.list<size_t>(kernel->signature().requiredGroup);
      case CL_KERNEL_LOCAL_MEM_SIZE: return answer.as<cl_ulong>(kernel->localBytes());
      case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: return answer.as<size_t>(warpSize);
      case CL_KERNEL_PRIVATE_MEM_SIZE: return answer.as<cl_ulong>(kernel->signature().privateBytes);
      default: throw Failure{CL_INVALID_VALUE};
    }
  });
}
