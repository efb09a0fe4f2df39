#include "libadsm/ga/shape.hpp"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include <mutex>

#include "os/sparse_memory.hpp"

namespace adsm::ga {
namespace {

// Calls visit(segment offset, buffer offset) for each run.
template <typename Visit>
void forEachRun(const Shape& shape, Offsets list, const Visit& visit) {
  const long run = shape.run;
  if (!list.empty()) {
    for (long index = 0; index < std::ssize(list); ++index) visit(list[index], index * run);
    return;
  }
  shape.forEachSheet([&](long segment, long buffer, Shape::Level level) {
    for (long row = 0; row < level.count; ++row)
      visit(segment + row * level.segment, buffer + row * level.buffer);
  });
}

// Runs of from `unit` to twice that many bytes are two moves, and no call.
template <long unit>
void copyShortRuns(std::byte* segment, const Shape& shape, Offsets list, std::byte* buffer, bool toSegment) {
  const long rest = shape.run - unit;
  forEachRun(shape, list, [=](long inSegment, long inBuffer) {
    std::byte* to = toSegment ? segment + inSegment : buffer + inBuffer;
    const std::byte* from = toSegment ? buffer + inBuffer : segment + inSegment;
    std::memcpy(to, from, unit);
    if (rest != 0) std::memcpy(to + rest, from + rest, unit);
  });
}

// For what is larger than the caches, whose old content then need not be read first.
void copyPastCaches(std::byte* to, const std::byte* from, long bytes) {
  long done = 0;
#ifdef __x86_64__
  constexpr long line = 64;
  done = static_cast<long>(-reinterpret_cast<std::uintptr_t>(to) % line);
  std::memcpy(to, from, done);
  for (const long end = bytes - (bytes - done) % line; done < end; done += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

ADSM_GA_VECTORISED void copyRuns(std::byte* segment, const Shape& shape, Offsets list, std::byte* buffer,
                                 bool toSegment) {
  const long run = shape.run;
  if (run >= 4 && run < 8) return copyShortRuns<4>(segment, shape, list, buffer, toSegment);
  if (run >= 8 && run < 16) return copyShortRuns<8>(segment, shape, list, buffer, toSegment);
  if (run >= 16 && run <= 32) return copyShortRuns<16>(segment, shape, list, buffer, toSegment);
  if (run > 32 && run < 64) return copyShortRuns<32>(segment, shape, list, buffer, toSegment);
  if (run >= 64 && run <= 128) return copyShortRuns<64>(segment, shape, list, buffer, toSegment);
  const bool isHuge = run >= 64 << 10 && shape.bytes() >= 16 << 20;
  forEachRun(shape, list, [=](long inSegment, long inBuffer) {
    std::byte* to = toSegment ? segment + inSegment : buffer + inBuffer;
    const std::byte* from = toSegment ? buffer + inBuffer : segment + inSegment;
    if (isHuge) return copyPastCaches(to, from, run);
    std::memcpy(to, from, run);
  });
}

// Holds one stripe's lock at a time.
class StripeLock {
 public:
  explicit StripeLock(Gate* gate) : gate_(gate) {}
  ~StripeLock() { moveTo(none); }
  StripeLock(const StripeLock&) = delete;
  StripeLock& operator=(const StripeLock&) = delete;

  // Returns how many bytes from there it covers.
  long cover(long offset) {
    const long stripe = static_cast<long>(static_cast<unsigned long>(offset) / Gate::stripeBytes);
    if (stripe != held_) moveTo(stripe);
    return (stripe + 1) * Gate::stripeBytes - offset;
  }

 private:
  static constexpr long none = -1;

  void moveTo(long stripe) {
    if (gate_ != nullptr && held_ != none) gate_->unlock(held_);
    if (gate_ != nullptr && stripe != none) gate_->lock(stripe);
    held_ = stripe;
  }

  Gate* gate_;
  long held_ = none;
};

ADSM_GA_VECTORISED void accumulateRuns(const Action& action, std::byte* segment, const Shape& shape,
                                       Offsets list, const std::byte* buffer, Gate* gate) {
  withType(action.type, [&]<typename Value>(Value) {
    const auto alpha = action.alpha.as<Value>();
    const auto add = [=](long inSegment, long inBuffer, long bytes) {
      auto* __restrict to = reinterpret_cast<Value*>(segment + inSegment);
      const auto* __restrict from = reinterpret_cast<const Value*>(buffer + inBuffer);
      for (std::size_t index = 0; index < bytes / sizeof(Value); ++index)
        to[index] = to[index] + alpha * from[index];
    };
    StripeLock lock(gate);
    if (shape.run == sizeof(Value)) {
      return forEachRun(shape, list, [&](long inSegment, long inBuffer) {
        lock.cover(inSegment);
        add(inSegment, inBuffer, sizeof(Value));
      });
    }
    forEachRun(shape, list, [&, run = shape.run](long inSegment, long inBuffer) {
      for (long done = 0, bytes = 0; done < run; done += bytes) {
        bytes = std::min(run - done, lock.cover(inSegment + done));
        add(inSegment + done, inBuffer + done, bytes);
      }
    });
  });
}

void increment(const Action& action, std::byte* segment, long offset, std::byte* old, Gate* gate) {
  StripeLock lock(gate);
  lock.cover(offset);
  withType(action.type, [&]<typename Value>(Value) {
    Value& element = *reinterpret_cast<Value*>(segment + offset);
    std::memcpy(old, &element, sizeof element);
    element = element + action.alpha.as<Value>();
  });
}

constexpr long smallStaging = 4 << 10;

struct Spares {
  static constexpr std::size_t most = 16;
  std::mutex mutex;
  std::vector<std::byte*> blocks;
};
Spares& spares = *new Spares;

}  // namespace

Shape Shape::withPackedBuffer() const {
  Shape packed{offset, run};
  for (int level = 0; level < depth; ++level)
    packed.repeat({levels[level].count, levels[level].segment, packed.bytes()});
  return packed;
}

Shape Shape::bufferAsSegment() const {
  Shape turned{0, run};
  for (int level = 0; level < depth; ++level)
    turned.repeat({levels[level].count, levels[level].buffer, turned.bytes()});
  return turned;
}

void perform(const Action& action, std::byte* segment, const Shape& shape, Offsets list, std::byte* buffer,
             Gate* gate) {
  switch (action.verb) {
    case Verb::get: return copyRuns(segment, shape, list, buffer, false);
    case Verb::put: return copyRuns(segment, shape, list, buffer, true);
    case Verb::accumulate: return accumulateRuns(action, segment, shape, list, buffer, gate);
    case Verb::increment: return increment(action, segment, shape.offset, buffer, gate);
  }
}

std::vector<adsmSpan> spansOf(std::byte* segment, const Shape& shape, Offsets list) {
  std::vector<adsmSpan> spans;
  forEachRun(shape, list, [&](long offset, long) {
    spans.push_back({segment + offset, static_cast<std::size_t>(shape.run)});
  });
  return spans;
}

void pack(std::byte* packed, const std::byte* buffer, const Shape& shape) {
  auto* from = const_cast<std::byte*>(buffer);
  if (adsmMayBeShared(buffer, shape.bufferSpan()) == 0)
    return copyRuns(from, shape.bufferAsSegment(), {}, packed, false);
  const std::vector<adsmSpan> spans = spansOf(from, shape.bufferAsSegment(), {});
  check(adsmHostRead(packed, spans.data(), spans.size()));
}

void unpack(std::byte* buffer, const Shape& shape, const std::byte* packed) {
  if (adsmMayBeShared(buffer, shape.bufferSpan()) == 0)
    return copyRuns(buffer, shape.bufferAsSegment(), {}, const_cast<std::byte*>(packed), true);
  const std::vector<adsmSpan> spans = spansOf(buffer, shape.bufferAsSegment(), {});
  check(adsmHostWrite(spans.data(), spans.size(), packed));
}

Staging::Staging(long bytes) : bytes_(bytes <= smallStaging ? bytes : std::max(bytes, usualBytes)) {
  if (bytes_ <= smallStaging) {
    data_ = new std::byte[bytes_];
    return;
  }
  if (const std::lock_guard lock(spares.mutex); bytes_ == usualBytes && !spares.blocks.empty()) {
    data_ = spares.blocks.back();
    spares.blocks.pop_back();
    return;
  }
  data_ = os::mapSparse(bytes_);
  if (data_ == nullptr) fail("out of memory for a buffer of %ld bytes", bytes_);
}

Staging::~Staging() {
  if (bytes_ <= smallStaging) {
    delete[] data_;
    return;
  }
  if (const std::lock_guard lock(spares.mutex); bytes_ == usualBytes && spares.blocks.size() < Spares::most) {
    spares.blocks.push_back(data_);
    return;
  }
  os::unmapSparse(data_, bytes_);
}

}  // namespace adsm::ga
