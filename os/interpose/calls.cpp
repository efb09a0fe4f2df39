// Defines and exports the calls of calls.def.
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string_view>
#include <type_traits>

#include "os/imports.hpp"
#include "os/interpose/fault_signals.hpp"
#include "os/interpose/staging.hpp"
#include "os/library.hpp"
#include "os/signals.hpp"

namespace adsm::os {
namespace {

// Calls readPart(part, bytes, done) until one comes short. Each part goes on to a device while the next is
// read. Returns what was read, or the first call's failure.
template <typename ReadPart>
[[gnu::noinline]] ssize_t readInParts(void* to, std::size_t bytes, bool divisible, const ReadPart& readPart) {
  constexpr std::size_t partBytes = 2 << 20;
  const std::size_t step = divisible ? std::min(partBytes, bytes) : bytes;
  std::size_t done = 0;
  while (true) {
    Staging stage;
    std::byte* part = static_cast<std::byte*>(to) + done;
    const std::size_t asked = std::min(step, bytes - done);
    const ssize_t got = stage.finish(readPart(stage.out(part, asked), asked, done));
    if (got < 0 && done == 0) return got;
    if (got > 0 && (done != 0 || (step < bytes && static_cast<std::size_t>(got) == step))) {
      guardedMemory.load()->arrived(part, got);
    }
    done += std::max<ssize_t>(got, 0);
    if (got != static_cast<ssize_t>(asked) || done == bytes) return static_cast<ssize_t>(done);
  }
}

// A second read of a pipe or a socket might block, or join two messages.
[[gnu::noinline]] bool isStorage(int file) {
  struct stat status = {};
  return fstat(file, &status) == 0 && (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode));
}

template <typename ReadPart>
ssize_t readFile(int file, void* to, std::size_t bytes, const ReadPart& readPart) {
  if (!isGuarded(to)) return readPart(to, bytes, 0);
  return readInParts(to, bytes, bytes >= bulkBytes && isStorage(file), readPart);
}

std::size_t readStream(void* to, std::size_t size, std::size_t count, FILE* stream,
                       std::size_t (*next)(void*, std::size_t, std::size_t, FILE*)) {
  if (!isGuarded(to) || size * count == 0) return next(to, size, count, stream);
  flockfile(stream);
  const std::unique_ptr<FILE, void (*)(FILE*)> unlocker(stream, funlockfile);
  const auto readPart = [&](void* part, std::size_t bytes, std::size_t) {
    return static_cast<ssize_t>(next(part, 1, bytes, stream));
  };
  return readInParts(to, size * count, true, readPart) / size;
}

[[gnu::noinline]] void* copyInBulk(void* to, const void* from, std::size_t bytes,
                                   void* (*next)(void*, const void*, std::size_t)) {
  const auto low = reinterpret_cast<std::uintptr_t>(std::min<const void*>(to, from));
  const auto high = reinterpret_cast<std::uintptr_t>(std::max<const void*>(to, from));
  const bool offered = (isGuarded(to) || isGuarded(from)) && high - low >= bytes;
  return offered && guardedMemory.load()->copy(to, from, bytes) ? to : next(to, from, bytes);
}

[[gnu::noinline]] void* fillInBulk(void* to, int value, std::size_t bytes,
                                   void* (*next)(void*, int, std::size_t)) {
  return isGuarded(to) && guardedMemory.load()->fill(to, value, bytes) ? to : next(to, value, bytes);
}

// glibc aborts if the word that a thread goes to sleep on is protected, and its futex calls cannot be
// interposed.
class Held {
 public:
  template <typename Object>
  explicit Held(Object* object) {
    if (memory_ != nullptr && isGuarded(object) && memory_->hold(object, sizeof *object)) object_ = object;
  }
  ~Held() {
    if (object_ != nullptr) memory_->letGo(object_);
  }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;

 private:
  const GuardedMemory* memory_ = guardedMemory.load();
  const void* object_ = nullptr;
};

// A lock that is free needs no help from the runtime.
template <typename Lock>
[[gnu::noinline]] int acquire(Lock* lock, int (*attempt)(Lock*), int (*next)(Lock*)) {
  const int result = attempt(lock);
  return result != EBUSY ? result : (Held(lock), next(lock));
}

// The others, memcpy among them, come down to a test and a jump.
constexpr bool usesStage(std::string_view expression) {
  return expression.find("stage.") != std::string_view::npos;
}

// Other libraries' constructors may make calls before this one's has run.
[[gnu::cold, gnu::noinline]] void* lookUp(std::atomic<void*>& slot, const char* name) {
  return slot = nextDefinition(name);
}

}  // namespace

// Each has a hidden name too, since the exported one may be bound to libc's.
#define ADSM_CALL(Result, name, parameters, ...)                                                         \
  static std::atomic<void*> next_##name;                                                                 \
  extern "C" Result adsm_##name parameters {                                                             \
    void* found = next_##name.load(std::memory_order_relaxed);                                           \
    const auto next =                                                                                    \
        reinterpret_cast<decltype(&adsm_##name)>(found != nullptr ? found : lookUp(next_##name, #name)); \
    [[maybe_unused]] std::conditional_t<usesStage(#__VA_ARGS__), Staging, int> stage;                    \
    return __VA_ARGS__;                                                                                  \
  }                                                                                                      \
  extern "C" [[gnu::visibility("default"),                                                               \
               gnu::alias("adsm_" #name)]] Result exported_##name parameters __asm__(#name);
#include "os/interpose/calls.def"

namespace {

// Null if the loader binds the calls to this library itself.
ImportRedirector* redirector = nullptr;

[[gnu::constructor]] void prepare() {
  ImportRedirector::Targets displaced;
  // A signal handler could not look these up.
#define ADSM_CALL(Result, name, ...) \
  lookUp(next_##name, #name);        \
  if (isBoundToLibc(#name)) displaced[#name] = reinterpret_cast<void*>(&adsm_##name);
#include "os/interpose/calls.def"
  if (!displaced.empty()) redirector = new ImportRedirector(std::move(displaced));
  interposeOnLoadedObjects();

  // A mask is inherited across exec.
  sigset_t faults;
  sigemptyset(&faults);
  sigaddset(&faults, SIGSEGV);
  pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
}

}  // namespace

void interposeOnLoadedObjects() {
  if (redirector != nullptr) redirector->update();
}

}  // namespace adsm::os

// The virtual GPUs' library has its own copy of os/signals, and must not pass for the program's handler.
extern "C" [[gnu::visibility("default")]] void adsmInternalAddFaultHandler(adsm::os::FaultHandler handler) {
  adsm::os::addOwnFaultHandler(handler);
}
