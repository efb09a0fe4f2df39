#include "libadsm/runtime/verify.hpp"

#include <fmt/format.h>

#include <cstring>
#include <set>

#include "libadsm/runtime/launch.hpp"
#include "libadsm/transfer/copy.hpp"
#include "os/process.hpp"
#include "os/signals.hpp"

namespace adsm::runtime {
namespace {

using Image = Verification::Image;

auto* byteAt(auto& image, std::uint64_t address) {
  auto& [start, bytes] = *std::prev(image.upper_bound(address));
  return &bytes[address - start];
}

struct Tally {
  std::uint64_t launches = 0, skipped = 0, excused = 0, different = 0;
  std::set<std::pair<const Kernel*, const char*>> told;  // each kernel is named once for each cause
};
Tally* theTally = nullptr;

void sumUp() {
  if (startedContext() == nullptr) return;
  Tally sums;
  {
    const Session session(Session::Needs::memory);
    sums = *theTally;
  }
  os::say(
      fmt::format("verify: of {} launches, {} match one device, {} differ, {} differ as their atomics allow, "
                  "and {} were not checked",
                  sums.launches, sums.launches - sums.different - sums.excused - sums.skipped, sums.different,
                  sums.excused, sums.skipped)
          .c_str());
  if (sums.different != 0) os::changeExitStatus(EXIT_FAILURE);
}

Tally& tally() {
  if (theTally == nullptr) {
    theTally = new Tally;
    std::atexit(sumUp);
  }
  return *theTally;
}

// The host may change such pages at any moment, so two runs would not start from the same bytes.
RangeSet unguarded(Context& context, const RangeSet& ranges) {
  memory::Arena& arena = context.coherence.arena();
  return arena.withFloor(ranges & arena.range(), os::Protection::readWrite);
}

// All other shared memory, on the first device. `leave` puts the directory and the counters back as they
// were, so that later launches are planned, and find their data, as they would without the check.
class Gathering {
 public:
  explicit Gathering(Context& context) : context_(context), counters_(context.counters) {
    context.coherence.directory().forEach(context.coherence.arena().range(), [&](memory::Region& region) {
      saved_.push_back({&region, region.holders, region.homes});
      claim_.touched.append(region.bytes);
    });
    claim_.touched = claim_.touched - unguarded(context, claim_.touched);
    // Trying would fill the device for nothing.
    if (context.coherence.window(0).chunksOf(claim_.touched).bytes() >=
        (*context.machine)[0].info().memoryBytes)
      throw Error(adsmErrorOutOfMemory, "shared memory is larger than the first device's");
    context.coherence.prepare({&claim_, 1}, {});
  }

  const memory::Claim& claim() const { return claim_; }

  Image download() const {
    Image image;
    for (const Range range : claim_.touched) image[range.begin].resize(range.size());
    copy(image, false);
    return image;
  }

  // The bytes that the device did not hold are spoilt, or they would hide a footprint that is too small.
  void leave(Image image) {
    constexpr int poison = 0xA5;
    for (const auto& [region, holders, homes] : saved_) {
      for (const Range piece : claim_.touched & region->bytes) {
        for (const Range range : holders.where(piece, [](memory::Holders some) { return !some.has(0); }))
          std::memset(byteAt(image, range.begin), poison, range.size());
      }
      region->holders = holders;
      region->homes = homes;
    }
    copy(image, true);
    context_.counters = counters_;
  }

 private:
  struct Saved {
    memory::Region* region;
    decltype(memory::Region::holders) holders;
    decltype(memory::Region::homes) homes;
  };

  void copy(Image& image, bool toDevice) const {
    transfer::Machine& machine = *context_.machine;
    machine.wait(machine.allWork(), nullptr);
    transfer::Queue& queue = machine[0].stamps();
    CUstream stream = queue.begin({});
    for (auto& [address, bytes] : image) {
      const transfer::Side host(bytes.data(), 0), device(context_.coherence.engine().onDevice(0, address), 0);
      transfer::enqueueCopy(machine[0], stream, toDevice ? device : host, toDevice ? host : device,
                            bytes.size(), 1);
    }
    queue.end();
    machine.wait(machine.allWork(), nullptr);
  }

  Context& context_;
  Counters counters_;
  std::vector<Saved> saved_;
  memory::Claim claim_;  // as if nothing were written, so that every other copy stays valid
};

// Only shared memory can be put back after a run.
const char* whyOnlyOnce(Context& context, const Kernel& kernel, const Inspection& launch) {
  const analysis::KernelTraits& traits = kernel.analysis().traits();
  if (traits.prints) return "it prints";
  if (traits.usesTextures && traits.textureArguments.empty()) return "it may write a surface";
  if (!traits.unsplittable.empty()) return traits.unsplittable.c_str();
  if (!context.scopes.empty()) return "foreign code is using shared memory";
  for (const analysis::Access& access : launch.accesses()) {
    const RangeSet bytes = launch.bytesOf(access);
    for (const Range range : bytes) {
      if (!context.heap.unpromotedIn(range).empty())
        return "it may use objects of malloc that are not protected";
    }
    if (access.writes && !context.outside.empty() &&
        !(bytes - RangeSet(context.coherence.arena().range())).empty())
      return "it may write memory that is not shared";
    if (!unguarded(context, bytes).empty()) return "it may use pages that stay open to the host";
  }
  return nullptr;
}

// The address of the first byte in `where` that differs.
std::optional<std::uint64_t> firstDifference(const Image& one, const Image& other, const RangeSet& where) {
  for (const auto& [address, bytes] : one) {
    for (const Range range : where& Range{address, address + bytes.size()}) {
      const std::byte* mine = &bytes[range.begin - address];
      const std::byte* theirs = &other.at(address)[range.begin - address];
      if (std::memcmp(mine, theirs, range.size()) != 0)
        return range.begin + (std::mismatch(mine, mine + range.size(), theirs).first - mine);
    }
  }
  return std::nullopt;
}

}  // namespace

Verification::Verification(Context& context, Kernel& kernel, const Launch& request,
                           std::span<std::byte> arguments, Stream& stream)
    : context_(context), kernel_(kernel) {
  if (!context.settings.verify) return;
  launch_.emplace(context, kernel, request, arguments);
  const char* obstacle = whyOnlyOnce(context, kernel, *launch_);
  std::optional<Gathering> memory;
  try {
    if (obstacle == nullptr) memory.emplace(context);
  } catch (const Error& error) {
    if (error.code() != adsmErrorOutOfMemory) throw;
    obstacle = "the program's memory does not fit in one device";
  }
  if (!memory) {
    if (tally().told.emplace(&kernel, obstacle).second)
      os::say(fmt::format("verify: {} is not checked: {}", launch_->title(), obstacle).c_str());
    return;
  }

  Image before = memory->download();
  PreparedLaunch whole{.claims = {memory->claim()}, .outside = true};
  whole.plan.parts.push_back({.box = {.end = request.grid}});
  execute(context, kernel, whole, {}, request, arguments, stream);
  expected_ = memory->download();
  memory->leave(std::move(before));
}

void Verification::compare(const PreparedLaunch& prepared) {
  if (!launch_) return;
  ++tally().launches;
  if (!expected_) {
    ++tally().skipped;
    return;
  }
  Gathering memory(context_);
  Image actual = memory.download();

  // Where blocks talk to each other, one device too may give another result on every run.
  RangeSet unordered;
  const bool talks = kernel_.communicates() && prepared.plan.why.rung == partition::Rung::oneDevice;
  for (const analysis::Access& access : launch_->accesses()) {
    const bool addsFloats = access.reads && ptx::isFloat(launch_->instructionAt(access.site).type());
    if (access.writes && (talks || addsFloats)) unordered = unordered | launch_->bytesOf(access);
  }
  const auto wrong = firstDifference(actual, *expected_, memory.claim().touched - unordered);
  if (const auto address = wrong ? wrong : firstDifference(actual, *expected_, unordered)) {
    ++(wrong ? tally().different : tally().excused);
    report(*address, *byteAt(actual, *address), *byteAt(*expected_, *address),
           wrong ? nullptr : "The order of its atomics allows that.");
  }
  memory.leave(std::move(actual));
}

void Verification::report(std::uint64_t address, std::byte actual, std::byte expected,
                          const char* excuse) const {
  if (!tally().told.emplace(&kernel_, excuse).second) return;
  const auto writer = std::ranges::find_if(launch_->accesses(), [&](const analysis::Access& access) {
    return access.writes && !launch_->bytesOf(access).overlapping({address, address + 1}).empty();
  });
  const Range allocation =
      context_.heap.find(address).value_or(context_.coherence.directory().find(address)->bytes);
  const char* blame = "Either the kernel has a race or reads a clock, or adsm is at fault.";
  os::say(
      fmt::format("verify: after launch {}, {}, byte {} of {} is {:#04x}, and {:#04x} on one device with the "
                  "analysis off.{} {}",
                  context_.counters.launches + 1, launch_->title(), address - allocation.begin,
                  launch_->nameOf(allocation), std::to_integer<int>(actual), std::to_integer<int>(expected),
                  writer != launch_->accesses().end()
                      ? fmt::format(" It may be written by {}.", launch_->positionOf(writer->site))
                      : "",
                  excuse != nullptr ? excuse : blame)
          .c_str());
}

}  // namespace adsm::runtime
