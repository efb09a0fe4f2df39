#include "libadsm/opencl/context.hpp"

#include <map>
#include <set>

#include "libadsm/driver/error.hpp"
#include "libadsm/runtime/runtime.hpp"
#include "os/signals.hpp"

using namespace adsm;
using namespace adsm::opencl;

namespace {

using Notify = void (*)(const char*, const void*, size_t, void*);

struct Listeners {
  std::mutex mutex;
  std::map<const Context*, std::pair<Notify, void*>> callbacks;
  std::string latest;
};

std::vector<cl_context_properties> checkedProperties(const cl_context_properties* list) {
  if (list == nullptr) return {};
  std::set<cl_context_properties> seen;
  const cl_context_properties* entry = list;
  for (; entry[0] != 0; entry += 2) {
    require(seen.insert(entry[0]).second, CL_INVALID_PROPERTY);
    if (entry[0] == CL_CONTEXT_PLATFORM) {
      require(reinterpret_cast<cl_platform_id>(entry[1]) == thePlatform(), CL_INVALID_PLATFORM);
    } else {
      require(entry[0] == CL_CONTEXT_INTEROP_USER_SYNC && (entry[1] == CL_TRUE || entry[1] == CL_FALSE),
              CL_INVALID_PROPERTY);
    }
  }
  return {list, entry + 1};
}

cl_context createContext(const cl_context_properties* properties, Notify notify, void* user) {
  require(notify != nullptr || user == nullptr);
  const auto context = std::make_shared<Context>();
  context->properties = checkedProperties(properties);
  try {
    runtime::devices();
  } catch (const Error&) {
    throw Failure{CL_DEVICE_NOT_AVAILABLE};  // the runtime has said why
  }
  const std::lock_guard lock(immortal<Listeners>().mutex);
  if (notify != nullptr) immortal<Listeners>().callbacks[context.get()] = {notify, user};
  return Context::publish(context);
}

}  // namespace

namespace adsm::opencl {

Context::~Context() {
  const std::lock_guard lock(immortal<Listeners>().mutex);
  immortal<Listeners>().callbacks.erase(this);
}

void report(const std::string& message) {
  auto& listeners = immortal<Listeners>();
  std::unique_lock lock(listeners.mutex);
  if (std::exchange(listeners.latest, message) == message) return;
  const auto callbacks = listeners.callbacks;
  lock.unlock();
  os::say(message.c_str());
  for (const auto& [context, callback] : callbacks)
    callback.first(message.c_str(), nullptr, 0, callback.second);
}

cl_int codeOfCurrentException() noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure.code;
  } catch (const Error& error) {
    report(error.what());
    switch (error.code()) {
      case adsmErrorInvalidValue: return CL_INVALID_VALUE;
      case adsmErrorOutOfMemory: return CL_MEM_OBJECT_ALLOCATION_FAILURE;
      case adsmErrorNotSupported: return CL_INVALID_OPERATION;
      default: return CL_OUT_OF_RESOURCES;
    }
  } catch (const std::bad_alloc&) {
    return CL_OUT_OF_HOST_MEMORY;
  } catch (const std::exception& error) {
    report(error.what());
    return CL_OUT_OF_RESOURCES;
  }
}

}  // namespace adsm::opencl

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count,
                           const cl_device_id* devices, Notify notify, void* user, cl_int* status) {
  return make(status, [&] {
    require(count != 0);
    requireDevices(count, devices);
    return createContext(properties, notify, user);
  });
}

cl_context clCreateContextFromType(const cl_context_properties* properties, cl_device_type type,
                                   Notify notify, void* user, cl_int* status) {
  return make(status, [&] {
    requireDeviceType(type);
    return createContext(properties, notify, user);
  });
}

cl_int clRetainContext(cl_context context) {
  return Context::retain(context);
}

cl_int clReleaseContext(cl_context context) {
  return Context::release(context);
}

cl_int clSetContextDestructorCallback(cl_context context, void (*callback)(cl_context, void*), void* user) {
  return Context::setDestructor(context, callback, user);
}

cl_int clGetContextInfo(cl_context handle, cl_context_info name, size_t capacity, void* value, size_t* size) {
  return call([&] {
    const auto context = Context::get(handle);
    const Answer answer{capacity, value, size};
    switch (name) {
      case CL_CONTEXT_REFERENCE_COUNT: return answer.as<cl_uint>(context->references());
      case CL_CONTEXT_NUM_DEVICES: return answer.as<cl_uint>(1);
      case CL_CONTEXT_DEVICES: return answer.as<cl_device_id>(theDevice());
      case CL_CONTEXT_PROPERTIES: return answer.list<cl_context_properties>(context->properties);
      default: throw Failure{CL_INVALID_VALUE};
    }
  });
}
