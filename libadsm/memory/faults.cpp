#include "libadsm/memory/faults.hpp"

#include <fmt/format.h>

#include <array>
#include <atomic>
#include <thread>

#include "libadsm/trace/cause.hpp"
#include "libadsm/trace/stopwatch.hpp"
#include "os/futex.hpp"
#include "os/process.hpp"
#include "os/semaphore.hpp"
#include "os/signals.hpp"
#include "os/spinner.hpp"

// For packaging/adsm.gdb.
extern "C" {
[[gnu::visibility("default")]] std::uint64_t adsmInternalArena[2];
[[gnu::visibility("default"), gnu::noinline]] void adsmInternalOnRealFault() {
  __asm__ volatile("");
}
}

namespace adsm::memory {
namespace {

constexpr int secondsBeforeStuck = 5;
constexpr std::uint64_t widestAccess = 64;

// Belongs to the server, and not to the faulting thread's stack: another signal's handler may leave by
// siglongjmp while that thread sleeps.
struct Request {
  // The rest of `state` counts the request's uses.
  enum Stage : std::uint32_t { unused, taken, refused, stages = 4 };

  std::atomic<std::uint32_t> state = unused;
  os::Fault fault;
  std::uint64_t straddled = 0;  // an address on another page that the same instruction has just faulted at
  std::atomic<std::uint64_t> moment = 0;  // of the fault, and then of its end
  Request* next = nullptr;
  std::atomic<bool> behindSignallingKernel = false;

  void recycle() { state = state / stages * stages + stages; }
};

class FaultServer {
 public:
  FaultServer(std::mutex& mutex, Coherence& coherence, Policy& policy, Ledger& ledger, Counters& counters)
      : arena(coherence.arena().range()),
        mutex_(mutex),
        coherence_(coherence),
        policy_(policy),
        ledger_(ledger),
        counters_(counters) {
    addThread();
  }

  // These three are safe in a signal handler.
  bool isInsideRuntime() { return os::isHeldByThisThread(mutex_); }

  Request& newRequest() {
    while (true) {
      for (Request& request : requests_) {
        std::uint32_t state = request.state;
        if (state % Request::stages == Request::unused &&
            request.state.compare_exchange_strong(state, state + Request::taken)) {
          return request;
        }
      }
      std::this_thread::yield();
    }
  }

  void submit(Request& request) {
    request.next = waiting_.load();
    while (!waiting_.compare_exchange_weak(request.next, &request)) {
    }
    submitted_.post();
  }

  const Range arena;
  std::atomic<bool> stopped = false;
  os::Spinner forAnswers;

 private:
  void addThread() {
    ++idle_;
    os::startServiceThread("adsm-faults", [this] { run(); });
  }

  void run();
  Request& take();
  bool serve(Request& request, transfer::Lock& lock);
  void open(Request& request, std::uint64_t address, Range pages, Access access, transfer::Lock& lock);

  std::mutex& mutex_;
  Coherence& coherence_;
  Policy& policy_;
  Ledger& ledger_;
  Counters& counters_;
  std::array<Request, 1024> requests_;
  std::atomic<Request*> waiting_ = nullptr;
  std::mutex takeMutex_;
  os::Semaphore submitted_;
  os::Spinner forRequests_;
  std::atomic<int> idle_ = 0;
};

FaultServer* server = nullptr;

void FaultServer::run() {
  const trace::Because because(trace::cause::fault);
  while (true) {
    Request& request = take();
    bool served = false;
    transfer::Lock lock(mutex_, std::defer_lock);
    try {
      // One fault may wait for a long kernel, and must not hold up the others.
      if (--idle_ == 0) addThread();
      lock.lock();
      driver::clock::resume(request.moment);
      driver::clock::charge(adsmVirtualFaulted);
      served = serve(request, lock);
    } catch (const std::exception& error) {
      os::die(fmt::format("the program touched shared memory at {:#x}, whose content is lost: {}",
                          request.fault.address, error.what())
                  .c_str());
    }
    ++idle_;
    const Range needed{request.fault.address, request.fault.address + 1};
    policy_.afterFault(
        request.straddled != 0 ? needed.hull({request.straddled, request.straddled + 1}) : needed, [&] {
          request.moment = driver::clock::moment();
          if (served) {
            request.recycle();
          } else {
            request.state += Request::refused - Request::taken;
          }
          os::wakeAll(request.state);
        });
    ledger_.look();
  }
}

Request& FaultServer::take() {
  // Faults come in bursts.
  if (!forRequests_.spinUntil([this] { return submitted_.tryWait(); })) submitted_.wait();
  // With one taker at a time, the top of the stack cannot go and come back between the load and the exchange.
  const std::lock_guard lock(takeMutex_);
  Request* request = waiting_.load();
  while (!waiting_.compare_exchange_weak(request, request->next)) {
  }
  return *request;
}

bool FaultServer::serve(Request& request, transfer::Lock& lock) {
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
  waitUntilSettled(coherence_, &lock, [&] {
    Region* region = coherence_.directory().find(address);
    if (region == nullptr) return FenceSet{};
    request.behindSignallingKernel = !region->signalling.knownDone();
    // What the protocol added may be lost, though this page is not.
    if (coherence_.machine() != nullptr && coherence_.machine()->hasFailed()) {
      pages = Range{address, address + 1}.roundedOut(os::pageBytes());
    }
    return coherence_.open(*region, pages & region->pages(), access);
  });
}

bool onFault(const os::Fault& fault) {
  if (!server->arena.contains(fault.address) || fault.access == os::Fault::Access::execute) return false;
  if (server->stopped)
    os::die(
        "a forked child touched memory that it did not inherit: cudaMalloc's, or what a failed device held");
  if (server->isInsideRuntime()) {
    os::die(
        "a signal handler or a protocol touched shared memory while its thread was inside adsm, where no "
        "fault "
        "can be served; use ordinary memory there, or adsmHostAccessBegin");
  }

  const driver::clock::InRuntime notTheProgramsTime;
  const trace::Span stalled(trace::Activity::fault,
                            fault.access == os::Fault::Access::write ? "write fault" : "read fault",
                            fault.address);
  [[gnu::tls_model("initial-exec")]] static thread_local os::Fault previous;
  Request& request = server->newRequest();
  const std::uint32_t taken = request.state;
  request.fault = fault;
  request.moment = driver::clock::moment();
  request.straddled = 0;
  if (previous.instruction == fault.instruction &&
      Range{fault.address, fault.address + 1}.widened(widestAccess).contains(previous.address) &&
      previous.address != fault.address) {
    request.straddled = previous.address;
  }
  previous = fault;

  server->submit(request);
  if (!server->forAnswers.spinUntil([&] { return request.state != taken; }) &&
      !os::sleepWhile(request.state, taken, secondsBeforeStuck)) {
    static std::atomic_flag told;
    if (request.behindSignallingKernel && !told.test_and_set()) {
      os::say(
          "a host access to shared (managed) memory is waiting for a running kernel that uses it. If that "
          "kernel is "
          "waiting for the CPU, the program is stuck: the two cannot signal each other through this memory. "
          "Mapped "
          "host memory (cudaHostAlloc with cudaHostAllocMapped) allows that.");
    }
    os::sleepWhile(request.state, taken);
  }
  driver::clock::resume(request.moment);
  if (request.state != taken - Request::taken + Request::refused) return true;
  request.recycle();
  adsmInternalOnRealFault();
  return false;
}

}  // namespace

void serveFaults(std::mutex& mutex, Coherence& coherence, Policy& policy, Ledger& ledger,
                 Counters& counters) {
  server = new FaultServer(mutex, coherence, policy, ledger, counters);
  adsmInternalArena[0] = server->arena.begin;
  adsmInternalArena[1] = server->arena.end;
  os::addFaultHandler(onFault);
}

void waitUntilSettled(Coherence& coherence, transfer::Lock* lock, const std::function<FenceSet()>& step) {
  // Launches go on while this waits, and may take the pages again. In the end it keeps the lock, and so wins.
  constexpr int patientAttempts = 2;
  // A copy that the driver refuses once need not end the program.
  int retries = 3;
  for (int attempt = 0;; ++attempt) {
    const bool hadFailed = coherence.machine() != nullptr && coherence.machine()->hasFailed();
    try {
      const FenceSet work = step();
      if (work.empty()) return;
      coherence.machine()->wait(work, attempt < patientAttempts ? lock : nullptr);
    } catch (const Error& error) {
      // After a device's failure too, since the host may hold these bytes.
      if (hadFailed || (!error.sticky() && retries-- == 0)) throw;
    }
  }
}

void stopServingFaults() {
  server->stopped = true;
}

}  // namespace adsm::memory
