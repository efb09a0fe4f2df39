#include "libadsm/opencl/object.hpp"

#include <boost/unordered/unordered_flat_set.hpp>
#include <deque>

namespace adsm::opencl {

struct Slot : Dispatchable {
  cl_int kind = CL_SUCCESS;  // while it is free
  cl_uint references = 0;
  std::shared_ptr<Object> owned;  // while there are references
  std::weak_ptr<Object> object;
};

namespace {

constexpr std::size_t slotsKeptFree = 4096;

// No object is destroyed under the lock.
struct Slots {
  std::mutex mutex;
  std::deque<Slot> all;
  boost::unordered_flat_set<const void*> addresses;
  std::deque<Slot*> free;

  Slot* find(const void* handle, cl_int kind) const {
    Slot* slot = addresses.contains(handle) ? static_cast<Slot*>(const_cast<void*>(handle)) : nullptr;
    return slot != nullptr && slot->kind == kind ? slot : nullptr;
  }
};

}  // namespace

void Object::runDestructors() {
  for (; !destructors_.empty(); destructors_.pop_back()) destructors_.back()();
}

Object::~Object() {
  runDestructors();
  if (slot_ == nullptr) return;
  auto& slots = immortal<Slots>();
  const std::lock_guard lock(slots.mutex);
  slot_->kind = CL_SUCCESS;
  slot_->object.reset();
  slots.free.push_back(slot_);
}

void* Object::publish(const std::shared_ptr<Object>& object, cl_int kind) {
  auto& slots = immortal<Slots>();
  const std::lock_guard lock(slots.mutex);
  Slot* slot = nullptr;
  if (slots.free.size() > slotsKeptFree) {
    slot = slots.free.front();
    slots.free.pop_front();
  } else {
    slot = &slots.all.emplace_back();
    slots.addresses.insert(slot);
  }
  slot->kind = kind;
  slot->references = 1;
  slot->object = slot->owned = object;
  return object->slot_ = slot;
}

std::shared_ptr<Object> Object::find(const void* handle, cl_int kind) {
  auto& slots = immortal<Slots>();
  const std::lock_guard lock(slots.mutex);
  const Slot* slot = slots.find(handle, kind);
  return slot != nullptr ? slot->object.lock() : nullptr;
}

// The count may rise from 0: a query can name an object that the program has let go of.
cl_int Object::retain(const void* handle, cl_int kind) {
  auto& slots = immortal<Slots>();
  const std::lock_guard lock(slots.mutex);
  Slot* slot = slots.find(handle, kind);
  if (slot != nullptr && slot->references == 0) slot->owned = slot->object.lock();
  if (slot == nullptr || !slot->owned) return kind;
  ++slot->references;
  return CL_SUCCESS;
}

cl_int Object::release(const void* handle, cl_int kind) {
  std::shared_ptr<Object> last;
  auto& slots = immortal<Slots>();
  const std::lock_guard lock(slots.mutex);
  Slot* slot = slots.find(handle, kind);
  if (slot == nullptr || slot->references == 0) return kind;
  if (--slot->references == 0) last = std::move(slot->owned);
  return CL_SUCCESS;
}

cl_uint Object::references() const {
  const std::lock_guard lock(immortal<Slots>().mutex);
  return slot_->references;
}

void Object::addDestructor(std::function<void()> callback) {
  const std::lock_guard lock(immortal<Slots>().mutex);
  destructors_.push_back(std::move(callback));
}

}  // namespace adsm::opencl
