#include "libadsm/memory/faults.hpp"

#include <fmt/format.h>

#include <atomic>

#include "os/process.hpp"
#include "os/semaphore.hpp"
#include "os/signals.hpp"

namespace adsm::memory {
namespace {

constexpr int secondsBeforeStuck = 5;
constexpr std::uint64_t widestAccess = 64;

// Lives on the faulting thread's stack.
struct Request {
  os::Fault fault;
  std::uint64_t straddled = 0;  // an address on another page that the same instruction has just faulted at
  Request* next = nullptr;
  std::atomic<bool> behindSignallingKernel = false;
  bool served = false;
  os::Semaphore answered;
};

class FaultServer {
 public:
  FaultServer(std::mutex& mutex, Coherence& coherence, Policy& policy, Counters& counters)
      : arena(coherence.arena().range()),
        mutex_(mutex),
        coherence_(coherence),
        policy_(policy),
        counters_(counters) {
    addThread();
  }

  // Safe in a signal handler.
  void submit(Request& request) {
    request.next = waiting_.load();
    while (!waiting_.compare_exchange_weak(request.next, &request)) {
    }
    submitted_.post();
  }

  const Range arena;
  std::atomic<bool> stopped = false;

 private:
  void addThread() {
    ++idle_;
    os::startServiceThread("adsm-faults", [this] { run(); });
  }

  void run();
  Request& take();
  bool serve(Request& request);
  void open(Request& request, std::uint64_t address, Range pages, Access access, transfer::Lock& lock);

  std::mutex& mutex_;
  Coherence& coherence_;
  Policy& policy_;
  Counters& counters_;
  std::atomic<Request*> waiting_ = nullptr;
  std::mutex takeMutex_;
  os::Semaphore submitted_;
  std::atomic<int> idle_ = 0;
};

FaultServer* server = nullptr;

void FaultServer::run() {
  while (true) {
    Request& request = take();
    try {
      // One fault may wait for a long kernel, and must not hold up the others.
      if (--idle_ == 0) addThread();
      request.served = serve(request);
    } catch (const std::exception& error) {
      os::die(fmt::format("the program touched shared memory at {:#x}, whose content is lost: {}",
                          request.fault.address, error.what())
                  .c_str());
    }
    ++idle_;
    request.answered.post();
  }
}

Request& FaultServer::take() {
  submitted_.wait();
  // With one taker at a time, the top of the stack cannot go and come back between the load and the exchange.
  const std::lock_guard lock(takeMutex_);
  Request* request = waiting_.load();
  while (!waiting_.compare_exchange_weak(request, request->next)) {
  }
  return *request;
}

bool FaultServer::serve(Request& request) {
  transfer::Lock lock(mutex_);
  const std::uint64_t address = request.fault.address;
  const Region* region = coherence_.directory().find(address);
  if (region == nullptr) return false;

  const Protection now = coherence_.arena().protectionAt(address);
  const bool writes = request.fault.access == os::Fault::Access::write ||
                      (request.fault.access == os::Fault::Access::unknown && now == Protection::read);
  if (now >= (writes ? Protection::readWrite : Protection::read)) return true;  // another thread was first
  const Access access = writes ? Access::write : Access::read;
  ++(writes ? counters_.writeFaults : counters_.readFaults);

  open(request, address, policy_.onFault(*region, address, access), access, lock);
  // The protocol may close one page whenever the other opens, and one instruction needs both.
  if (request.straddled != 0) {
    open(request, request.straddled,
         Range{request.straddled, request.straddled + 1}.roundedOut(os::pageBytes()), access, lock);
  }
  return true;
}

void FaultServer::open(Request& request, std::uint64_t address, Range pages, Access access,
                       transfer::Lock& lock) {
  // Launches go on while a fault waits, and may take the pages again. In the end it keeps the lock, and so
  // wins.
  constexpr int patientAttempts = 2;
  for (int attempt = 0; Region* region = coherence_.directory().find(address); ++attempt) {
    const FenceSet work = coherence_.open(*region, pages & region->pages(), access);
    if (work.empty()) return;
    request.behindSignallingKernel = !region->signalling.knownDone();
    const bool hadFailed = coherence_.machine()->hasFailed();
    try {
      coherence_.machine()->wait(work, attempt < patientAttempts ? &lock : nullptr);
    } catch (const Error& error) {
      if (hadFailed || !error.sticky()) throw;  // else try again: the host may hold these bytes
    }
  }
}

bool onFault(const os::Fault& fault) {
  if (!server->arena.contains(fault.address) || fault.access == os::Fault::Access::execute) return false;
  if (server->stopped)
    os::die("a forked child touched shared memory, which only the process that allocated it can use");

  [[gnu::tls_model("initial-exec")]] static thread_local os::Fault previous;
  Request request{.fault = fault};
  if (previous.instruction == fault.instruction &&
      Range{fault.address, fault.address + 1}.widened(widestAccess).contains(previous.address) &&
      previous.address != fault.address) {
    request.straddled = previous.address;
  }
  previous = fault;

  server->submit(request);
  if (!request.answered.waitFor(secondsBeforeStuck)) {
    static std::atomic_flag told;
    if (request.behindSignallingKernel && !told.test_and_set()) {
      os::say(
          "a host access to shared (managed) memory is waiting for a running kernel that uses it. If that "
          "kernel is "
          "waiting for the CPU, the program is stuck: the two cannot signal each other through this memory. "
          "Mapped "
          "host memory (cudaHostAlloc with cudaHostAllocMapped) allows that.");
    }
    request.answered.wait();
  }
  return request.served;
}

}  // namespace

void serveFaults(std::mutex& mutex, Coherence& coherence, Policy& policy, Counters& counters) {
  server = new FaultServer(mutex, coherence, policy, counters);
  os::addFaultHandler(onFault);
}

void stopServingFaults() {
  server->stopped = true;
}

}  // namespace adsm::memory
