// OpenCL's handles and reference counts. Any thread may use them.
//
// The loader reads a handle before the driver sees it. So a handle points at a slot that is never freed, and
// that is reused only after many others: a stale one is an error, not a crash.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "libadsm/opencl/status.hpp"

namespace adsm::opencl {

// What the loader expects at the start of every handle.
struct Dispatchable {
  Dispatchable();
  const void* table;
};

struct Slot;

// It lives while the program holds a reference, or another object or a command needs it.
class Object {
 public:
  Object() = default;
  virtual ~Object();
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  // A kind of object is known by the code for a bad handle of that kind.
  static void* publish(const std::shared_ptr<Object>& object, cl_int kind);  // with one reference
  static std::shared_ptr<Object> find(const void* handle, cl_int kind);      // or null
  static cl_int retain(const void* handle, cl_int kind);
  static cl_int release(const void* handle, cl_int kind);
  cl_uint references() const;

  // They run when it is destroyed, the latest first.
  void addDestructor(std::function<void()> callback);

 protected:
  void runDestructors();
  void* slot() const { return slot_; }

 private:
  Slot* slot_ = nullptr;
  std::vector<std::function<void()>> destructors_;
};

template <typename Self, typename HandleType, cl_int invalidHandle>
class Handled : public Object {
 public:
  using Handle = HandleType;

  Handle handle() const { return static_cast<Handle>(slot()); }

  static Handle publish(const std::shared_ptr<Self>& object) {
    return static_cast<Handle>(Object::publish(object, invalidHandle));
  }
  static std::shared_ptr<Self> get(Handle handle, cl_int code = invalidHandle) {
    std::shared_ptr<Object> object = find(handle, invalidHandle);
    require(object != nullptr, code);
    return std::static_pointer_cast<Self>(std::move(object));
  }
  static cl_int retain(Handle handle) { return Object::retain(handle, invalidHandle); }
  static cl_int release(Handle handle) { return Object::release(handle, invalidHandle); }

  static cl_int setDestructor(Handle handle, void (*callback)(Handle, void*), void* user) {
    return call([&] {
      const std::shared_ptr<Self> object = get(handle);
      require(callback != nullptr);
      object->addDestructor([=] { callback(handle, user); });
    });
  }

 private:
  Handled() = default;
  friend Self;
};

}  // namespace adsm::opencl
