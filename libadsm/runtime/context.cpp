#include "libadsm/runtime/context.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <system_error>

#include "libadsm/memory/faults.hpp"
#include "libadsm/runtime/fork.hpp"
#include "libadsm/runtime/host_access.hpp"
#include "libadsm/runtime/memory_use.hpp"
#include "libadsm/runtime/runtime.hpp"
#include "libadsm/runtime/start.hpp"
#include "libadsm/runtime/statistics.hpp"
#include "os/interpose/interpose.hpp"
#include "os/process.hpp"
#include "os/signals.hpp"

namespace adsm::runtime {
namespace {

struct Startup {
  std::mutex mutex;
  std::map<std::string, std::string> configured;
  std::optional<Error> failure;
};

Startup& startup() {
  static auto* const state = new Startup;
  return *state;
}

std::atomic<Context*> theContext = nullptr;

template <void (*handler)(Context&)>
void afterFork() {
  if (Context* context = theContext.load()) handler(*context);
  startup().mutex.unlock();
}

// At load, so that the program's own handlers, which may touch shared memory, run outside of these.
[[gnu::constructor]] void joinProcess() {
  // A call may block on a heap object from before the first launch until after it.
  if (memory::PreloadedHeap* heap = memory::preloadedHeap()) {
    serveInterposedCalls(heap->arena);
    heap->recordsCallers = std::getenv("ADSM_TRACE") != nullptr;
  }
  const auto before = [] {
    const memory::PrivateAllocations whileInside;
    startup().mutex.lock();
    if (Context* context = theContext.load()) beforeFork(*context);
  };
  os::aroundFork(before, afterFork<afterForkInParent>, afterFork<afterForkInChild>);
}

Context* makeContext() {
  std::map<std::string, std::string> values = startup().configured;
  values.merge(os::environmentStartingWith("ADSM_"));
  std::vector<std::string> warnings;
  Settings settings = parseSettings(values, warnings);
  for (const std::string& warning : warnings) os::say(warning.c_str());
  for (std::string* file : {&settings.statsFile, &settings.traceFile}) *file = statisticsPath(*file);
  for (std::string* file : {&settings.explainFile, &settings.memoryReportFile}) {
    if (*file != "-") *file = statisticsPath(*file);
  }

  startModel(settings);
  trace::startClock();
  if (!settings.traceFile.empty()) {
    trace::timeline = new trace::Timeline;
    if (memory::PreloadedHeap* heap = memory::preloadedHeap()) heap->recordsCallers = true;
  }
  auto* context = new Context(std::move(settings));
  startSmallObjects(context->coherence.arena().range());
  memory::serveFaults(context->mutex, context->coherence, context->policy, context->heap.ledger(),
                      context->counters);
  serveInterposedCalls(context->coherence.arena().range());
  return context;
}

Context& context() {
  os::interposeOnLoadedObjects();
  if (Context* existing = theContext.load()) return *existing;

  Startup& state = startup();
  const std::lock_guard lock(state.mutex);
  if (theContext.load() == nullptr && !state.failure) {
    try {
      theContext = makeContext();
      std::atexit([] {
        if (startedContext() == nullptr) return;
        writeStatistics();
        writeMemoryReport();
      });
    } catch (const Error& error) {
      state.failure = error;
    } catch (const std::system_error& error) {
      state.failure =
          Error(adsmErrorOutOfMemory, fmt::format("cannot reserve shared memory: {}", error.what()));
    }
    // Many programs ignore what their first call returns.
    if (state.failure) os::say(state.failure->what());
  }
  if (state.failure) throw Error(*state.failure);
  return *theContext.load();
}

}  // namespace

Context::Context(Settings chosen)
    : settings(std::move(chosen)),
      coherence(settings.blockSize),
      policy(chooseProtocol(settings.protocol), coherence, settings.rollingSize),
      heap(coherence, policy, settings.virtualCheckSeed.has_value()) {}

Context* startedContext() {
  Context* context = theContext.load();
  return context != nullptr && !context->isForkedChild ? context : nullptr;
}

Session::Session(Needs needs, trace::Activity activity)
    : context_(context()), span_(activity), lock_(context_.mutex) {
  driver::Driver::forgetCurrent();
  driver::clock::charge(adsmVirtualCalled);
  if (needs == Needs::memory) return;
  if (context_.isForkedChild) {
    throw Error(adsmErrorNotSupported,
                "a forked child cannot use the devices; fork before adsm's first use, or exec");
  }
  if (!context_.streams && !context_.startFailure) {
    try {
      startDevices(context_);
    } catch (const Error& error) {
      context_.startFailure = error;
      os::say(error.what());
    }
  }
  if (context_.startFailure) throw Error(*context_.startFailure);
  machine().throwIfFailed();
}

Session::~Session() {
  if (trace::timeline != nullptr && lock_.owns_lock() && !context_.isForkedChild) {
    context_.heap.ledger().look();
    if (context_.streams) machine().timers->collect();
  }
  // Foreign code runs in whatever context is current.
  if (context_.streams && machine().size() > 1) machine()[0].use();
  driver::clock::charge(adsmVirtualCalled, 0);  // it may have waited for another thread
}

void configure(const std::string& name, const std::string& value) {
  std::vector<std::string> warnings;
  parseSettings({{name, value}}, warnings);
  if (!warnings.empty()) throw Error(adsmErrorInvalidSetting, warnings.front());
  const std::lock_guard lock(startup().mutex);
  if (theContext.load() != nullptr || startup().failure) {
    throw Error(adsmErrorInvalidValue, fmt::format("{} can only be set before any other call to adsm", name));
  }
  startup().configured[name] = value;
}

void throwIfFailed() {
  if (startedContext() == nullptr) return;
  const Session session(Session::Needs::memory);
  if (session->machine) session.machine().throwIfFailed();
}

}  // namespace adsm::runtime
