// The bytes of a transfer between a rank's segment and a buffer, and the loops that move them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "libadsm/ga/box.hpp"
#include "libadsm/ga/element.hpp"
#include "libadsm/ga/gate.hpp"

namespace adsm::ga {

// Runs of bytes, repeated at each level, innermost first. Strides are in bytes.
struct Shape {
  struct Level {
    long count, segment, buffer;
  };
  long offset;  // of the first run, in the segment
  long run;
  long depth;
  std::array<Level, mostDimensions> levels;

  // With the longest runs and the fewest levels.
  static Shape of(long offset, int dimensions, const Index& count, const Index& segment, const Index& buffer,
                  long elementBytes) {
    Shape shape;
    shape.offset = offset;
    shape.run = elementBytes;
    shape.depth = 0;
    for (int axis = dimensions - 1; axis >= 0; --axis)
      shape.repeat({count[axis], segment[axis], buffer[axis]});
    return shape;
  }

  void repeat(Level level) {
    if (level.count == 1) return;
    const Level inner = depth == 0 ? Level{run, 1, 1} : levels[depth - 1];
    if (level.segment == inner.count * inner.segment && level.buffer == inner.count * inner.buffer) {
      (depth == 0 ? run : levels[depth - 1].count) *= level.count;
    } else {
      levels[depth++] = level;
    }
  }

  long bytes() const {
    long product = run;
    for (int level = 0; level < depth; ++level) product *= levels[level].count;
    return product;
  }

  long bufferSpan() const {
    long span = run;
    for (int level = 0; level < depth; ++level) span += (levels[level].count - 1) * levels[level].buffer;
    return span;
  }

  Shape withPackedBuffer() const;
  Shape bufferAsSegment() const;  // from offset 0, against a packed buffer

  // Calls visit(segment offset, buffer offset, the innermost level) for each repetition of that level.
  template <typename Visit>
  void forEachSheet(const Visit& visit) const {
    if (depth <= 1) return visit(offset, 0L, depth == 0 ? Level{1, 0, 0} : levels[0]);
    Index done{};
    for (long segment = offset, buffer = 0, level = 1; level < depth;) {
      visit(segment, buffer, levels[0]);
      for (level = 1; level < depth; ++level) {
        const long steps = ++done[level] < levels[level].count ? 1 : 1 - levels[level].count;
        segment += steps * levels[level].segment;
        buffer += steps * levels[level].buffer;
        if (done[level] < levels[level].count) break;
        done[level] = 0;
      }
    }
  }

  // Calls visit(part, its offset in the buffer) for parts of at most `most` bytes, a multiple of 16.
  template <typename Visit>
  void split(long most, const Visit& visit, long bufferOffset = 0) const {
    if (bytes() <= most) return visit(*this, bufferOffset);
    const Level outer = depth == 0 ? Level{run, 1, 1} : levels[depth - 1];
    const long step = std::max(most / (bytes() / outer.count), 1L);
    for (long done = 0; done < outer.count; done += step) {
      Shape part = *this;
      part.offset += done * outer.segment;
      (depth == 0 ? part.run : part.levels[depth - 1].count) = std::min(step, outer.count - done);
      if (depth != 0 && part.levels[depth - 1].count == 1) --part.depth;
      part.split(most, visit, bufferOffset + done * outer.buffer);
    }
  }
};

enum class Verb : std::uint8_t {
  get,
  put,
  accumulate,  // segment += alpha * buffer
  increment,   // buffer = segment, and then segment += alpha
};

struct Action {
  Verb verb = Verb::get;
  Type type = Type::opaque;
  Scalar alpha;

  adsmAccess_t access() const { return verb == Verb::get ? adsmAccessRead : adsmAccessWrite; }
  bool fillsBuffer() const { return verb == Verb::get || verb == Verb::increment; }
};

// With a list, the shape is one element, which repeats at each listed offset against a packed buffer.
using Offsets = std::span<const long>;

// On memory that does not fault. With a gate, accumulates and increments are atomic.
void perform(const Action& action, std::byte* segment, const Shape& shape, Offsets list, std::byte* buffer,
             Gate* gate);

std::vector<adsmSpan> spansOf(std::byte* segment, const Shape& shape, Offsets list);

// Between the buffer side of a shape, in any memory, and packed bytes in ordinary memory.
void pack(std::byte* packed, const std::byte* buffer, const Shape& shape);
void unpack(std::byte* buffer, const Shape& shape, const std::byte* packed);

// Ordinary memory for packed bytes, even where adsm has replaced malloc.
class Staging {
 public:
  static constexpr long usualBytes = 1 << 20;  // blocks of this size are kept for reuse

  Staging() = default;
  explicit Staging(long bytes);
  Staging(Staging&& other) noexcept { *this = std::move(other); }
  Staging& operator=(Staging&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Staging();

  std::byte* data() const { return data_; }

 private:
  std::byte* data_ = nullptr;
  long bytes_ = 0;
};

}  // namespace adsm::ga
