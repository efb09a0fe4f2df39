// The state of the runtime: one for the process, made at first use and never destroyed.
//
// Lock order: Context::mutex, then the module registry's or the allocators'. Whoever holds either must not
// touch the program's view of the arena, because serving that fault needs Context::mutex. Waits release it,
// but for the few that docs/architecture.md lists.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <set>

#include "libadsm/memory/heap.hpp"
#include "libadsm/partition/rewrite.hpp"
#include "libadsm/runtime/kernel_names.hpp"
#include "libadsm/runtime/outside.hpp"
#include "libadsm/runtime/phases.hpp"
#include "libadsm/runtime/settings.hpp"
#include "libadsm/runtime/streams.hpp"
#include "libadsm/runtime/texture_replicas.hpp"
#include "libadsm/trace/stopwatch.hpp"

namespace adsm::runtime {

class Kernel;

// An open adsmDeviceAccessBegin.
struct Scope {
  memory::Claim claim;
  Stream* stream = nullptr;
};

// The open adsmHostAccessBegins at one address. Which of them is ending cannot be told, so they all last
// until the last one does.
struct HostScope {
  Range pages;
  memory::Access access = memory::Access::read;
  std::size_t count = 0;
};

struct Context {
  explicit Context(Settings chosen);

  const Settings settings;
  std::mutex mutex;
  std::condition_variable hostTaskEnded;
  Counters counters{};
  Phases phases;
  KernelNames kernelNames;  // if there is a trace
  memory::Coherence coherence;
  memory::Policy policy;
  memory::Heap heap;
  OutsideMemory outside;
  std::map<const void*, HostScope> hostScopes;
  std::uint64_t deviceKindBytes = 0;  // that cudaMalloc has given out
  std::set<std::uint64_t> variables;  // the addresses of modules' variables, which cannot be freed

  // From the start of the devices on:
  std::unique_ptr<transfer::Machine> machine;
  std::unique_ptr<Streams> streams;
  partition::MissReport* missReport = nullptr;
  std::vector<const Kernel*> unfinishedKernels;  // launched since all were last seen to be done

  std::size_t partsQueued = 0;  // of the launch in progress

  std::optional<Error> startFailure;
  bool isForkedChild = false;          // it has memory, and no devices
  std::optional<bool> splittingWorks;  // the self-test's verdict
  bool hasForeignCode = false;         // cudaMalloc gives ordinary device memory
  bool mayHaveForeignWork = false;     // the driver's streams may hold work that no fence knows of
  bool hasDeviceHeap = false;          // some kernel calls malloc
  std::uint64_t layoutEpoch = 0;       // changes with each hint for an array
  bool hasOutsideWork = false;         // a kernel has printed, or used memory outside the arena
  std::multimap<const void*, Scope> scopes;
  std::vector<Range> textures;
  std::uint64_t textureEpoch = 0;
  TextureReplicas textureReplicas{*this};
};

// Holds the runtime's lock for one call from the program.
class Session {
 public:
  enum class Needs : std::uint8_t { memory, devices };

  // Throws if a setting is bad; with `devices`, also if they fail or have failed, and in a forked child.
  explicit Session(Needs needs = Needs::devices, trace::Activity activity = trace::Activity::call);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  Context* operator->() const { return &context_; }
  Context& operator*() const { return context_; }
  transfer::Machine& machine() const { return *context_.machine; }
  trace::Span& span() { return span_; }
  transfer::Lock& lock() { return lock_; }
  void wait(const transfer::FenceSet& fences) { machine().wait(fences, &lock_); }

 private:
  const memory::PrivateAllocations keptOutOfThePreloadedHeap_;
  Context& context_;
  const driver::clock::InRuntime notTheProgramsTime_;
  trace::Span span_;
  transfer::Lock lock_;
};

Context* startedContext();  // null before the first use, and in a forked child
void startSmallObjects(Range arena);

}  // namespace adsm::runtime
